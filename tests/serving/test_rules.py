import collections

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import cfjax
from cfjax import InputError

USERS = ["u1", "u2", "new", "u1"]
ITEMS = st.sets(st.integers(0, 401).map("i{}".format), max_size=25)
BY_USER = st.dictionaries(st.sampled_from(["u1", "u2", "u3", "new"]), ITEMS, max_size=2)
CAPS = st.dictionaries(st.sampled_from(["category", "brand", "tags"]), st.integers(0, 4))
WHERE = st.sampled_from([None, {"category": "rare"}, {"tags": ["t0", "t4"], "brand": "b1"}])


def lists(frame):
    return frame.groupby("user_id", sort=False).item_id.agg(list).to_dict()


@pytest.mark.parametrize("name", ["auto", "tables", "itemknn", "trending"])
def test_rules_thin_the_whole_ranking(fit, name, catalogue):
    """The oracle walks down the list of every item."""
    rec = fit(name)
    ranking = lists(rec.recommend(USERS[:3], k=402, unknown="popular"))
    values = {
        row.pop("item_id"): {(c, v) for c in row if row[c] == row[c] for v in row[c].split("|")}
        for row in catalogue.fillna(np.nan).to_dict("records")
    }

    def has(item, where):
        return [
            any((column, value) in values[item] for value in np.ravel(wanted))
            for column, wanted in (where or {}).items()
        ]

    @given(st.none() | ITEMS | BY_USER, ITEMS | BY_USER, WHERE, WHERE, CAPS, st.integers(0, 5))
    def check(allow, deny, allow_where, deny_where, at_most, offset):
        expected = []
        for user in USERS:
            only = allow.get(user) if isinstance(allow, dict) else allow
            barred = deny.get(user, ()) if isinstance(deny, dict) else deny
            used, own = collections.Counter(), []
            for item in ranking[user]:
                passes = (only is None or item in only) and item not in barred
                if not passes or len(own) == offset + 6:
                    continue
                room = all(used[each] < at_most.get(each[0], 999) for each in values[item])
                if room and all(has(item, allow_where)) and not any(has(item, deny_where)):
                    used.update(values[item])
                    own.append(item)
            expected += [(user, item, rank + 1) for rank, item in enumerate(own)][offset:]
        rules = {"allow": allow, "deny": deny, "allow_where": allow_where, "deny_where": deny_where}
        found = rec.recommend(USERS, 6, unknown="popular", at_most=at_most, offset=offset, **rules)
        assert list(zip(found.user_id, found.item_id, found["rank"], strict=True)) == expected

    check()


def test_caps_hold_for_everyone_and_for_single_values(gfcf, catalogue):
    listed = gfcf.recommend(k=10, at_most={"category": 2}).merge(catalogue)
    assert listed.groupby(["user_id", "category"]).size().max() == 2
    assert listed.groupby("user_id").size().min() >= 8
    some = gfcf.similar_items("i1", k=20, at_most={"category": {"c0": 1}}).merge(catalogue)
    assert (len(some), (some.category == "c0").sum()) == (20, 1)


@pytest.fixture(scope="module")
def tiny(log):
    return cfjax.fit(log(("u", "a"), ("v", "b"), ("v", "c"), ("w", "b")), "popular")


def test_each_form_of_a_rule_by_user(tiny, log, tmp_path):
    frame = log(("u", "b"))
    frame.to_csv(tmp_path / "deny.csv", index=False)
    matrix = sp.csr_array(([1], ([0], [1])), (3, 3))
    for rule in (
        {"u": ["b"]},
        {"u": "b", "stranger": ["c"]},
        {"u": [False, True, False]},
        frame,
        frame[["item", "user"]],
        frame.groupby("user").item.agg(list),
        frame.set_index("user").item,
        frame.to_dict("list"),
        frame.to_dict("records"),
        cfjax.read(frame),
        tmp_path / "deny.csv",
        matrix,
        matrix.toarray() > 0,
    ):
        assert lists(tiny.recommend(deny=rule)) == {"u": ["c"], "v": ["a"], "w": ["a", "c"]}
        others = {} if getattr(rule, "shape", 0) == (3, 3) else {"v": ["a"], "w": ["a", "c"]}
        assert lists(tiny.recommend(allow=rule)) == {"u": ["b"]} | others
    assert lists(tiny.recommend("u", deny=log(("w", "b")))) == {"u": ["b", "c"]}
    assert lists(tiny.recommend_from(log(("x", "a")), deny={"x": "b"})) == {"x": ["c"]}
    assert tiny.recommend("u", allow={"u": []}).empty


def test_each_form_of_a_rule_for_everyone(log):
    rec = cfjax.fit(log((0, 0), (1, 1), (1, 2), (1, 3)), "popular")
    mask = np.array([False, False, True, False])
    for rule in (
        2,
        {2, "retired"},
        iter(["2"]),
        mask,
        mask.tolist(),
        mask.astype(int),
        mask[None],
        pd.Series(mask),
        pd.Series([True, False], [2, 3]),
        pd.Series([2], [1]),
        pd.DataFrame({"item_id": [2]}),
        {2: True, 3: False},
    ):
        assert rec.recommend(0, allow=rule).item_id.tolist() == [2]
    assert rec.recommend(0, deny=mask).item_id.tolist() == [1, 3]
    assert rec.recommend(0, allow=[]).empty


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"allow": np.ones(3, bool)}, "each of the 402 items"),
        ({"allow": pd.Series([True] * 402)}, "item ids as its index"),
        ({"deny": pd.DataFrame({"item_id": ["i1"], "who": ["u2"]})}, "needs a user_id"),
        ({"deny": ["i1", ["i2"]]}, "one is a list"),
        ({"deny": sp.eye_array(5)}, "needs the shape"),
        ({"deny": [("u1", "i1")]}, "Expected item ids"),
        ({"deny": {"category": "c0"}}, "deny_where"),
        ({"deny": {"i1": 0.5, "i2": 1}}, "keys of deny are items"),
        ({"allow_where": {"colour": "red"}}, "no attribute 'colour'"),
        ({"deny_where": "c0"}, "maps attributes"),
        ({"at_most": 2}, "maps attributes"),
        ({"at_most": {"category": -1}}, "whole number"),
        ({"at_most": {"category": 1.5}}, "whole number"),
    ],
)
def test_a_rule_that_cannot_be_read_is_refused(gfcf, rules, cause):
    with pytest.raises(InputError, match=cause):
        gfcf.recommend("u1", **rules)


def test_a_rule_needs_what_it_goes_by(tiny):
    with pytest.raises(InputError, match="no attributes"):
        tiny.recommend("u", at_most={"category": 1})
    with pytest.raises(InputError, match="no user id"):
        tiny.recommend_from(["a"], deny={"u": ["b"]})
