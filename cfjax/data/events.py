"""A log's events as plain arrays, and the sorting that makes pairs of them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cfjax._base.errors import InputError

INDEX_LIMIT = 2**31
_BLOCK = 2**15  # Events sorted at a time, so that the work stays in the processor's cache.
COLUMN_TYPES = {
    "items": np.int32,
    "times": np.int64,
    "weights": np.float32,
    "values": np.float32,
    "kinds": np.int16,
}


class Events(NamedTuple):
    """Every event of a log, by user and oldest first. Equal times keep the order of their rows.

    Where order means nothing (see `Interactions.ordered`), a user's events go by item.

    Attributes:
      starts: user u's events are those from `starts[u]` up to `starts[u + 1]`.
      items: each event's item index.
      times: in the ticks of `Interactions.ticks_per_second`.
      weights: what each adds to its pair's edge. 0 is seen but no like; None is all 1.
      values: each rating or quantity, as it was read.
      kinds: indices into `Interactions.kinds`.
    """

    starts: np.ndarray
    items: np.ndarray
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    values: np.ndarray | None = None
    kinds: np.ndarray | None = None

    @classmethod
    def of(
        cls, users: np.ndarray, user_count: int, in_order: bool = False, **columns: Any
    ) -> Events:
        """Sorts rows that come in any order. `in_order` says that it stands in for times."""
        with np.errstate(over="ignore"):  # A value beyond float32 is kept as infinite.
            columns = {
                name: np.asarray(column, COLUMN_TYPES[name])
                for name, column in columns.items()
                if column is not None
            }
        starts = starts_of(np.bincount(users, minlength=user_count))
        order = stable_order(users)
        events = cls(starts, **{name: column[order] for name, column in columns.items()})
        return events if in_order and events.times is None else events.sorted_in_place()

    def sorted_in_place(self) -> Events:
        """Orders each user's events by time, or by item if there are no times."""
        key = self.items if self.times is None else self.times
        for part, owners in _blocks(self.starts):
            if ((key[part][1:] < key[part][:-1]) & (owners[1:] == owners[:-1])).any():
                order = stable_order(key[part])
                order = order[stable_order(owners[order])]
                for column in self.columns.values():
                    column[part] = column[part][order]
        return self

    @property
    def size(self) -> int:
        return len(self.items)

    @property
    def users(self) -> np.ndarray:
        """Each event's user index."""
        return owners_of(self.starts)

    @property
    def likes(self) -> np.ndarray:
        """Whether each event adds to an edge."""
        return np.ones(self.size, bool) if self.weights is None else self.weights > 0

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that have an entry for each event, by name."""
        named = zip(self._fields[1:], self[1:], strict=True)
        return {name: column for name, column in named if column is not None}

    def select(self, mask: np.ndarray) -> Events:
        kept = np.flatnonzero(mask)
        starts = kept.searchsorted(self.starts).astype(np.int32)
        return Events(starts, **{name: column[kept] for name, column in self.columns.items()})

    def of_users(self, users: np.ndarray) -> Events:
        """The events of these user indices, who become users 0, 1, ..."""
        firsts, ends = self.starts[users], self.starts[np.asarray(users) + 1]
        places = ranges(firsts, ends)
        columns = {name: column[places] for name, column in self.columns.items()}
        return Events(starts_of(ends - firsts), **columns)

    def moved(
        self, rows: np.ndarray, columns: np.ndarray, user_count: int, in_order: bool
    ) -> tuple[Events, np.ndarray]:
        """The events under new user and item indices, but for those at -1; and their old places."""
        owners, targets = rows[self.users], columns[self.items].astype(np.int32, copy=False)
        kept = np.flatnonzero((owners >= 0) & (targets >= 0))
        keys = targets if self.times is None and not in_order else self.times
        # Sorting the old places as if they were items gives the new order.
        times = None if keys is None else keys[kept]
        starts, places, *_ = Events.of(owners[kept], user_count, True, items=kept, times=times)
        moved = {name: part[places] for name, part in (self.columns | {"items": targets}).items()}
        return Events(starts, **moved), places


class Pairs(NamedTuple):
    """The distinct (user, item) pairs of some events, as in a CSR matrix.

    `firsts` is each pair's first event, and None where the events are the pairs themselves.
    """

    starts: np.ndarray
    items: np.ndarray
    firsts: np.ndarray | None
    sums: np.ndarray | None

    @classmethod
    def of(
        cls, events: Events, counted: np.ndarray | None = None, summed: np.ndarray | None = None
    ) -> Pairs:
        """The pairs of the events that are `counted`, each with its sum of `summed`."""
        if (counted is None or counted.all()) and _are_pairs(events):
            return cls(events.starts, events.items, None, summed)
        firsts, items = np.empty((2, events.size), np.int32)
        sums, count = None if summed is None else np.empty(events.size, np.float32), 0
        for order, heads in pair_groups(events, counted):
            found = slice(count, count := count + len(heads))
            firsts[found] = order[heads]
            items[found] = events.items[firsts[found]]
            if sums is not None and summed is not None:
                sums[found] = as_weights(np.add.reduceat(summed[order], heads, dtype=float))
        # `firsts` ascends from one user to the next, which is all that this search needs.
        starts = firsts[:count].searchsorted(events.starts).astype(np.int32)
        return cls(starts, items[:count], firsts[:count], None if sums is None else sums[:count])


def pair_groups(
    events: Events, counted: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Block by block: event numbers by user, item and age, and where each pair's begin."""
    for part, owners in _blocks(events.starts):
        keys = owners * np.int64(events.items[part].max() + 1) + events.items[part]
        order = stable_order(keys)
        if counted is not None:
            order = order[counted[part][order]]
        if len(order):
            yield order + part.start, np.flatnonzero(np.diff(keys[order], prepend=-1))


