"""`at_most`: lists in which no value of an attribute comes too often."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cfjax._backend.native.caps import within_limits
from cfjax._base.errors import InputError
from cfjax.graph.rows import Rows
from cfjax.scoring.scores import Lists
from cfjax.serving import ids
from cfjax.serving.catalogue import Columns
from cfjax.serving.rules import by_attribute

FIRST_DEPTH = 4  # times k
_DEEPER = 8  # how many times as far to look, for a list that the caps leave short
_MOST_ENTRIES = 1 << 20


class Caps:
    """A list goes down the ranking, and passes over each item that has a value with no room."""

    def __init__(self, at_most: Any, columns: Columns) -> None:
        named = by_attribute(at_most, "at_most")
        limits = [_limits(columns, name, cap) for name, cap in named.items()]
        self.values: Rows = columns.side_by_side(tuple(named))
        self.limits = np.concatenate(limits)
        rooms = (own.sum() + columns[name].lacking for name, own in zip(named, limits, strict=True))
        self.longest = int(min(rooms))

    def applied(
        self, ranked: Lists, people: np.ndarray, k: int, rank: Callable[[np.ndarray, int], Lists]
    ) -> Lists:
        """The top k from some people's rankings. `rank(people, depth)` gives deeper ones."""
        lists = Lists(*within_limits(*ranked, k, *self.values.arrays[:2], self.limits))
        depth, catalogue = ranked.items.shape[1], self.values.shape[0]
        if depth < catalogue and self.longest:
            full = lists.items[:, min(k, self.longest) - 1] >= 0
            short = np.flatnonzero(~full & (ranked.items[:, -1] >= 0))
            depth = min(_DEEPER * depth, catalogue)
            for start in range(0, len(short), size := _MOST_ENTRIES // depth + 1):
                some = people[rows := short[start : start + size]]
                lists.put(rows, self.applied(rank(some, depth), some, k, rank))
        return lists


def _limits(columns: Columns, attribute: str, cap: Any) -> np.ndarray:
    """Each value's limit, from one for them all or from a mapping of some."""
    values, names = columns[attribute][:2]
    caps = list(cap.values()) if isinstance(cap, Mapping) else [cap]
    if not all(
        isinstance(c, int | np.integer) and not isinstance(c, bool) and c >= 0 for c in caps
    ):
        raise InputError(f"at_most needs a whole number from 0 for {attribute}, not {cap!r}.")
    caps = [min(each, values.shape[0]) for each in caps]
    if not isinstance(cap, Mapping):
        return np.full(len(names), caps[0], np.int64)
    limits = np.full(len(names) + 1, values.shape[0], np.int64)
    limits[ids.lookup(names, list(cap), f"{attribute} value", "skip", "ignored")] = caps
    return limits[:-1]
