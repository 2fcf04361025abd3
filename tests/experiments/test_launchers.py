import json
import re
import types
from pathlib import Path

import numpy as np
import psutil
import pytest

import cfjax
from cfjax.models import NAMES, model_class
from experiments import grid, presets, protocols, runs
from experiments.launch import peak_rss_mb
from experiments.race_plot import Result, first_to_reach

MODEL_LAUNCHERS = ["train", "reproduce", "ablate", "sweep", "logs", "spectrum", "scale", "survey"]


def result_of(output):
    return json.loads(output.out.splitlines()[-1])


def test_train_prints_its_result_and_takes_any_setting(launch):
    flags = "--data=shop --out=out --model=jgcf --steps=60 --a=0.5 --notanh"
    result = result_of(launch("train", flags))
    assert result["config"].items() >= {"steps": 60, "a": 0.5, "tanh": False}.items()
    assert min(result[key] for key in ("fit_seconds", "evaluate_seconds", "peak_rss_mb")) > 0
    again = cfjax.load("out/model.npz").evaluate(cfjax.load_benchmark("shop").test)
    assert result["recall@20"] == again["recall@20"] > 0.4


def test_train_takes_a_model_of_your_own(launch):
    flags = "--data=shop --model=lab.own:Noisy --noise=0 --model.seed=7 --seed=2"
    result = result_of(launch("train", flags))
    assert (result["seed"], result["config"]["seed"]) == (2, 7)
    popular = result_of(launch("train", "--data=shop --model=popular"))
    assert result["recall@20"] == popular["recall@20"]
    assert "How far the counts are blurred" in launch("train", "--model lab.own:Noisy --help").out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--data=nowhere", "nowhere"),
        ("--rank=3", "--rank is not a setting of LightGCN"),
        ("--preset=x", "fast, paper"),
        ("--model=gfcf --early_stopping", "steps to stop"),
        ("--model=gfcf,popular", "one model"),
    ],
)
def test_train_refuses_bad_flags(launch, flags, cause):
    assert cause in launch("train", flags, status=2).err


@pytest.mark.parametrize("name", MODEL_LAUNCHERS)
def test_a_bad_model_is_refused_before_any_run(launch, name):
    for flags, cause in {
        "--model=lab.nowhere:Noisy": "No module named 'lab.nowhere'",
        "--model=lab.own:Noisy --noise=-1": "noise must be at least 0",
        "--model=lab.own:Noisy --nouse_order": "--nouse_order is not a setting of Noisy",
    }.items():
        output = launch(name, flags, status=2)
        assert cause in output.err
        assert not output.out
        assert not Path("runs").exists()


def test_the_launchers_start_without_the_modules_that_windows_lacks(python):
    code = f"""
import psutil, runpy, sys
from absl.testing import flagsaver
sys.modules.update(dict.fromkeys(["resource", "fcntl", "grp", "termios"]))
import experiments.runs
sys.argv = ["launcher", "--help", "--model=popular"]
for name in {MODEL_LAUNCHERS}:
    with flagsaver.flagsaver():
        runpy.run_module("experiments." + name, run_name="__main__", alter_sys=True)
"""
    assert python("-c", code).stdout.count("--models:") == len(MODEL_LAUNCHERS)


def test_peak_memory_on_windows_is_the_peak_working_set(monkeypatch):
    memory = types.SimpleNamespace(peak_wset=300 * 2**20)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: memory)
    monkeypatch.setattr("experiments.launch.sys", types.SimpleNamespace(platform="win32"))
    assert peak_rss_mb() == 300


@pytest.mark.cpu_only
def test_the_test_file_does_not_change_the_model(folder):
    tables = []
    for test_file in ("0 1\n", "0 2\n400 700\n"):
        (folder / "shop/test.txt").write_text(test_file)
        parts = protocols.load("shop", "published")
        runs.run(parts, cfjax.LightGCN(steps=5, dim=4), 0, out=folder / "out", save_model=True)
        tables.append(cfjax.load(folder / "out/model.npz").params["table"])
    np.testing.assert_array_equal(*tables)