def over_pairs(events: Events, marks: np.ndarray) -> np.ndarray:
    """For each event, the largest of `marks` among the events of its pair."""
    spread = np.empty_like(marks)
    for order, heads in pair_groups(events):
        largest = np.maximum.reduceat(marks[order], heads)
        spread[order] = np.repeat(largest, np.diff(heads, append=len(order)))
    return spread


def stable_order(keys: np.ndarray) -> np.ndarray:
    """`np.argsort(keys, kind="stable")` for integers, several times as fast."""
    bits = len(keys).bit_length()
    if not len(keys) or (int(keys.max()) - int(least := keys.min())).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed = np.subtract(keys, least, dtype=np.int64)
    packed <<= bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= 2**bits - 1
    return packed


def starts_of(counts: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=starts[1:])
    return starts


def owners_of(starts: np.ndarray) -> np.ndarray:
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(starts[1:] - starts[:-1])


def ranges(firsts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The numbers from each first up to its end, one run after another."""
    counts = ends - firsts
    return np.arange(counts.sum()) + np.repeat(ends - np.cumsum(counts), counts)


def are_rows(starts: np.ndarray, indices: np.ndarray, shape: tuple[int, int]) -> bool:
    """Whether stored arrays are the rows of a matrix of this shape."""
    return bool(
        (starts.dtype, indices.dtype) == (np.int32, np.int32)
        and (starts.shape, indices.ndim) == ((shape[0] + 1,), 1)
        and (starts[0], starts[-1]) == (0, len(indices))
        and (starts[1:] >= starts[:-1]).all()
        and (not len(indices) or 0 <= indices.min() <= indices.max() < shape[1])
    )


def as_weights(weights: np.ndarray) -> np.ndarray:
    """As float32, in which each must be 0 or an ordinary positive number."""
    limits = np.finfo(np.float32)
    outside = (weights != 0) & ~((weights >= limits.tiny) & (weights <= limits.max))
    if outside.any():
        raise InputError(
            f"The weight {weights[outside][0]:g} is not a positive float32 number. Rescale the "
            "values."
        )
    return weights.astype(np.float32, copy=False)


def check_size(users: int, items: int, pairs: int) -> None:
    """Refuses a graph whose nodes, or whose edges in both directions, overflow 32-bit indices."""
    if int(users) + int(items) >= INDEX_LIMIT or 2 * int(pairs) >= INDEX_LIMIT:
        raise InputError(
            f"{users:,} users, {items:,} items and {pairs:,} events are too many for 32-bit "
            f"indices: users + items, and 2 x events, must each stay below {INDEX_LIMIT:,}. "
            "Use a part of the data."
        )


def _blocks(starts: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of whole users' events, each with its events' users counted from 0."""
    bounds = starts.searchsorted(np.arange(0, starts[-1], _BLOCK, dtype=starts.dtype)).tolist()
    for first, end in itertools.pairwise([*bounds, len(starts) - 1]):
        if starts[end] > starts[first]:
            yield slice(int(starts[first]), int(starts[end])), owners_of(starts[first : end + 1])


def _are_pairs(events: Events) -> bool:
    """Whether each user's items ascend, with no repeat."""
    return all(
        ((np.diff(events.items[part]) > 0) | (owners[1:] != owners[:-1])).all()
        for part, owners in _blocks(events.starts)
    )
