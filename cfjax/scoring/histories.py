"""A block of people's histories, as a scorer sees them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax._base.cached import cached
from cfjax.data.events import owners_of
from cfjax.graph.rows import Rows, runs

if TYPE_CHECKING:
    from cfjax.data import Events, Interactions


class Histories:
    """Each person's events, oldest first, and views of them that are made on first use.

    Attributes:
      events: `starts`, and each event's item, time, weight, value and kind, as in `Interactions`.
      catalogue: the number of items.
      weighted: whether a pair weighs the sum of its events' weights, and not 1.
    """

    def __init__(self, events: Events, catalogue: int, weighted: bool = False) -> None:
        self.events, self.catalogue, self.weighted = events, catalogue, weighted
        self.size = len(events.starts) - 1

    @classmethod
    def of(cls, data: Interactions, rows: Any = None) -> Histories:
        """Some users' histories, or everyone's. Row -1 is an empty history."""
        whole = cls(data.events, len(data.items), data.weighted)
        return whole if rows is None else whole.take(np.asarray(rows))

    def take(self, rows: np.ndarray) -> Histories:
        return self.runs(*runs(self.events.starts, rows))

    def select(self, mask: np.ndarray) -> Histories:
        """The same people with only some of their events."""
        kept = np.flatnonzero(mask)
        return self.runs(kept.searchsorted(self.events.starts).astype(np.int32), kept)

    def runs(self, starts: np.ndarray, entries: Any) -> Histories:
        """Histories that begin at `starts` within an index of these events."""
        columns: Any = [each if each is None else each[entries] for each in self.events[1:]]
        return Histories(type(self.events)(starts, *columns), self.catalogue, self.weighted)

    @cached
    def owners(self) -> np.ndarray:
        """The history that each event belongs to."""
        return owners_of(self.events.starts)

    @cached
    def places(self) -> np.ndarray:
        """For each event, how many of its owner's events come after it."""
        return self.events.starts[1:][self.owners] - np.arange(1, len(self.owners) + 1, dtype="i4")

    @cached
    def ages(self) -> np.ndarray:
        """The time from each event to its owner's last; 0 without times."""
        times = self.events.times
        if times is None:
            return np.zeros(len(self.owners), np.int64)
        return times[self.events.starts[1:][self.owners] - 1] - times

    @cached
    def seen(self) -> Rows:
        """Each person's items in order of index, with a repeat for each repeated event."""
        items = self.events.items
        items = np.sort(items) if self.size == 1 else np.sort(self._keys).astype(np.int32)
        return Rows(self.events.starts, items, np.ones(len(items), np.float32), self.catalogue)

    @cached
    def likes(self) -> Rows:
        """Each person's row of the matrix: distinct liked items in order, with their weights."""
        keys, weights = self._keys, self.events.weights
        if weights is not None:
            keys, weights = keys[weights > 0], weights[weights > 0]
        ordered = np.sort(keys)
        first = np.ones(len(keys), bool)
        np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
        pairs = ordered[first]
        values = np.ones(len(pairs), np.float32)
        if self.weighted:
            values = np.bincount(pairs.searchsorted(keys), weights, len(pairs)).astype(np.float32)
        starts = pairs.searchsorted(np.arange(self.size + 1) << 32).astype(np.int32)
        return Rows(starts, pairs.astype(np.int32), values, self.catalogue)

    @property
    def cold(self) -> np.ndarray:
        """Whether each person likes nothing."""
        starts = self.events.starts if self.events.weights is None else self.likes.starts
        return starts[1:] == starts[:-1]

    @property
    def _keys(self) -> np.ndarray:
        return (self.owners.astype(np.int64) << 32) | self.events.items