def test_protocols_keep_their_parts_apart(folder, shop):
    tuning = protocols.load("shop", "validation")
    assert (tuning.train.matrix + tuning.test.matrix != shop[0].matrix).nnz == 0
    parts = protocols.load("shop", "random")
    total = parts.train.matrix + parts.valid.matrix + parts.test.matrix
    assert (total != shop[0].matrix + shop[1].matrix).nnz == 0
    assert [len(part) / 4000 for part in (parts.valid, parts.test)] == pytest.approx(
        [0.1, 0.1], abs=0.01
    )


@pytest.mark.parametrize("name", NAMES)
def test_every_preset_resolves(name, shop):
    for preset in ("fast", "paper"):
        for data in [*cfjax.data.BENCHMARKS, "other"]:
            assert isinstance(
                presets.model(name, preset, data).resolved(shop[0].matrix), model_class(name)
            )


def test_the_lightgcn_paper_preset_is_the_published_recipe():
    recipe = {"dim": 64, "init_std": 0.1, "learning_rate": 1e-3, "cooldown": 0, "beta2": 0.999}
    recipe |= {"l2": 1e-4, "batch_size": 2048, "group_size": 1, "negatives": 1, "sample_by": "user"}
    assert presets.model("lightgcn", "paper", "gowalla").to_dict().items() >= recipe.items()


def test_reproduce_tests_models_against_each_other_and_resumes(launch, folder):
    first = launch("reproduce", "--data=shop --models=lab.own:Noisy")  # in a process of its own
    flags = "--data=shop --models=lab.own:Noisy,popular:paper --seeds=0,1 --noisolate"
    second = launch("reproduce", flags)
    assert (first.err.count("Running"), second.err.count("Running")) == (1, 3)
    record = json.loads(next(folder.glob("runs/*/popular-*/result.json")).read_text())
    assert {"config", "fingerprint", "code", "versions", "hardware"} <= record.keys()
    line = second.out.splitlines()[-1]
    assert f"{record['recall@20']:.4f} ± .0000"[1:] in line
    assert re.search(r"\| \+[\d.]+%, p ", line)


def test_a_change_to_the_code_is_a_new_run(launch, folder, monkeypatch):
    def run():
        output = launch("reproduce", "--data=shop --models=lab.own:Noisy --noise=0 --noisolate")
        return output.err.count("Running"), float(output.out.splitlines()[-1].split()[3])

    library = folder / "library/__init__.py"
    library.parent.mkdir()
    library.write_text("# one")
    monkeypatch.setattr(cfjax, "__file__", str(library))
    (ran, recall), again = run(), run()
    assert (ran, again) == (1, (0, recall))
    library.write_text("# two")
    assert run() == (1, recall)
    (folder / "lab/sign.py").write_text("SIGN = -1")  # a module that the model's own imports
    ran, negated = run()
    assert (ran, negated < recall / 3) == (1, True)


def test_code_that_changes_during_a_study_stops_it(launch, monkeypatch):
    monkeypatch.setattr(grid, "in_new_process", lambda job: job.func("older", *job.args[1:]))
    assert "code has changed" in launch("reproduce", "--data=shop --model=popular", status=2).err


def test_train_refuses_a_checkpoint_of_other_code(launch, folder):
    flags = "--data=shop --model=lab.own:Noisy --out=out"
    launch("train", flags)
    (folder / "out/checkpoint.npz").touch()
    (folder / "lab/sign.py").write_text("SIGN = -1")
    assert "code has changed" in launch("train", flags, status=2).err
    assert (folder / "out/checkpoint.npz").exists()


def test_ablate_runs_each_variant_that_the_model_has(launch, folder):
    with (folder / "lab/own.py").open("a") as module:
        module.write("\n    bands: str = 'both'\n")
    flags = "--data=shop --model=lab.own:Noisy --noisolate"
    assert "band-pass alone" in launch("ablate", flags).out
    records = (json.loads(path.read_text()) for path in folder.glob("runs/*/*/result.json"))
    assert sorted(record["config"]["bands"] for record in records) == ["both", "pass", "stop"]
    assert "no setting layers" in launch("ablate", f"{flags} --studies=layers", status=2).err


