import io
import json
import re

import numpy as np
import pandas as pd
import pytest

import cfjax
from cfjax.cli import main
from cfjax.cli.commands import COMMANDS


@pytest.fixture(scope="module")
def files(tmp_path_factory, shop):
    folder = tmp_path_factory.mktemp("shop")
    for name, part in zip(("train.csv", "test.csv"), shop, strict=True):
        part.to_frame().to_csv(folder / name, index=False)
    main(["fit", str(folder / "train.csv"), f"--out={folder}/model.npz"])
    return folder


@pytest.fixture
def run(files, capsys, monkeypatch):
    monkeypatch.chdir(files)

    def command(line):
        capsys.readouterr()
        main(line.split())
        return capsys.readouterr().out

    return command


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_the_demo_beats_popularity(python):
    printed = python("-m", "cfjax", "demo").stdout
    popular, model = map(float, re.findall(r"^\w+ +(0\.\d+)", printed, re.MULTILINE))
    assert "synthetic" in printed
    assert model > 2 * popular


def test_help_never_imports_jax(python):
    script = "import sys, cfjax.cli; cfjax.cli.main(['--help']); cfjax.cli.main(['fit', '--help']);"
    printed = python("-c", script + "assert not {'jax', 'pandas'} & set(sys.modules)").stdout
    assert all(name in printed for name in COMMANDS)


def test_help_lists_a_models_own_settings(run):
    assert "--order_decay" in run("fit --model=jgcf --help")
    assert all(f"cfjax {name}" in run(f"help {name}") for name in COMMANDS)


def test_fit_reports_what_it_tuned(python, files):
    fit = ["-m", "cfjax", "fit", files / "train.csv", f"--out={files}/tuned.npz"]
    assert "Popular's is 0." in python(*fit, "--model=gfcf", "--tune").stderr
    assert len(cfjax.load(files / "tuned.npz").tuning["trials"]) > 8


def test_the_default_models_settings_are_flags(run):
    run("fit train.csv --out=low.npz --effort=low --holdout=time")
    assert cfjax.load("low.npz").model == cfjax.Auto(effort="low", holdout="time")


def test_info(run):
    info = json.loads(run("info train.csv"))
    frame = pd.read_csv("train.csv")
    assert (info["users"], info["items"], info["interactions"]) == (
        300,
        frame.item_id.nunique(),
        len(frame),
    )


def test_the_command_gives_what_python_gives(run):
    fitted = cfjax.load("model.npz")
    for line, expected in [
        ("recommend model.npz", fitted.recommend()),
        (
            "recommend --k=3 model.npz --users=u2,u1 --deny=i1",
            fitted.recommend(["u2", "u1"], 3, deny=["i1"]),
        ),
        (
            "recommend model.npz --users=u2 --noexclude_seen",
            fitted.recommend("u2", exclude_seen=False),
        ),
        (
            "recommend model.npz --history=test.csv --unknown=skip",
            fitted.recommend_from(cfjax.read("test.csv"), unknown="skip"),
        ),
        ("similar model.npz --items=i1,i2 --k=4", fitted.similar_items(["i1", "i2"], 4)),
        ("explain model.npz --user=u1 --item=i2", fitted.explain("u1", "i2")),
    ]:
        pd.testing.assert_frame_equal(table(run(line)), expected, check_dtype=False)
    assert json.loads(run("evaluate model.npz test.csv --k=5,20")) == fitted.evaluate(
        "test.csv", [5, 20]
    )


def test_files_of_ids_names_lists_and_per_user_values(run, files):
    (files / "users.txt").write_text("u1\r\n\r\nu2\r\n", encoding="utf-16")
    (files / "names.csv").write_text("id,name\n" + "".join(f"i{n},Thing {n}\n" for n in range(120)))
    named = table(run("recommend model.npz --users=@users.txt --names=names.csv"))
    assert set(named.user_id) == {"u1", "u2"}
    assert (named.item_name == "Thing " + named.item_id.str[1:]).all()
    assert run("recommend model.npz --k=20 --out=lists.parquet") == ""
    scored = json.loads(run("evaluate --lists=lists.parquet test.csv --per_user=each.csv"))
    assert scored["ndcg@20"] == pytest.approx(
        json.loads(run("evaluate model.npz test.csv"))["ndcg@20"]
    )
    assert pd.read_csv("each.csv")["ndcg@20"].mean() == pytest.approx(scored["ndcg@20"])


def test_split_keeps_every_pair_and_its_time(run):
    run("split train.csv --train=a.csv --test=b.parquet --by=time --share=0.3")
    early, late = cfjax.read("a.csv"), cfjax.read("b.parquet")
    assert early.times.max() < late.times.min()
    assert len(early) + len(late) == len(cfjax.read("train.csv"))


def test_train_warm_start_and_export(run):
    assert "LightGCN" in run(
        "fit train.csv --out=a.npz --model LightGCN --steps=9 --dim=4"
        " --layers=1 --layer_weights=1,2"
    )
    run("fit train.csv --out=a.npz --warm_start=a.npz")
    assert cfjax.load("a.npz").model.layer_weights == (1, 2)
    run("export a.npz --out=vectors.npz")
    assert np.load("vectors.npz")["user_vectors"].shape == (300, 4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train train.csv", "no command"),
        ("fit", "Usage"),
        ("fit train.csv", "--out"),
        ("fit missing.csv --out=x.npz", "missing.csv"),
        ("fit train.csv --out=train.csv", "overwrite"),
        ("fit train.csv --out=nowhere/x.npz", "does not exist"),
        ("fit train.csv --out=x.npz --model=als", "Choose from"),
        ("fit train.csv --out=x.npz --model=gfcf --layers=2", "layers"),
        ("fit train.csv --out=x.npz --model=jgcf --a=-3", "above -1"),
        ("fit train.csv --out=x.npz --user_col=buyer", "user_id"),
        ("recommend train.csv", "not a cfjax model"),
        ("recommend model.npz --users=nobody", "nobody"),
        ("recommend model.npz --users=@missing.txt", "missing.txt"),
        ("recommend model.npz --k=0", "k must be"),
        ("recommend model.npz --k=ten", "ten"),
        ("recommend model.npz --out=model.npz", "overwrite"),
        ("recommend model.npz --out=lists.xlsx", ".parquet"),
        ("evaluate model.npz", "Usage"),
        ("export model.npz --out=v.npz", "no vectors"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(run, files, capsys, line, cause):
    before = {path: path.read_bytes() for path in files.iterdir()}
    with pytest.raises(SystemExit) as stop:
        run(line)
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out) == (2, "")
    assert cause in printed.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_online_retail_from_raw_file_to_named_lists(real_data, run):
    source = real_data / "raw/online-retail.csv.gz"
    run(f"fit {source} --min_value=1 --effort=low --out=retail.npz")
    lists = table(run(f"recommend retail.npz --names={source}"))
    assert (lists.user_id.nunique(), len(lists)) == (4339, 43390)
    assert lists.item_name.notna().all()
    train, test = cfjax.split(cfjax.read(source, min_value=1), by="time")
    auto, popular = (
        cfjax.fit(train, model).evaluate(test)["ndcg@20"]
        for model in (cfjax.Auto(effort="low"), "popular")
    )
    assert auto > 1.1 * popular
