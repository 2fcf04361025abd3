import json

import numpy as np
import pytest

import cfjax
from cfjax.models import NAMES, model_class
from experiments import presets, protocols, runs


def write_split(folder, **parts):
    for name, part in parts.items():
        rows = np.split(part.matrix.indices, part.matrix.indptr[1:-1])
        lines = (" ".join(map(str, [user, *items])) for user, items in enumerate(rows))
        (folder / f"{name}.txt").write_text("\n".join(lines))


@pytest.fixture
def folder(tmp_path, shop):
    write_split(tmp_path, train=shop[0], test=shop[1])
    return tmp_path


def test_train_prints_its_result_and_takes_any_setting(python, folder):
    flags = [
        f"--data={folder}",
        f"--out={folder}/out",
        "--model=jgcf",
        "--steps=60",
        "--a=0.5",
        "--notanh",
    ]
    result = json.loads(python("-m", "experiments.train", *flags).stdout.splitlines()[-1])
    assert result["config"].items() >= {"steps": 60, "a": 0.5, "tanh": False}.items()
    assert min(result[key] for key in ("fit_seconds", "evaluate_seconds", "peak_rss_mb")) > 0
    again = cfjax.load(folder / "out/model.npz").evaluate(cfjax.load_benchmark(folder).test)
    assert result["recall@20"] == again["recall@20"] > 0.4


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--data=nowhere", "nowhere"), ("--rank=3", "not a setting"), ("--preset=x", "fast, paper")],
)
def test_train_refuses_bad_flags(python, flag, cause):
    message = python("-m", "experiments.train", flag, status=2).stderr
    assert cause in message
    assert "Traceback" not in message


@pytest.mark.cpu_only
def test_the_test_file_does_not_change_the_model(folder):
    tables = []
    for test_file in ("0 1\n", "0 2\n400 700\n"):
        (folder / "test.txt").write_text(test_file)
        parts = protocols.load(str(folder), "published")
        runs.run(parts, cfjax.LightGCN(steps=5, dim=4), 0, out=folder / "out", save_model=True)
        tables.append(cfjax.load(folder / "out/model.npz").params["table"])
    np.testing.assert_array_equal(*tables)


def test_protocols_keep_their_parts_apart(folder, shop):
    tuning = protocols.load(str(folder), "validation")
    assert (tuning.train.matrix + tuning.test.matrix != shop[0].matrix).nnz == 0
    parts = protocols.load(str(folder), "random")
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


def test_reproduce_tests_models_against_each_other_and_resumes(python, folder):
    command = ["-m", "experiments.reproduce", f"--data={folder}", f"--out={folder}/runs"]
    first = python(*command, "--models=popular")
    second = python(*command, "--models=popular,gfcf", "--seeds=0,1", "--noisolate")
    assert (first.stderr.count("Running"), second.stderr.count("Running")) == (1, 3)
    assert "p " in second.stdout.splitlines()[-1]
    record = json.loads(next(folder.glob("runs/*/gfcf-*/result.json")).read_text())
    assert {"config", "fingerprint", "versions", "hardware"} <= record.keys()
    assert f"{record['recall@20']:.2f}"[1:-1] in second.stdout.splitlines()[-1]


def test_ablate_runs_each_variant(python, folder):
    flags = [
        f"--data={folder}",
        f"--out={folder}/runs",
        "--studies=bands",
        "--steps=5",
        "--noisolate",
    ]
    assert "band-pass alone" in python("-m", "experiments.ablate", *flags).stdout
    records = (json.loads(path.read_text()) for path in folder.glob("runs/*/*/result.json"))
    assert {record["config"]["bands"] for record in records} == {"both", "stop", "pass"}


def test_benchmark_prints_a_line_a_job_beside_a_baseline(python, folder):
    (folder / "baseline.py").write_text("print('{\"seconds\": 50.0}')")
    flags = [f"--data={folder}", f"--baseline={folder}/baseline.py", "--shuffle"]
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


def test_logs_sets_models_side_by_side(python, folder, shop):
    row = python("-m", "experiments.logs", f"--data={folder}", "--models=popular").stdout
    train, test = cfjax.split(protocols.all_pairs(str(folder))[1])
    assert f"{cfjax.fit(train, 'popular').evaluate(test)['recall@20']:.4f} /"[1:] in row


@pytest.mark.cpu_only
def test_the_accelerator_check_refuses_a_cpu(python):
    assert "no accelerator" in python("-m", "experiments.accelerator_check", status=2).stderr


def test_gfcf_reproduces_its_published_figure(real_data):
    result = runs.run(
        protocols.load("gowalla", "published"), presets.model("gfcf", "paper", "gowalla"), 0
    )
    assert (result["recall@20"], result["ndcg@20"]) == pytest.approx((0.1849, 0.1518), abs=3e-4)