def test_every_ablation_fits_its_own_model(launch, monkeypatch):
    tables = {}
    monkeypatch.setattr(grid, "report", lambda _, rows, study: tables.update({study: rows}))
    launch("ablate", "--data=shop --steps=5")
    assert len(tables) == 7
    for rows in tables.values():
        assert len({row.model for row in rows}) == len(rows) > 2
        assert {row.model.steps for row in rows} == {5}


def test_benchmark_prints_a_line_a_job_beside_a_baseline(python, folder):
    (folder / "baseline.py").write_text("print('{\"seconds\": 50.0}')")
    flags = [f"--data={folder}/shop", f"--baseline={folder}/baseline.py", "--shuffle"]
    records = list(
        map(json.loads, python("-m", "experiments.benchmark", *flags).stdout.splitlines())
    )
    assert [record["job"] for record in records] == [
        "spmm",
        "paper_step",
        "fast_step",
        "topk",
        "gfcf",
    ]
    assert all(record["ratio"] == round(50 / record["seconds"], 2) for record in records)


def test_the_race_tunes_on_validation_data_and_scores_the_lists(launch):
    flags = "--data=shop --libraries=cfjax --without=auto,gfcf,chebycf --settings=settings.json"
    assert "Run with --tune" in launch("race", flags, status=2).err
    launch("race", f"{flags} --tune")
    lines = launch("race", flags).out.splitlines()
    chosen = json.loads(Path("settings.json").read_text())["shop"]["cfjax:rp3beta"]
    shop = cfjax.load_benchmark("shop")
    expected = cfjax.fit(shop.train, cfjax.RP3beta(**chosen)).evaluate(shop.test)["recall@20"]
    assert json.loads(lines[1])["recall"] == pytest.approx(expected)
    assert Path("race.png").stat().st_size


def test_a_rival_is_met_by_the_quickest_model_that_reaches_its_best():
    ours = [Result("cfjax", "", *point) for point in [(1, 0.1), (9, 0.3), (3, 0.2)]]
    rivals = [Result("a", "", 8, 0.2), Result("a", "", 1, 0.05), Result("b", "", 5, 0.4)]
    assert list(first_to_reach(ours + rivals)) == [(rivals[0], ours[2]), (rivals[2], None)]


def test_logs_sets_models_side_by_side(launch):
    row = launch("logs", "--data=shop --models=popular").out
    train, test = cfjax.split(protocols.all_pairs("shop")[1])
    assert f"{cfjax.fit(train, 'popular').evaluate(test)['recall@20']:.4f} /"[1:] in row


def test_logs_sets_defaults_against_tuning(launch):
    row = launch("logs", "--data=shop --models=rp3beta --beta=2 --trials=8").out
    train, test = cfjax.split(protocols.all_pairs("shop")[1])
    models = (poor := cfjax.RP3beta(beta=2)), cfjax.tune(train, poor, trials=8).model
    default, tuned = (cfjax.fit(train, each).evaluate(test)["recall@20"] for each in models)
    assert default < tuned and f"{default / tuned:.0%} of beta=" in row


def test_validation_takes_the_ends_of_lines_that_have_an_order(tmp_path):
    lines = [np.random.default_rng(user).permutation(50)[:20] for user in range(60)]
    for name, part in {"train": slice(10), "test": slice(10, 20)}.items():
        rows = (" ".join(map(str, [user, *line[part]])) for user, line in enumerate(lines))
        (tmp_path / f"{name}.txt").write_text("\n".join(rows))
    held_out = protocols.load(str(tmp_path), "validation").test
    assert held_out.matrix.indices.tolist() == [line[9] for line in lines]


@pytest.mark.cpu_only
def test_the_accelerator_check_refuses_a_cpu(python):
    assert "no accelerator" in python("-m", "experiments.accelerator_check", status=2).stderr


def test_gfcf_reproduces_its_published_figure(real_data):
    result = runs.run(
        protocols.load("gowalla", "published"), presets.model("gfcf", "paper", "gowalla"), 0
    )
    assert (result["recall@20"], result["ndcg@20"]) == pytest.approx((0.1849, 0.1518), abs=3e-4)
