"""Trending and BuyAgain against counts made one event at a time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cfjax
from tests.oracles import assert_close


def log(seed, size=300, moments=40):
    """With ties in time, repeats and dislikes."""
    random = np.random.default_rng(seed)
    columns = {"user_id": 8, "item_id": 12, "time": moments}
    frame = pd.DataFrame({name: random.integers(high, size=size) for name, high in columns.items()})
    frame["rating"] = np.where(random.random(size) < 0.2, -1, 1) * (1 + np.arange(size))
    return frame


def trend(frame, half_life):
    likes = frame[frame.rating > 0]
    later = (likes.time.to_numpy() > likes.time.to_numpy()[:, None]).sum(1)
    return np.bincount(likes.item_id, 0.5 ** (later / half_life), 12)


def scores(rec, user=0):
    lists = rec.recommend([user], k=12, exclude_seen=False)
    assert lists.score.is_monotonic_decreasing
    return lists.sort_values("item_id").score.to_numpy()


FRAME = log(0)
LIKES = FRAME[FRAME.rating > 0]


@pytest.mark.parametrize("unit", [1, 86_400])
def test_scores_fade_at_the_logs_own_pace(unit):
    frame, shared = FRAME.assign(time=FRAME.time * unit), trend(FRAME, 0.25 * len(LIKES))
    assert_close(scores(cfjax.fit(frame, cfjax.Trending(half_life=0.25))), shared)
    rec = cfjax.fit(frame, cfjax.BuyAgain(half_life=0.2, trend_half_life=0.25))
    span = (FRAME.time.quantile(0.95) - FRAME.time.quantile(0.05)) / 0.9
    for user, events in FRAME.groupby("user_id"):
        faded = (events.rating > 0) * 0.5 ** ((events.time.max() - events.time) / (0.2 * span))
        own = np.bincount(events.item_id, faded, 12)
        assert_close(scores(rec, user), (own > 0) + own + 1e-3 * shared / shared.max(), 1e-6)
    parts = rec.explain(user, own.argmax())
    assert parts.item_id.tolist() == ["(repeat)", "(trend)"]
    assert_close(parts.contribution[0], 1 + own.max())


@pytest.mark.parametrize("frame", [FRAME.drop(columns="time"), FRAME.assign(time=7)])
def test_without_times_every_like_counts_in_full(frame):
    assert_close(scores(cfjax.fit(frame, "trending")), np.bincount(LIKES.item_id))
    own = np.bincount(LIKES.item_id[LIKES.user_id == 0], minlength=12)
    assert_close(scores(cfjax.fit(frame, "buyagain")).round(), own + (own > 0))


def test_a_stray_date_does_not_set_the_pace():
    stray = pd.DataFrame({"user_id": [7], "item_id": [0], "time": [10**9], "rating": [1]})
    for name in ("trending", "buyagain"):
        plain, strayed = (cfjax.fit(each, name) for each in (FRAME, pd.concat([FRAME, stray])))
        assert_close(scores(strayed)[1:], scores(plain)[1:], 0.03)


TRENDING = cfjax.fit(FRAME, cfjax.Trending(half_life=0.25))


@given(st.integers(1, 999), st.integers(1, 30), st.integers(0, 45))
def test_an_update_is_a_refit_even_with_late_events(seed, size, earliest):
    more = log(seed, size, 10).eval(f"time = time + {earliest}").eval("rating = rating * 1000")
    expected = trend(pd.concat([FRAME, more]), 0.25 * len(LIKES))
    assert_close(scores(TRENDING.update(more)), expected)


def test_a_forgotten_user_leaves_the_trend():
    expected = trend(FRAME[FRAME.user_id != 3], 0.25 * len(LIKES))
    assert_close(scores(TRENDING.forget([3])), expected)
