"""What everyone has liked lately."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from cfjax._backend.native import best, candidates
from cfjax._base.cached import cached
from cfjax._base.tree import array, static
from cfjax.graph.rows import Rows
from cfjax.models.auto.people import People
from cfjax.models.auto.term import Columns, Past, Term, share_after
from cfjax.scoring.scores import Shared

if TYPE_CHECKING:
    from cfjax.data import Events, Interactions

HALF_LIVES = np.array([0.002, 0.008, 0.03, 0.1, 0.3])  # in shares of the log's events
_NAMES = (*(f"half-life {each:g}" for each in HALF_LIVES), "newness")
_RETURNING = (0.008, 0.03, 0.15)  # half-lives of the likes of people who have come back
_NOW = (*_NAMES, *(f"returning users, half-life {each:g}" for each in _RETURNING))
_NEW, _TICKS = 0.1, 512


class TrendNow(Columns):
    """Each item's faded likes at the log's end, and how lately it got its first.

    `events` is the size of the log, which sets the pace, and `span` its length in time.
    """

    table: np.ndarray = array(len(_NOW), "items")
    events: int = static()
    span: float = static()

    about = "item"

    def is_sound(self) -> bool:
        return self.names == _NOW and self.events > 0

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return self.table.take(items, 1)

    def starting_weights(self) -> np.ndarray:
        return np.array([0, 0.1, 0.2, 0.1] + [0] * (len(_NOW) - 4))

    @cached
    def _order(self) -> np.ndarray:
        counts = self.table[2] + 4 * self.table[1]
        return Shared.order_of(counts)[: np.count_nonzero(counts)]

    def propose(self, people: People, count: int) -> np.ndarray:
        return best.leading(self._order, count, people.view.ones, *people.histories.seen.arrays[:2])

    def counted(self, likes: Events, lateness: np.ndarray, first_times: np.ndarray) -> Self:
        """With more likes, given their lateness and the time of each user's first event."""
        fades = 0.5 ** (likes.size / self.events / np.array([*HALF_LIVES, _NEW, *_RETURNING]))
        table, items = self.table * fades.astype(np.float32)[:, None], self.table.shape[1]
        *plain, newness = table[: len(_NAMES)]
        oldest = np.zeros(items, np.float32)
        np.maximum.at(oldest, likes.items, lateness + np.float32(1e-9))
        born = (newness == 0) & (oldest > 0)
        newness[born] = np.exp2(oldest[born] / -_NEW)
        returning = likes.times - first_times.repeat(np.diff(likes.starts)) > 0.01 * self.span
        rows = zip(
            [*plain, *table[len(_NAMES) :]], [*HALF_LIVES.tolist(), *_RETURNING], strict=True
        )
        for row, (counts, half_life) in enumerate(rows):
            faded = np.exp2(lateness / -half_life) * (returning if row >= len(plain) else 1)
            counts += np.bincount(likes.items, faded, items)
        return self.replace(table=table)

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        likes, events = added.events.select(added.events.likes), after.events
        if likes.times is None or events.times is None or not likes.size:
            return self
        lateness = share_after(events.times, likes.times) * np.float32(events.size / self.events)
        return self.counted(likes, lateness, events.times.take(events.starts[:-1], mode="clip"))


class TrendThen(Columns):
    """The same at each person's own last event, from items' likes in each tick of the log.

    A tick holds an equal share of the events, and `ends` has the last time of each.
    """

    counts: Rows = array("items", "ticks")
    ends: np.ndarray = array("ticks")
    births: np.ndarray = array("items")

    about = "item"

    def is_sound(self) -> bool:
        return self.names == _NAMES and len(self.ends) > 0

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        ticks = len(self.ends)
        now = np.minimum(self.ends.searchsorted(people.now), ticks - 1).astype(np.int32)
        counts = candidates.faded_counts(self.counts, now, self._fades, items)
        newness = 0.5 ** (np.maximum(now[:, None] - self.births[items], 0) / ticks / _NEW)
        counts[len(HALF_LIVES)] = newness * (counts[len(HALF_LIVES) - 1] > 0)
        return counts[: len(_NAMES)]

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        likes = added.events.select(added.events.likes)
        if likes.times is None or not likes.size:
            return self
        ends = np.append(self.ends[:-1], likes.times.max(initial=self.ends[-1]))
        return self.of(likes, ends, self.counts)

    @classmethod
    def of(cls, likes: Events, ends: np.ndarray, earlier: Rows) -> Self:
        import scipy.sparse as sp

        assert likes.times is not None
        entries = (np.ones(likes.size, "f"), (likes.items, ends.searchsorted(likes.times)))
        counts = Rows.of(sp.csr_array(entries, earlier.shape) + earlier.to_scipy())
        return cls(_NAMES, counts, ends, counts.columns.take(counts.starts[:-1], mode="clip"))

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
            ends = np.quantile(likes.times, np.arange(1, _TICKS + 1) / _TICKS, method="higher")
            return TrendThen.of(likes, ends, Rows.empty(items, _TICKS))
        empty = TrendNow(_NOW, np.zeros((len(_NOW), items), "f"), past.whole.events, past.view.span)
        return empty.counted(likes, past.lateness, likes.times.take(likes.starts[:-1], mode="clip"))
