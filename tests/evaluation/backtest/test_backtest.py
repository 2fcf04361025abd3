import datetime

import numpy as np
import pandas as pd
import pytest

import cfjax

DAY = pd.Timedelta(days=1)
PAIR = ["user_id", "item_id"]


def by_hand(orders, cut, end, repeats, k):
    """Popular's row of the table, from pandas and sets alone."""
    past, later = orders[orders.time < cut], orders[(cut <= orders.time) & (orders.time < end)]
    ranking = past.groupby("item_id").user_id.nunique().sort_values(ascending=False, kind="stable")
    owned, rows, listed, taken, again = past.groupby("user_id").item_id.agg(set), [], [], [], 0
    for user, items in later.groupby("user_id").item_id.agg(set).items():
        had = owned.get(user, set())
        top = [item for item in ranking.index if repeats or item not in had][:k]
        again += len(items & had)
        if truth := items if repeats else items - had:
            parts = {"": truth, "known_" if had else "cold_": truth}
            parts |= {"new_": truth - had, "repeat_": truth & had} if repeats else {}
            rows.append(
                {f"{n}recall@{k}": len(t & set(top)) / len(t) for n, t in parts.items() if t}
            )
            gains = 1 / np.log2(np.arange(k) + 2)
            rows[-1][f"ndcg@{k}"] = gains @ np.isin(top, list(truth)) / gains[: len(truth)].sum()
            listed, taken = listed + top, taken + list(truth)
    table, unknown = pd.DataFrame(rows), [item for item in taken if item not in ranking]
    return table.mean().to_dict() | {
        "users": len(table),
        "cold_users": table[f"cold_recall@{k}"].count(),
        "cold_items": len(set(unknown)),
        "cold_item_pairs": len(unknown),
        "pairs": len(taken),
        "repeat_pairs": again,
        f"coverage@{k}": len(set(listed)) / len(ranking),
        f"popular_share@{k}": np.isin(listed, ranking.index[: -(-len(ranking) // 10)]).mean(),
    }


@pytest.mark.parametrize("repeats", [False, True])
def test_every_figure_matches_a_calculation_by_hand(orders, repeats):
    result = cfjax.backtest(orders, "popular", "7d", folds=3, k=9, repeats=repeats)
    table = result.to_frame()
    assert list(table)[:6] == ["model", "fold", "cut", "users", "recall@9", "ndcg@9"]
    assert table.cut.tolist() == list(pd.to_datetime(["2024-02-09", "2024-02-16", "2024-02-23"]))
    assert table.cold_users.all() and table.cold_items.all() and table.repeat_pairs.all()
    for _, row in table.iterrows():
        expected = by_hand(orders, row.cut, row.cut + 7 * DAY, repeats, 9)
        assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-12)
    assert result.summary()["recall@9"].item() == pytest.approx(table["recall@9"].mean())


@pytest.mark.parametrize("repeats", [False, True])
def test_a_fold_is_what_fit_and_evaluate_give(orders, repeats):
    early = orders.time < "2024-02-20"
    row = cfjax.backtest(orders, "itemknn", cuts="2024-02-20", repeats=repeats).to_frame().iloc[0]
    expected = cfjax.fit(orders[early], "itemknn").evaluate(orders[~early], 10, repeats=repeats)
    shared = sorted(expected.keys() & set(row.index))
    assert len(shared) == 10
    assert row[shared].tolist() == pytest.approx([expected[name] for name in shared])


def test_nothing_after_a_cut_reaches_a_model(orders):
    seen = []

    class Spy(cfjax.Model):
        def fit(self, data, context):
            arrays = data.to_arrays() | context.attributes.to_arrays("attributes/")
            seen.append({name: array.tobytes() for name, array in arrays.items()})
            return cfjax.Popular().fit(data, context)

    early = orders[orders.time < "2024-02-20"].assign(kind="view")
    for later in (orders, orders[::2].assign(user_id="a", item_id=lambda f: "a" + f.item_id)):
        later = later[later.time >= "2024-02-20"].assign(kind=f"kind {len(later)}")
        log = pd.concat([later, early])
        ids = np.unique(log.item_id)
        items = pd.DataFrame({"item_id": ids, "shelf": [each[:2] for each in ids]})
        cfjax.backtest(cfjax.read(log, kind_col="kind"), Spy, cuts=["2024-02-20"], items=items)
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("options", "cuts", "ends"),
    [
        ({"horizon": "6h", "folds": 2}, ["02-29 12:00", "02-29 18:00"], ["02-29 18:00", "03-01"]),
        ({"cuts": [1706745600, 1707523200000]}, ["02-01", "02-10"], None),
        ({"horizon": "1w", "folds": 1}, ["02-23"], ["03-01"]),
        (
            {"horizon": datetime.timedelta(days=2), "folds": 2},
            ["02-26", "02-28"],
            ["02-28", "03-01"],
        ),
        ({"cuts": ["2024-02-10", "2024-02-01"], "horizon": "12 hours"}, ["02-01", "02-10"], None),
        ({"cuts": [datetime.date(2024, 2, 1), "2024-02-10T02:00+02:00"]}, ["02-01", "02-10"], None),
    ],
)
def test_cuts_by_horizon_or_date(orders, options, cuts, ends):
    folds = cfjax.backtest(orders, "popular", repeats=True, **options).folds
    assert folds.cut.tolist() == [pd.Timestamp(f"2024-{cut}") for cut in cuts]
    assert ends is None or folds.end.tolist() == [pd.Timestamp(f"2024-{end}") for end in ends]
    assert (folds.end.iloc[-1] > orders.time.max()) == ("12 hours" not in options.values())
    for row in folds.itertuples():
        inside = orders[orders.time.between(row.cut, row.end, "left")]
        assert row.pairs == len(inside.drop_duplicates(PAIR))


@pytest.mark.parametrize("step", [1, 0.5])
def test_counters_take_a_number(orders, step):
    log = orders.assign(time=np.arange(3000) * step)
    folds = cfjax.backtest(log, "popular", 200 * step, folds=2).folds
    assert folds.train_events.tolist() == [2600, 2800]
    assert cfjax.backtest(log, "popular", cuts=[1000 * step]).folds.train_events.item() == 1000


def test_an_empty_fold_is_left_out_with_a_notice(orders, caplog):
    log = orders[~orders.time.between("2024-02-16", "2024-02-23")]
    assert cfjax.backtest(log, "popular", "7d").to_frame().fold.tolist() == [1, 3]
    assert "Fold 2" in caplog.text


def test_updates_stand_in_for_refits(orders, monkeypatch):
    fits, fit = [], cfjax.Popular.fit
    monkeypatch.setattr(cfjax.Popular, "fit", lambda *args: fits.append(args) or fit(*args))
    models = {"refit": "popular", "updated": "popular"}
    result = cfjax.backtest(orders, models, "2d", folds=5, k=3, refit_every={"updated": 3})
    refit, updated = (part.drop(columns="model") for _, part in result.to_frame().groupby("model"))
    assert len(fits) == 5 + 2
    np.testing.assert_array_equal(refit.drop(columns="cut"), updated.drop(columns="cut"))


def test_models_by_name_object_or_label_and_the_lift(orders):
    models = ["popular", cfjax.RP3beta(), cfjax.ItemKNN(neighbours=1), cfjax.ItemKNN(neighbours=50)]
    result = cfjax.backtest(orders, models, "7d")
    labels = ["Popular", "RP3beta", "ItemKNN(neighbours=1)", "ItemKNN(neighbours=50)"]
    assert result.models == labels
    recalls = result.to_frame().pivot(index="fold", columns="model", values="recall@10")
    lift, best = result.lift(), recalls.mean().drop("RP3beta").idxmax()
    assert (lift.model, lift.over) == ("RP3beta", best)
    assert lift.value == pytest.approx(recalls.RP3beta.mean() / recalls[best].mean() - 1)
    assert lift.low < lift.value < lift.high
    assert lift.folds_ahead == (recalls.RP3beta > recalls[best]).sum()
    with pytest.raises(cfjax.InputError, match="no 'Auto'"):
        result.lift("Auto")


@pytest.mark.parametrize(
    ("times", "options", "cause"),
    [
        (None, {}, "needs times"),
        (7, {}, "all times are equal"),
        (np.arange(3000), {}, "plain counters"),
        (np.arange(3000), {"cuts": ["2024-02-01"]}, "plain counters"),
        (..., {"horizon": "90d"}, "nothing to learn from.*60 days"),
        (..., {"horizon": "20d"}, "fewer folds"),
        (..., {"horizon": 14}, "needs a unit"),
        (..., {"horizon": "1m"}, "such as 14d"),
        (..., {"horizon": np.timedelta64(1, "M")}, "such as 14d"),
        (..., {"horizon": "0d"}, "longer than"),
        (..., {"cuts": ["2025-01-01"]}, "before and after"),
        (..., {"cuts": ["01/02/2024"]}, "such as 2024-03-01"),
        (..., {"cuts": []}, "at least one cut"),
        (..., {"folds": 0}, "folds must be"),
        (..., {"models": []}, "at least one model"),
        (..., {"models": ["popular", "Popular"]}, "twice"),
        (..., {"models": ["popular", "magic"]}, "no model 'magic'"),
        (..., {"refit_every": {"Magic": 2}}, "Magic"),
        (
            ...,
            {"items": pd.DataFrame({"item_id": ["x"], "shelf": ["a"]})},
            "No item of the attributes",
        ),
    ],
)
def test_bad_input_names_the_cause(orders, times, options, cause):
    log = orders if times is ... else orders[PAIR] if times is None else orders.assign(time=times)
    with pytest.raises(cfjax.InputError, match=cause):
        cfjax.backtest(log, **{"models": "popular"} | options)
