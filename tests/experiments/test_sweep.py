import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cfjax
from experiments import protocols, tables
from experiments.sensitivity import picture

FLAGS = "--data=shop --noisolate --model=lab.own:Noisy"


def records():
    return [json.loads(path.read_text()) for path in Path("runs").glob("*/*/result.json")]


def test_it_crosses_settings_data_and_seeds_and_resumes(launch):
    shutil.copytree("shop", "again")
    flags = f"{FLAGS},popular --data=shop,again --seeds=0,1,2 --sweep=noise=9,0.1,999"
    first = launch("sweep", flags)
    runs, table = pd.read_csv("runs/runs.csv"), pd.read_csv("runs/table.csv")
    assert first.err.count("Running") == len(runs) == 4 * 2 * 3
    assert first.out.count("diverged") == 4

    benchmark, expected = cfjax.load_benchmark("shop"), {}
    for noise in (9, 0.1):
        model = cfjax.models.model_class("lab.own:Noisy")(noise=noise)
        fits = (cfjax.fit(benchmark.train, model, seed=seed) for seed in range(3))
        expected[noise] = np.array([f.evaluate(benchmark.test).per_user["ndcg@20"] for f in fits])
    line = table.query("swept_noise == 0.1 and data == 'shop' and metric == 'ndcg@20'").iloc[0]
    means = expected[0.1].mean(1)
    assert (line["mean"], line["std"]) == pytest.approx((means.mean(), means.std(ddof=1)))
    alone = cfjax.compare(expected[0.1], expected[9], confidence=1 - 0.05 / 8)
    assert (line.low, line.high) == pytest.approx((alone.low, alone.high))
    assert 1 < line.p_value / alone.p_value < 8.001

    best = table.query("data == 'shop' and metric == 'recall@20'")["mean"].max()
    assert f"**{best:.4f}**" in Path("runs/table.md").read_text(encoding="utf-8")
    assert rf"\textbf{{{best:.4f}}}" in Path("runs/table.tex").read_text(encoding="utf-8")
    assert Path("runs/sensitivity.png").read_bytes().startswith(b"\x89PNG")

    Path(runs.folder[1], "result.json").unlink()  # as if it had been killed there
    second = launch("sweep", flags)
    assert (second.err.count("Running"), second.out) == (1, first.out)


def test_every_row_gets_the_same_budget_and_never_sees_the_test_part(launch):
    flags = f"{FLAGS} --sweep=ideal=0,8 --seed=1 --space=noise=0,1,2,6,7,8,999"
    assert launch("sweep", f"{flags} --trials=5").err.count("Running trial") == 2 * 5
    assert launch("sweep", f"{flags} --trials=8").err.count("Running trial") == 2 * 3
    runs = pd.read_csv("runs/runs.csv")
    assert runs.trials.tolist() == [8, 8]
    assert list(map(json.loads, runs.tuned)) == [{"noise": 0}, {"noise": 8}]

    Path("shop/test.txt").write_text("0 1\n1 2\n2 3\n")
    assert launch("sweep", f"{flags} --trials=8").err.count("Running trial") == 0
    assert pd.read_csv("runs/runs.csv").tuned.tolist() == runs.tuned.tolist()


def test_random_splits_are_each_tuned_on_their_own_validation_part(launch):
    launch("sweep", f"{FLAGS} --protocol=random --seeds=0,1 --trials=2")
    scored = [record["fingerprint"]["test"] for record in records()]
    for parts in (protocols.load("shop", "random", seed) for seed in (0, 1)):
        assert [scored.count(part.fingerprint()) for part in (parts.valid, parts.test)] == [2, 1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--sweep=depth=1,2", "'depth' in --sweep is not a setting of Noisy"),
        ("--trials=3 --space=depth=1,2", "'depth' in --space is not a setting"),
        ("--sweep=noise=1,-1", "noise must be at least 0"),
        ("--trials=3 --space=noise=1,loud", "noise must be a finite number"),
        ("--sweep=noise", "needs values"),
        ("--sweep=noise=1,2 --noise=3", "given twice"),
        ("--space=noise=1,2", "--trials"),
        ("--metrics=recall", "recall@20"),
        ("--metrics=joy@5", "no metric 'joy'"),
        ("--data=shop,nowhere", "nowhere"),
        ("--seeds=0,x", "whole numbers"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(launch, flags, cause):
    assert cause in launch("sweep", f"{FLAGS} {flags}", status=2).err
    assert not Path("runs").exists()


def test_names_stay_text_in_every_table():
    names = ["[a]|*b*_<i>", r"50% & $x^2$ \input{y}"]
    figures = {"mean": [0.25, 0.5], "std": 0.01, "seeds": 3, "p_value": [np.nan, 0.01]}
    summary = pd.DataFrame({"row": names, "data": "my_log", "metric": "hit_rate@5"} | figures)
    lines = tables.as_markdown(summary).splitlines()
    assert lines[2] == r"| \[a\]\|\*b\*\_\<i\> | 0.2500 ± 0.0100 |"
    assert lines[3].endswith("| **0.5000** ± 0.0100 † |")
    latex = tables.as_latex(summary)
    assert r"50\% \& \$x\textasciicircum{}2\$ \textbackslash{}input\{y\} & \textbf{0.5000}" in latex
    assert not re.search(r"(?<!\\)_|^\[", latex, re.MULTILINE)


def test_the_map_puts_the_first_setting_across():
    cells = [(a, b, int(a) + int(b) / 100) for a in ("10", "2", "3") for b in ("5", "1")]
    summary = pd.DataFrame(cells, columns=["swept_a", "swept_b", "mean"])
    summary = summary.assign(model="m", data="d", metric="recall@20")
    (axes,) = picture(summary, {"a": ["10", "2", "3"], "b": ["5", "1"]}, "recall@20").axes
    np.testing.assert_allclose(axes.images[0].get_array(), np.add.outer([0.05, 0.01], [10, 2, 3]))
    assert [label.get_text() for label in axes.get_xticklabels()] == ["10", "2", "3"]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("a", "b")
