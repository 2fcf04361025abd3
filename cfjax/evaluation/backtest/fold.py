"""One cut of a log: what models may learn from, and what their lists are judged on."""

import dataclasses
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cfjax.data import Interactions, Vocabulary
from cfjax.data.report import new_report
from cfjax.evaluation.backtest.periods import Period
from cfjax.evaluation.lists import coverage, found_in_lists, holds, of_hits

GROUPED_METRICS = ("recall", "ndcg")
_POPULAR_SHARE = 0.1


def on_its_own(part: Interactions) -> Interactions:
    """Some events as a log of their own, with no id, kind or count from the other events."""
    events, kinds = part.events, part.kinds
    if events.kinds is not None:
        used, codes = np.unique(events.kinds, return_inverse=True)
        events = events._replace(kinds=codes.astype(events.kinds.dtype))
        kinds = tuple(kinds[each] for each in used)
    active = np.diff(events.starts) > 0
    stocked = np.bincount(events.items, minlength=len(part.items)) > 0
    return dataclasses.replace(
        part,
        events=events._replace(
            starts=events.starts[np.append(active, True)],
            items=(np.cumsum(stocked, dtype=np.int32) - 1)[events.items],
        ),
        users=Vocabulary(part.users.ids[active]),
        items=Vocabulary(part.items.ids[stocked]),
        kinds=kinds,
        report=new_report("a backtest's fold") | {"rows": events.size},
        bare=False,
        split_by="time",
    )


def between(log: Interactions, start: float, end: float) -> Interactions:
    times: Any = log.events.times
    return log.select_events((start <= times) & (times < end))


class Sample(NamedTuple):
    """One returning user in the last fold. `lists` and `reasons` go by the models' labels.

    `history` holds the items that they had, newest first. A reason is the largest row of a listed
    item's explanation: a history item, or a part such as "(trend)".
    """

    user: Any
    history: list[Any]
    taken: set[Any]
    lists: dict[str, list[Any]]
    reasons: dict[str, dict[Any, Any]]


class Fold:
    """Users and items are numbered as in the whole log, except in `train`.

    Attributes:
      truth: the pairs that lists should hold.
      users: those who have any.
      cold: which of them liked nothing before the cut.
    """

    def __init__(self, log: Interactions, period: Period, repeats: bool, number: int) -> None:
        self.number, self.cut, self.repeats = number, period.cut, repeats
        self.past, later = between(log, -math.inf, period.cut), between(log, *period)
        again = holds(self.past.seen, later.rows, later.matrix.indices)
        self._repeat_pairs, new = int(again.sum()), later.select(~again)
        self._item_groups = {"new": new, "repeat": later.select(again)} if repeats else {}
        self.truth = later if repeats else new
        self.users = np.flatnonzero(np.diff(self.truth.matrix.indptr))
        self.cold = np.diff(self.past.matrix.indptr)[self.users] == 0

    @cached_property
    def train(self) -> Interactions:
        """All that a model may see."""
        return on_its_own(self.past)

    @cached_property
    def _stocked(self) -> np.ndarray:
        return np.bincount(self.past.events.items, minlength=len(self.past.items)) > 0

    @cached_property
    def _popular(self) -> np.ndarray:
        """The tenth of the items before the cut that had the most users."""
        degrees = np.bincount(self.past.matrix.indices, minlength=len(self.past.items))
        count = math.ceil(_POPULAR_SHARE * self._stocked.sum())
        return np.argsort(-degrees, kind="stable")[:count]

    def counts(self) -> dict[str, Any]:
        """The fold's sizes, and how what people really took spreads over the catalogue."""
        taken = self.truth.matrix.indices
        unknown = taken[~self._stocked[taken]]
        return {
            "users": len(self.users),
            "cold_users": int(self.cold.sum()),
            "cold_items": len(np.unique(unknown)),
            "pairs": len(taken),
            "repeat_pairs": self._repeat_pairs,
            "cold_item_pairs": len(unknown),
            "train_events": self.past.events.size,
            **{f"taken_{name}": value for name, value in self.spread(taken).items()},
        }

    def spread(self, items: np.ndarray) -> dict[str, float]:
        """The share of the catalogue among these items, and the share of them that is popular."""
        items = items[items >= 0]
        return {
            "coverage": coverage(items[self._stocked[items]], int(self._stocked.sum())),
            "popular_share": np.isin(items, self._popular).sum() / max(len(items), 1),
        }

    def per_user(self, lists: np.ndarray, k: int) -> dict[str, np.ndarray]:
        """The metrics of one list for each of `users`. A group's are NaN for those outside it."""
        sizes = np.diff(self.truth.matrix.indptr)[self.users]
        values = of_hits(found_in_lists(lists, self.truth.matrix), sizes, k)
        groups = {"known": (~self.cold, values), "cold": (self.cold, values)}
        for name, part in self._item_groups.items():
            sizes = np.diff(part.matrix.indptr)[self.users]
            hits = holds(part.matrix, self.users[:, None], lists)
            groups[name] = (sizes > 0, of_hits(hits, sizes, k))
        apart = {
            f"{group}_{name}@{k}": np.where(inside, own[f"{name}@{k}"], np.nan)
            for group, (inside, own) in groups.items()
            for name in GROUPED_METRICS
        }
        return {"user_id": self.past.users.ids[self.users], **values, **apart}

    def samples(self, count: int, random: np.random.Generator) -> list[Sample]:
        """Some returning users, drawn without a look at any list."""
        known, ids, found = self.users[~self.cold], self.past.items.ids, []
        for user in random.choice(known, min(count, len(known)), replace=False):
            history = dict.fromkeys(ids[self.past.events.of_users(user[None]).items[::-1]].tolist())
            taken = set(ids[self.truth.matrix[[user]].indices].tolist())
            found.append(Sample(self.past.users.ids.item(user), list(history), taken, {}, {}))
        return found
