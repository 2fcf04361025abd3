import json
import re

import numpy as np
import pandas as pd
import pytest

import cfjax
from cfjax.cli.commands import COMMANDS


def test_the_demo_beats_every_baseline_and_gives_reasons(run):
    printed = run("demo")
    recalls = dict(re.findall(r"^ *(\w+) +(0\.\d+)", printed, re.MULTILINE))
    auto = float(recalls.pop("Auto"))
    assert list(recalls) == ["Popular", "Trending", "BuyAgain", "ItemKNN", "EASE"]
    assert auto > 1.05 * max(map(float, recalls.values()))
    assert "synthetic" in printed and "because of" in printed


def test_help_lists_a_models_own_settings(run):
    assert "--order_decay" in run("fit --model=jgcf --help")
    assert "--[no]use_order" in run("backtest --models=auto --help")
    assert all(f"cfjax {name}" in run(f"help {name}") for name in COMMANDS)


def test_fit_reports_what_it_tuned(run, files, capsys):
    cfjax.cli.main(["fit", "train.csv", "--out=tuned.npz", "--model=itemknn", "--tune"])
    assert re.search(r"Chose .* 0\.\d+", capsys.readouterr().err)
    assert len(cfjax.load(files / "tuned.npz").tuning["trials"]) > 4


def test_the_default_models_settings_are_flags(auto):
    assert cfjax.load(auto).model == cfjax.Auto(effort="low", holdout="last", use_order=False)


def test_info_counts_pairs_with_a_like(run, files):
    (files / "rated.csv").write_text("user,item,rating\nu,a,5\nu,a,4\nu,b,1\nv,c,2\nw,a,5\nw,,5\n")
    info = json.loads(run("info rated.csv --min_value=4"))
    assert [info[name] for name in ("users", "items", "interactions", "events")] == [2, 1, 2, 5]
    assert info["dropped"]["no item"] == 1


def test_the_command_gives_what_python_gives(run, table):
    rec, two, pairs = cfjax.load("model.npz"), ["u2", "u1"], pd.read_csv("pairs.csv")
    first, second = rec.recommend("u2").item_id[:2]
    rules = {"allow_where": {"shelf": ["a", "b"]}, "at_most": {"shelf": 2}}
    for line, expected in [
        ("recommend", rec.recommend()),
        (
            f"recommend --users=u2 --users=u1 --deny={first} --deny={second}",
            rec.recommend(two, deny=[first, second]),
        ),
        ("recommend --users=u2 --noexclude_seen", rec.recommend("u2", exclude_seen=False)),
        ("recommend --users=u2,u1 --k=3 --offset=3", rec.recommend(two, 6).query("rank > 3")),
        ("recommend --users=u2,u1 --allow_pairs=pairs.csv", rec.recommend(two, allow=pairs)),
        ("recommend --deny_pairs=test.csv", rec.recommend(deny=cfjax.read("test.csv"))),
        (
            "recommend --users=u2 --allow_where=shelf=a --allow_where=shelf=b --at_most=shelf=2",
            rec.recommend("u2", **rules),
        ),
        ("recommend --history=test.csv", rec.recommend_from(cfjax.read("test.csv"))),
        ("recommend --items=i3,i1", rec.recommend_from(["i3", "i1"])),
        (
            "similar --items=i1,i2 --k=4 --deny_where=shelf=c",
            rec.similar_items(["i1", "i2"], 4, deny_where={"shelf": "c"}),
        ),
        ("score pairs.csv", rec.score(pairs.set_axis(["user_id", "item_id"], axis=1))),
        ("explain --user=u1 --item=i2", rec.explain("u1", "i2")),
        ("explain --items=i3,i1 --item=i2", rec.explain_from(["i3", "i1"], "i2")),
    ]:
        found = table(line.replace(" ", " model.npz ", 1) if " " in line else f"{line} model.npz")
        assert len(expected), line
        pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False)
    expected = rec.evaluate("test.csv", [5, 10, 20])
    assert json.loads(run("evaluate model.npz test.csv --k=5,20 --k=10")) == expected
    expected = rec.evaluate("train.csv", repeats=True)
    assert json.loads(run("evaluate model.npz train.csv --repeats")) == expected


