"""The holdouts that `Auto` learns from, each with the questions that it asks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cfjax.data import Interactions
from cfjax.data.events import ranges, starts_of
from cfjax.evaluation.holdout import HORIZON, Holdout
from cfjax.graph.rows import Rows
from cfjax.models.auto.term import burden
from cfjax.scoring.histories import Histories

FEWEST_EXAMPLES = 30  # with fewer, learned weights would be noise
_QUESTIONS = 40_000  # at the default effort
_EVENTS_IN_ALL = 4e6  # that the terms are built on, over all the holdouts
_MOST_CUTS, _EVENTS_A_CUT, _FEW_RETURN = 14, 14_000, 1000


class Questions(NamedTuple):
    """Some users' histories, and a matrix with what each went on to like."""

    users: np.ndarray
    histories: Histories
    answers: Any


Round = Callable[[], tuple[Holdout, list[Questions]]]


def rounds(data: Interactions, by: str, effort: float) -> list[Round]:
    """What makes each holdout. The last is the most like the use. No seed changes them."""
    wanted, (users, items), size = int(_QUESTIONS * effort), data.shape, data.events.size
    most = int(np.clip(effort * _EVENTS_IN_ALL / burden(size, items), 1, 8 * effort))
    if by == "time" and (returning := _returning(data)) >= FEWEST_EXAMPLES:
        # Where few come back after a cut, more cuts make up for it.
        cuts = round(min(wanted / 2 / returning, effort * size / _EVENTS_A_CUT))
        affordable = min(4 * most, _MOST_CUTS) if returning < _FEW_RETURN else most
        cuts = int(np.clip(cuts, min(most, 3), affordable))
        shares = 1 - HORIZON - np.arange(cuts)[::-1] * min(0.06, 0.42 / cuts)
        return [partial(_asked, wanted // cuts, Holdout.at_cut, data, share) for share in shares]
    if by in ("time", "last"):
        each = int(np.clip(min(wanted / users, len(data) / users / 12), 1, 12))
        count = int(np.clip(round(wanted / each / users + 0.3), 1, min(most, 3)))
        return [partial(_last_items, data, each, done, wanted) for done in reversed(range(count))]
    count = int(np.clip(wanted / 4 / users, 1, min(most, 4)))
    return [
        partial(_asked, wanted // 2, Holdout.of_share, data, by, wanted, n) for n in range(count)
    ]


def _returning(data: Interactions) -> int:
    """How many users have events on both sides of the latest cut."""
    starts, times = data.events.starts, data.events.times
    assert times is not None
    cut, some = Holdout.time_at(data, 1 - HORIZON), starts[1:] > starts[:-1]
    return int(((times[starts[:-1][some]] < cut) & (times[starts[1:][some] - 1] >= cut)).sum())


def _asked(most: int, make: Callable[..., Holdout], *args: Any) -> tuple[Holdout, list[Questions]]:
    holdout = make(*args)
    users = holdout.users[:most]
    return holdout, [Questions(users, Histories.of(holdout.train, users), holdout.later[users])]


def _last_items(
    data: Interactions, each: int, done: int, most: int
) -> tuple[Holdout, list[Questions]]:
    """Each user's next like, `each` times over. The graphs have seen none of those."""
    holdout, events, asked = Holdout.of_last(data, each * (done + 1)), data.events, []
    for step in range(each):
        users = holdout.users[: most // each]
        ends = events.starts[users] + np.diff(holdout.train.events.starts)[users] + step
        kept = ends < events.starts[users + 1]
        kept[kept] = events.likes[ends[kept]]
        firsts, ends = events.starts[users[kept]], ends[kept]
        histories = Histories.of(data).runs(starts_of(ends - firsts), ranges(firsts, ends))
        answers = Rows.of_lists(
            events.items[ends, None], np.ones((len(ends), 1), "f"), data.shape[1]
        )
        asked.append(Questions(users[kept], histories, answers.to_scipy()))
    return holdout, asked
