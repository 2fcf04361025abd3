"""The examples in the manual run as written. CI runs the notebooks, with `colab/run.py`."""

import json
import re
import runpy

import pytest

import cfjax
from tests.conftest import ROOT

PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
RUNNABLE = [
    "README.md",
    *(f"docs/{name}.md" for name in ("python", "evaluation", "training", "filters", "extending")),
    *(f"docs/{name}.md" for name in ("spectrum", "experiments", "backtest", "models/auto")),
]
NOTEBOOKS = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))["cells"]
    for path in sorted(ROOT.glob("colab/*.ipynb"))
}


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)
    assert examples
    for example in examples:
        assert example.count("\n") < 30
        exec(example, {"__name__": "__main__"})


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            file = (ROOT / page).parent / target if target else ROOT / page
            assert file.exists(), f"{page} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]
                assert anchor in anchors, f"{page} links to {target}#{anchor}"


def test_the_api_page_has_every_name_and_setting():
    page = runpy.run_path(str(ROOT / "docs/api.py"))["page"]()
    for name in cfjax.__all__:
        assert re.search(rf"^#+ `?cfjax\.{name}\b", page, re.MULTILINE), name
    for name in cfjax.JGCF().to_dict():
        assert f"| `{name}` |" in page
    assert "**`recommend(" in page


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebooks_read_without_running(name):
    code = [cell for cell in NOTEBOOKS[name] if cell["cell_type"] == "code"]
    assert code[0]["source"] == next(iter(NOTEBOOKS.values()))[1]["source"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert max(len(cell["source"]) for cell in code) <= 30
    outputs = [output for cell in code for output in cell["outputs"]]
    assert all(each["output_type"] != "error" and each.get("name") != "stderr" for each in outputs)
    assert len(json.dumps(outputs)) < 300_000
