"""Events that are seen but no like, kinds of event, and reading more of a log."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.experimental.sparse import BCOO, BCSR

from cfjax._base.errors import InputError
from cfjax.data import read, read_more
from cfjax.data.reading import table


def frame(**columns):
    return pd.DataFrame({"user": "u", "item": ["a", "b"], **columns})


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"rating": [5, 1]}, {"min_value": 4}),
        ({"rating": [1, -1]}, {}),
        ({"quantity": ["1", "−1"]}, {}),
        ({"quantity": ["2.5", "(1,200.5)"]}, {"weighted": True}),
        ({"quantity": ["2 pcs", "-1 pcs"]}, {}),
        ({"rating": [5, 4], "quantity": [1, -1]}, {}),
        ({"label": [1, 0]}, {}),
        ({"rating": [1, 0]}, {}),
        ({"liked": [True, False]}, {}),
        ({"click": [1, 0], "like": [0, 0]}, {}),
        ({"rating": ["like", "Dislike"]}, {}),
        ({"rating": [5, 5], "returned": ["no", "yes"]}, {"min_value": 4}),
        ({"status": ["paid", "Refunded"]}, {}),
        ({"event_type": ["purchase", "removeFromCart"]}, {}),
        ({"what": ["view", "order_returned"]}, {"kind_col": "what"}),
        ({"ok": [1, 0], "rating": [-3, 5]}, {"like_col": "ok"}),
    ],
    ids=range(16),
)
def test_what_is_no_like_is_seen_and_counted(write, pairs, columns, options):
    for source in (frame(**columns), write(frame(**columns).to_csv(index=False))):
        data = read(source, **options)
        assert pairs(data) == {("u", "a")}
        assert data.seen.toarray().tolist() == [[1, 1]]
        assert sum(data.report["dropped"].values()) == 1
        assert "seen but no like" in data.report["notices"][-1]


@pytest.mark.parametrize(
    ("columns", "options", "notice"),
    [
        ({"rating": [8, 0]}, {}, "--min_value"),
        ({"hours": [90, 1]}, {"weighted": True}, "'hours'.*--value_col"),
        ({"rating": [3, -2]}, {"min_value": -10}, "Using"),
        ({"rating": [3, None]}, {}, "^$"),
        ({"label": ["Return of the King", "Heat"]}, {}, "^$"),
        ({"status": [1, 0]}, {}, "^$"),
    ],
)
def test_what_stays_a_like(columns, options, notice):
    data = read(frame(**columns), **options)
    assert data.matrix.toarray().tolist() == [[1, 1]]
    assert pd.Series(" ".join(data.report["notices"])).str.contains(notice).all()


def test_events_keep_their_kinds_and_values():
    data = read(frame(event=["view", "buy"], rating=[2.5, 4], time=[9, 3]))
    assert [data.kinds[kind] for kind in data.events.kinds] == ["buy", "view"]
    assert data.events.values.tolist() == [4, 2.5]
    more = data.extended(read(frame(event=["cart", "BUY "], rating=[1, 4], time=[5, 3])))
    assert more.events_frame().kind.tolist() == ["buy", "cart", "view"]


@pytest.mark.parametrize(
    ("times", "ticks"),
    [
        ([1_700_000_000, 1_700_000_001], 1),
        ([1_700_000_000_000, 1_700_000_000_001], 1000),
        ([1_700_000_000.5, 1_700_000_001], 10**6),
        (["1970-01-01", "1970-01-02"], 10**6),
        ([1, 2], None),
        ([1500.5, 1600], None),
    ],
)
def test_the_unit_of_time(times, ticks):
    assert read(frame(time=times)).ticks_per_second == ticks


def test_more_is_read_as_the_log_was(write):
    path = write("who;what;when;n\nu;a;13/01/2024;2,5\nu;b;14/01/2024;1\n")
    log = read(path, user_col="who", item_col="what", time_col="when", value_col="n", min_value=2)
    more = read_more(write("n;what;who;when\n1,200;c;u;01/02/2024\n"), like=log)
    assert more.events_frame().iloc[0].tolist() == [
        "u",
        "c",
        1_706_745_600 * 10**6,
        np.float32(1.2),
        0,
    ]
    usual = read_more({"user_id": ["v"], "item_id": ["a"], "timestamp": [1_706_745_600]}, like=log)
    assert log.extended(usual).times.tolist()[-1] == 1_706_745_600 * 10**6
    with pytest.raises(InputError, match=r"need them too.*'soon'"):
        log.extended(read_more(frame(when="soon"), like=log))


def test_more_keeps_its_order_and_may_be_nothing(write):
    log = read(frame(time=[1, 2]))
    visit = read_more({"user": "v", "item": ["b", "a"]}, like=log)
    assert log.extended(visit).events_frame().item_id.tolist() == ["a", "b", "b", "a"]
    for nothing in (write("user,item,time\n"), frame()[:0], []):
        assert log.extended(read_more(nothing, like=log)).fingerprint() == log.fingerprint()


@pytest.mark.parametrize("time", [pd.Timestamp("2024-01-05", tz="UTC"), "2024-01-05T00:00:00Z"])
def test_a_plain_frame_needs_no_database(monkeypatch, time):
    monkeypatch.delattr(table, "database")
    data = read(frame(user=7, time=time, rating=4.5, event="buy"))
    assert data.times.tolist() == [1_704_412_800 * 10**6] * 2


def test_jax_matrices_read_as_scipys_do():
    dense = np.array([[0, 2, -1], [3, 0, 0]], np.float32)
    padded = BCOO(
        (jnp.array([1.0, 1, -1, 3, 9]), jnp.array([[0, 1], [0, 1], [0, 2], [1, 0], [2, 3]])),
        shape=(2, 3),
    )
    for matrix in (
        padded,
        BCSR((jnp.array([2.0, -1, 3]), jnp.array([1, 2, 0]), jnp.array([0, 2, 3])), shape=(2, 3)),
    ):
        data = read(matrix, weighted=True)
        assert data.matrix.toarray().tolist() == dense.clip(0).tolist()
        assert data.seen.nnz == 3
