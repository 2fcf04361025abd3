"""Contributions are checked against calculations that share no code with them."""

import numpy as np
import pandas as pd
import pytest

from cfjax.models.auto.people import People
from cfjax.scoring import Histories
from tests.oracles import assert_close


def parts(frame):
    return frame.set_index("item_id").contribution


def liked(rec, user):
    return rec.data.to_frame().query("user_id == @user").item_id.tolist()


def test_the_rows_add_up_and_name_the_history_or_a_part(fitted):
    for user in ("u7", "u8"):
        for best in fitted.recommend(user, k=2, exclude_seen=user == "u7").itertuples():
            rows = parts(fitted.explain(user, best.item_id))
            assert rows.sum() == pytest.approx(best.score, rel=1e-3, abs=1e-5)
            own = rows[~rows.index.str.startswith("(")]
            assert own.is_monotonic_decreasing
            assert set(own.index) <= set(
                fitted.data.events_frame().query("user_id == @user").item_id
            )
            assert ("(remainder)" in rows) == ("table" in fitted.params)


@pytest.mark.parametrize("history", [[], ["i1", "i7"], {"i1": 3, "i7": 1}])
def test_a_history_is_explained_by_its_own_score(fitted, history):
    best = fitted.recommend_from(history, k=1).iloc[0]
    rows = parts(fitted.explain_from(history, best.item_id))
    assert rows.sum() == pytest.approx(best.score, rel=1e-3, abs=1e-5)
    assert "(remainder)" not in rows


@pytest.mark.parametrize("name", ["gfcf", "chebycf", "itemknn", "mine"])
def test_under_a_linear_model_an_item_adds_what_it_alone_would_score(fit, name):
    rec, items = fit(name), liked(fit(name), "u7")
    target = rec.recommend("u7", k=1).item_id[0]
    alone = rec.recommend_from({item: [item] for item in items}, allow=target, exclude_seen=False)
    assert_close(parts(rec.explain("u7", target))[items], alone.score)


def test_a_trained_models_rows_are_the_least_squares_fold_in(fit):
    rec = fit("tables")
    matrix = rec.data.matrix.toarray().astype(float)
    users, items = np.split(rec.params["table"].astype(float), [300])
    by_user, by_item = (np.maximum(matrix.sum(axis), 1) ** -0.5 for axis in (1, 0))
    layer = by_user[:, None] * matrix * by_item
    mapping = np.linalg.lstsq(layer @ items, users)[0]
    user, item = rec.data.users.lookup("u7")[0], rec.data.items.lookup("i9")[0]
    expected = pd.Series(layer[user] * (items @ mapping @ items[item]), rec.data.items.ids)
    rows, own = parts(rec.explain("u7", "i9")), liked(rec, "u7")
    np.testing.assert_allclose(rows[own], expected[own], rtol=1e-3, atol=1e-5)
    assert rows["(remainder)"] == pytest.approx(users[user] @ items[item] - expected.sum(), 1e-3)


def integrated_slopes(network, start, end, steps=4000):
    """Each column's share of the network's rise, by many small steps in float64."""
    unit, mean, spread, low, high = network.scales.astype(float)
    ends = np.stack([start, end]).astype(float)
    ends = (
        np.where(unit > 0, np.arcsinh(ends / np.where(unit > 0, unit, 1)), ends) - mean
    ) / spread
    first, last = ends.clip(low, high)
    way = first + (np.arange(steps)[:, None] + 0.5) / steps * (last - first)
    slopes = ((way @ network.inner + network.bias > 0) * network.outer) @ network.inner.T
    return (ends[1] - ends[0]) * network.linear + (last - first) * slopes.mean(0)


def test_autos_rows_are_each_columns_share_divided_among_the_history(fit):
    rec = fit("auto")
    blend, user = rec.scorer, rec.data.users.find("u7")
    person = People(Histories.of(rec.data, [user]), blend.terms.view)
    for target in rec.recommend("u7", k=3, exclude_seen=False).item_id:
        item = np.array([[rec.data.items.find(target)]], np.int32)
        values, ordinary = blend.columns(person, item)[:, 0].T
        shares = pd.Series(integrated_slopes(blend.network, ordinary, values), blend.terms.names)
        by_term = shares.groupby(lambda name: f"({name.split(':')[0]})").sum()
        rows = parts(rec.explain("u7", target))
        named = rows[rows.index.str.startswith("(")]
        assert {"(trend)", "(popularity)"} <= set(named.index)
        np.testing.assert_allclose(named, by_term[named.index], atol=2e-3)
        rest = by_term.drop(named.index).sum()
        assert rows.drop(named.index).sum() == pytest.approx(rest, abs=5e-3)


def test_autos_largest_row_is_the_item_whose_loss_costs_the_most(fit):
    """Of a history with one item from each of three tastes, the target's own taste must lead."""
    rec, agreed = fit("auto"), []
    for first in range(1, 21):
        history = [f"i{(first + 150 * step) % 400}" for step in range(3)]
        target = rec.recommend_from(history, k=1).item_id[0]
        others = {item: [each for each in history if each != item] for item in history}
        left = rec.recommend_from(others, allow=target).set_index("user_id").score
        agreed.append(parts(rec.explain_from(history, target))[history].idxmax() == left.idxmin())
    assert np.mean(agreed) >= 0.8


def test_names_and_a_cold_user(gfcf):
    names = {item: item.upper() for item in gfcf.data.items.ids}
    named = gfcf.explain("u7", "i9", names=names)
    assert named.item_name.tolist() == named.item_id.str.upper().tolist()
    count = (gfcf.data.to_frame().item_id == "i9").sum()
    assert parts(gfcf.explain_from([], "i9")).to_dict() == {"(popularity)": count}
