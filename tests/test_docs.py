"""The examples in the manual and the notebooks run as written."""

import json
import re

import pytest

from tests.conftest import ROOT

PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("python", "evaluation", "training", "filters", "extending")),
    "docs/spectrum.md",
    "docs/models/auto.md",
]


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )
    assert examples
    for example in examples:
        assert example.count("\n") < 30
        exec(example, {"__name__": "__main__"})


@pytest.mark.parametrize("path", sorted(ROOT.glob("colab/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(path, tmp_path, monkeypatch):
    """Their own cells assert the mathematics."""
    monkeypatch.chdir(tmp_path)
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    assert max(source.count("\n") for source in code) < 30
    exec("\n".join(code), {"__name__": "__main__"})


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
