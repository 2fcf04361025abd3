"""What everyone has liked lately."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from cfjax._backend.native import best, candidates
from cfjax._base.cached import cached
from cfjax._base.tree import array, static
from cfjax.graph.rows import Rows
from cfjax.models.auto.people import People
from cfjax.models.auto.term import Columns, Past, Term
from cfjax.scoring.scores import Shared

if TYPE_CHECKING:
    from cfjax.data import Interactions

HALF_LIVES = np.array([0.002, 0.008, 0.03, 0.1, 0.3])  # in shares of the log's events
_NAMES = (*(f"half-life {each:g}" for each in HALF_LIVES), "newness")
_PROPOSING, _TICKS = 2, 512


class TrendNow(Columns):
    """Each item's faded likes at the log's end, and how lately it got its first.

    `events` is the size of the log, which sets the pace.
    """

    table: np.ndarray = array(len(_NAMES), "items")
    events: int = static()

    about = "item"

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return self.table.take(items, 1)

    def starting_weights(self) -> np.ndarray:
        return np.array([0, 0.1, 0.2, 0.1, 0, 0])

    @cached
    def _order(self) -> np.ndarray:
        counts = self.table[_PROPOSING] + 4 * self.table[_PROPOSING - 1]
        return Shared.order_of(counts)[: np.count_nonzero(counts)]

    def propose(self, people: People, count: int) -> np.ndarray:
        return best.leading(self._order, count, people.view.ones, *people.histories.seen.arrays[:2])

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        events, table = added.events, self.table.copy()
        items, later = events.items[events.likes], np.zeros(np.count_nonzero(events.likes))
        if events.times is not None and len(items):
            times, every = events.times[events.likes], after.events.size // 8192 + 1
            later = (
                _share_after(after.events.times[::every], times) * after.events.size / self.events
            )
        fades = 0.5 ** (len(items) / self.events / np.append(HALF_LIVES, 0.1))
        fresh = items[table[-2, items] == 0]
        table *= fades.astype(np.float32)[:, None]
        table[-1, fresh] = 1
        for counts, half_life in zip(table, HALF_LIVES, strict=False):
            np.add.at(counts, items, np.float32(0.5 ** (later / half_life)))
        return self.replace(table=table)


def _share_after(sample: np.ndarray, times: np.ndarray) -> np.ndarray:
    return 1 - np.sort(sample).searchsorted(times, "right") / len(sample)


class TrendThen(Columns):
    """The same at each person's own last event, from items' likes in each tick of the log.

    A tick holds an equal share of the events, and `ends` has the last time of each.
    """

    counts: Rows = array("items", "ticks")
    ends: np.ndarray = array("ticks")
    births: np.ndarray = array("items")

    about = "item"

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        ticks = len(self.ends)
        now = np.minimum(self.ends.searchsorted(people.now), ticks - 1).astype(np.int32)
        counts = candidates.faded_counts(self.counts, now, self._fades, items)
        newness = 0.5 ** (np.maximum(now[:, None] - self.births[items], 0) / ticks / 0.1)
        counts[len(HALF_LIVES)] = newness * (counts[len(HALF_LIVES) - 1] > 0)
        return counts[: len(_NAMES)]

    @cached
    def _fades(self) -> np.ndarray:
        fades = np.zeros((len(self.ends), candidates.SIGNALS), np.float32)
        ago = np.arange(len(self.ends))[:, None] / len(self.ends)
        fades[:, : len(HALF_LIVES)] = 0.5 ** np.minimum(ago / HALF_LIVES, 40)
        return fades


class Trend(Term):
    """The candidate's likes, faded at five paces, and its newness."""

    def fit(self, past: Past) -> Columns | None:
        if not past.whole.timed:
            return None
        likes, items = past.likes, past.data.shape[1]
        if past.view.end is None:
            import scipy.sparse as sp

            shares = np.arange(1, _TICKS + 1) / _TICKS
            ends = np.quantile(likes.times, shares, method="higher")
            ticks = ends.searchsorted(likes.times)
            counts = sp.csr_array((np.ones(likes.size, "f"), (likes.items, ticks)), (items, _TICKS))
            births = np.full(items, _TICKS, np.int32)
            np.minimum.at(births, likes.items, ticks.astype(np.int32))
            return TrendThen(_NAMES, Rows.of(counts), ends, births)
        table = np.zeros((len(_NAMES), items), np.float32)
        for counts, half_life in zip(table, HALF_LIVES.tolist(), strict=False):
            counts[:] = np.bincount(likes.items, np.exp2(past.lateness / -half_life), items)
        np.maximum.at(table[-1], likes.items, past.lateness)
        table[-1] = 0.5 ** (table[-1] / 0.1) * (table[-2] > 0)
        return TrendNow(_NAMES, table, past.whole.events)