def test_backtest_writes_the_table_and_the_report(table, files):
    line = "backtest train.csv --models=rp3beta,popular --neighbours=9 --horizon=30d --folds=2"
    found = table(line, "--items=items.csv", "--out=report.html")
    models = [cfjax.RP3beta(neighbours=9), "popular"]
    expected = cfjax.backtest("train.csv", models, "30d", 2).to_frame()
    pd.testing.assert_frame_equal(found.astype({"cut": "M8[us]"}), expected, check_dtype=False)
    assert "Thing " in (files / "report.html").read_text(encoding="utf-8")
    by_date = table("backtest train.csv --models=popular --cuts=2024-09-01,2024-11-01 --repeats")
    assert (
        by_date.cut.str[:10].tolist() == ["2024-09-01", "2024-11-01"] and "new_recall@10" in by_date
    )


def test_update_and_forget(run, table, files):
    (files / "new.csv").write_text("user_id,item_id,time\nstranger,i1,1735700000\n")
    assert "1 new event, with 1 new user" in run("update model.npz new.csv --out=today.npz")
    assert "0 new events" in run("update today.npz new.csv --out=today.npz")
    listed = table("recommend today.npz --users=stranger").item_id
    assert listed.tolist() == table("recommend model.npz --items=i1").item_id.tolist()
    assert b"stranger" in (files / "today.npz").read_bytes()
    assert "1 user and their 1 event" in run("forget today.npz --users=stranger --out=today.npz")
    assert b"stranger" not in (files / "today.npz").read_bytes()


def test_files_of_ids_names_lists_and_per_user_values(run, table, files):
    (files / "users.txt").write_text("u1\r\n\r\nu2\r\n", encoding="utf-16")
    (files / "none.txt").touch()
    named = table("recommend model.npz --users=@users.txt --deny=@none.txt --names=items.csv")
    assert named.user_id.value_counts().to_dict() == {"u1": 10, "u2": 10}
    assert (named.item_name == "Thing " + named.item_id.str[1:]).all()
    assert table("recommend model.npz --users=@none.txt").empty
    assert run("recommend model.npz --k=20 --out=lists.parquet") == ""
    scored = json.loads(run("evaluate --lists=lists.parquet test.csv --per_user=each.csv"))
    own = json.loads(run("evaluate model.npz test.csv"))
    assert scored["ndcg@20"] == pytest.approx(own["ndcg@20"])
    assert pd.read_csv("each.csv")["ndcg@20"].mean() == pytest.approx(scored["ndcg@20"])


def test_a_test_file_is_read_as_the_models_log_was(run, files):
    (files / "old.csv").write_text("who,what,stars\nu,a,5\nv,b,5\nv,c,5\n")
    (files / "later.csv").write_text("what,who,stars\nb,u,1\nc,u,4\n")
    run("fit old.csv --out=stars.npz --model=popular --user_col=who --item_col=what --min_value=4")
    assert json.loads(run("evaluate stars.npz later.csv --k=1"))["recall@1"] == 0
    assert json.loads(run("evaluate stars.npz later.csv --k=1 --min_value=1"))["recall@1"] == 0.5
    (files / "plain.csv").write_text("user,item\nu,b\n")
    assert json.loads(run("evaluate stars.npz plain.csv --k=1"))["recall@1"] == 1


def test_a_named_column_orders_lists(run, files):
    (files / "est.csv").write_text("user,item,rating,prediction\nu,a,5,1\nu,b,1,9\n")
    (files / "truth.csv").write_text("user,item\nu,b\n")
    line = "evaluate --lists=est.csv truth.csv --k=1 --score_col="
    assert [json.loads(run(line + by))["recall@1"] for by in ("rating", "prediction")] == [0, 1]


