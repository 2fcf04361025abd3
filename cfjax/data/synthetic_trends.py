"""A synthetic log with a future to predict: tastes, trends, sequences and repeats."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.events import check_size
from cfjax.data.interactions import Interactions
from cfjax.data.report import new_report
from cfjax.data.splits import seeded
from cfjax.data.synthetic import OPENING_TIME, shelf_of, synthetic_names, taste_count
from cfjax.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

_DAY = 86_400
# The odds that a purchase repeats an earlier one, follows from the last, or is any day's hit.
# The rest follow a taste.
_REPEAT, _SEQUEL, _HIT = 0.2, 0.25, 0.15
_MAIN_TASTE = 0.7
_CRAZE_DAYS, _CRAZE_HEIGHT = 12, 25
_LATE_SHARE = 0.2  # of the items go on sale after the shop opens


def synthetic_log(
    users: int = 1500, items: int = 400, events: int | None = None, days: int = 180, seed: int = 0
) -> Interactions:
    """Made-up purchases over `days` days from 1 January 2024, by default 20 a user.

    Users have tastes, buy some items again, and often go on to the sequel of their last item.
    Items come into fashion and go out, and some are new. `synthetic_attributes` describes them.
    """
    events = 20 * users if events is None else events
    if min(users, items, days) < 1 or events < users:
        raise InputError(
            "A log needs users, items, days and an event for each user; got "
            f"users={users}, items={items}, events={events}, days={days}."
        )
    check_size(users, items, events)
    rng, tastes = seeded(seed), taste_count(items)
    activity = rng.lognormal(sigma=0.7, size=users)
    counts = 1 + rng.multinomial(events - users, activity / activity.sum())
    buyers = np.repeat(np.arange(users), counts)
    joined = rng.uniform(-2 * days, days, users).clip(0)[buyers]
    moments = rng.uniform(joined, days)
    moments = moments[np.lexsort((moments, buyers))]
    launches = np.where(rng.random(items) < _LATE_SHARE, rng.integers(days, size=items), 0)
    launches[:tastes] = 0
    peaks = np.where(launches > 0, launches + _CRAZE_DAYS, rng.uniform(-days, 2 * days, items))
    mood = rng.random(events)
    taste = rng.integers(tastes, size=(2, users))[(rng.random(events) > _MAIN_TASTE) * 1, buyers]
    slots = _by_fashion(moments.astype(int), np.where(mood < _HIT, -1, taste), launches, peaks, rng)
    # A slot is rank x tastes + taste, so an item's sequel is a few ranks on in its department.
    sequels = (np.arange(items) + 3 * tastes) % (items // tastes * tastes)
    firsts = np.cumsum(counts) - counts
    for place in range(1, counts.max()):
        now = firsts[counts > place] + place
        earlier, sequel = slots[now - rng.integers(1, place + 1, len(now))], sequels[slots[now - 1]]
        follows = (mood[now] > 1 - _REPEAT - _SEQUEL) & (launches[sequel] <= moments[now])
        slots[now] = np.select([mood[now] > 1 - _REPEAT, follows], [earlier, sequel], slots[now])
    return Interactions.from_indices(
        buyers,
        shelf_of(items)[slots],
        Vocabulary(f"u{user}" for user in range(users)),
        Vocabulary(f"i{item}" for item in range(items)),
        times=OPENING_TIME + (moments * _DAY).astype(np.int64),
        report=new_report("the synthetic log") | {"rows": events, "synthetic": True},
    )


def synthetic_attributes(items: int = 400) -> pd.DataFrame:
    """A table of item_id, name and category, for `items=` and `names=`."""
    import pandas as pd

    rows = [(item, *name[:-1].split(" (")) for item, name in synthetic_names(items).items()]
    return pd.DataFrame(rows, columns=["item_id", "name", "category"])


def _by_fashion(
    days: np.ndarray,
    wanted: np.ndarray,
    launches: np.ndarray,
    peaks: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A slot for each event, by that day's appeal within the wanted taste, or any for -1."""
    tastes = taste_count(len(peaks))
    ranks, departments = np.divmod(np.arange(len(peaks)), tastes)
    by_taste = np.argsort(departments, kind="stable")
    bounds = departments[by_taste].searchsorted(np.arange(tastes + 1))
    firsts, ends = np.append(bounds[:-1], 0)[wanted], np.append(bounds[1:], len(peaks))[wanted]
    slots, order = np.empty(len(days), np.int64), np.argsort(days, kind="stable")
    for today in np.split(order, np.flatnonzero(np.diff(days[order])) + 1):
        day = days[today[0]]
        craze = 1 + _CRAZE_HEIGHT * np.exp(-0.5 * ((day - peaks) / _CRAZE_DAYS) ** 2)
        appeal = (launches <= day) * craze / (ranks + 2)
        total = np.concatenate([[0], np.cumsum(appeal[by_taste])])
        draws = rng.uniform(total[firsts[today]], total[ends[today]])
        slots[today] = by_taste[total.searchsorted(draws, "right") - 1]
    return slots