@pytest.mark.parametrize("by", ["user", "time", "last"])
def test_split_loses_no_event(run, files, by):
    random = np.random.default_rng(0)
    sizes = {"user_id": 9, "item_id": 12, "time": 50, "value": 6}
    log = pd.DataFrame({name: random.integers(size, size=200) for name, size in sizes.items()})
    log["kind"] = random.choice(["view", "buy"], 200)
    log.to_csv(files / "events.csv", index=False)
    reading = "--value_col=value --min_value=2 --kind_col=kind"
    run(f"split events.csv --train=a.csv --test=b.parquet --by={by} {reading}")
    early, late = (cfjax.read(name).events_frame() for name in ("a.csv", "b.parquet"))
    both = pd.concat([early, late]).astype(dict.fromkeys(sizes, int))
    assert sorted(both[list(log)].values.tolist()) == sorted(log.values.tolist())
    assert (both.like == (both.value >= 2)).all()
    assert by != "time" or early.time.max() < late.time.min()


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
        ("recommend model.npz --out=lists.xlsx", ".parquet"),
        ("recommend model.npz --users=u1 --history=test.csv", "not both"),
        ("recommend model.npz --history=test.csv --history=train.csv", "more than once"),
        ("recommend model.npz --min_value=3", "only with --history"),
        ("recommend model.npz --at_most=shelf", "category=2"),
        ("recommend model.npz --at_most=shelf=two", "whole number"),
        ("recommend model.npz --allow_where=colour=red", "colour"),
        ("recommend model.npz --import=no_such_module", "no_such_module"),
        ("recommend model.npz --users=,", "empty"),
        ("recommend model.npz --deny=i1 --deny=", "empty"),
        ("recommend model.npz --deny=@", "empty"),
        ("explain model.npz --item=i1", "--user"),
        ("forget model.npz --out=x.npz", "--users"),
        ("evaluate model.npz", "Usage"),
        ("evaluate model.npz train.csv", "--repeats"),
        ("evaluate --lists=pairs.csv test.csv --score_col=est", "est"),
        ("export model.npz --out=v.npz", "no vectors"),
        ("split train.csv --train=x.csv --test=y.xlsx", ".parquet"),
        ("backtest pairs.csv --models=popular", "needs times"),
        ("backtest train.csv --models=popular --horizon=400d", "shorter horizon"),
        ("backtest train.csv --models=popular --out=table.csv", ".html"),
        ("fit train.csv --out=train.csv", "overwrite"),
        ("fit train.csv --items=items.csv --out=items.csv", "overwrite"),
        ("fit train.csv --out=x.npz --checkpoint=./x.npz", "overwrite"),
        ("fit train.csv --out=x.npz --warm_start=model.npz --log=model.npz", "overwrite"),
        ("split train.csv --train=x.csv --test=x.csv", "overwrite"),
        ("split parts --train=parts/x.parquet --test=x.csv", "overwrite"),
        ("recommend model.npz --out=model.npz", "overwrite"),
        ("recommend model.npz --users=@ids.csv --out=ids.csv", "overwrite"),
        ("recommend model.npz --deny=i1 --deny=@ids.csv --out=link.csv", "overwrite"),
        ("recommend model.npz --deny_pairs=pairs.csv --out=pairs.csv", "overwrite"),
        ("recommend model.npz --flagfile flags --out=flags", "overwrite"),
        ("similar model.npz --items=@ids.csv --out=ids.csv", "overwrite"),
        ("score model.npz pairs.csv --out=pairs.csv", "overwrite"),
        ("update model.npz test.csv --out=test.csv", "overwrite"),
        ("forget model.npz --users=@ids.csv --out=ids.csv", "overwrite"),
        ("evaluate --lists=pairs.csv test.csv --per_user=pairs.csv", "overwrite"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(run, files, capsys, line, cause):
    def contents():
        return {path: path.read_bytes() for path in files.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(SystemExit) as stop:
        run(line)
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out) == (2, "")
    assert cause in printed.err.splitlines()[-1]
    assert contents() == before


@pytest.mark.parametrize("name", COMMANDS)
def test_no_flag_takes_an_empty_value(run, capsys, name):
    arguments = ["x" for word in COMMANDS[name].usage.split() if word.isupper() and word.isalpha()]
    for flag in re.findall(r"^  (--(?!no)\w+)", run(f"help {name}"), re.MULTILINE):
        with pytest.raises(SystemExit, match="2"):
            run(name, *arguments, f"{flag}=")
        assert flag in capsys.readouterr().err


def test_online_retail_from_raw_file_to_named_lists(real_data, run, table):
    source = real_data / "raw/online-retail.csv.gz"
    run(f"fit {source} --min_value=1 --model=itemknn --out=retail.npz")
    lists = table(f"recommend retail.npz --names={source}")
    assert len(lists) == 10 * lists.user_id.nunique() >= 43390
    assert lists.item_name.notna().all()
