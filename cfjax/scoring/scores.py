"""A block's scores, in the forms that can be ranked without ever being stored whole."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from cfjax._backend.native import best as kernels
from cfjax._backend.native import candidates
from cfjax.graph.rows import Rows
from cfjax.scoring import arrays


class Lists(NamedTuple):
    """Item indices and scores [people, k], best first. A short list ends in -1 and -inf."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, blocks: "list[Lists]", k: int = 1) -> "Lists":
        if not blocks:
            return cls(np.zeros((0, k), np.int32), np.zeros((0, k), np.float32))
        return cls(*(np.concatenate(part) for part in zip(*blocks, strict=True)))

    def put(self, rows: np.ndarray, other: "Lists") -> None:
        self.items[rows], self.scores[rows] = other


class Scores(Protocol):
    """The score of every item for each person of a block."""

    def best(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        """The top k of the items that the mask allows and a person's sorted row does not hide.

        Ties go to the lower item index.
        """

    def at(self, items: np.ndarray) -> np.ndarray:
        """Each person's scores for their own items [people, n]."""


def as_scores(scores: Any) -> Scores:
    """What a scorer gave, which may be a plain array [items, people]."""
    return scores if hasattr(scores, "best") else Dense(scores)


def best_among(
    items: np.ndarray, scores: np.ndarray, k: int, allowed: np.ndarray, hidden: Rows
) -> Lists:
    """`Scores.best` of each person's own distinct items [people, n], of which -1 is padding."""
    return Lists(*kernels.among(items, scores, k, allowed, *hidden.arrays[:2]))


class Dense(NamedTuple):
    """An array [items, people], NumPy's or JAX's."""

    table: Any

    def best(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        if self.table.shape != (len(allowed), hidden.shape[0]):
            expected = (len(allowed), hidden.shape[0])
            raise TypeError(f"Scores must be [items, people], {expected}, not {self.table.shape}.")
        if arrays.on_host(self.table):
            return Lists(*kernels.select(self.table, None, k, allowed, *hidden.arrays[:2]))
        from cfjax.scoring import on_device

        return Lists(*on_device.select(self.table, k, allowed, hidden))

    def at(self, items: np.ndarray) -> np.ndarray:
        return np.asarray(self.table, np.float32)[items, np.arange(len(items))[:, None]]


class Product(NamedTuple):
    """The inner products of item vectors [items, dim] with people's vectors [people, dim].

    An array [items, people] may be `added` to them.
    """

    items: Any
    people: Any
    added: Any = None

    @property
    def table(self) -> Any:
        table = arrays.matmul(self.items, self.people.T)
        return table if self.added is None else table + self.added

    def best(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        # For one person, the kernel's tile would be nearly all padding.
        if len(self.people) > 1 and arrays.on_host(self.items) and arrays.on_host(self.people):
            filters = (allowed, *hidden.arrays[:2])
            return Lists(*kernels.select(self.items, self.people, k, *filters, self.added))
        return Dense(self.table).best(k, allowed, hidden)

    def at(self, items: np.ndarray) -> np.ndarray:
        people = np.asarray(self.people, np.float32)[:, None]
        dots = candidates.dots(np.asarray(self.items, np.float32), people, items)[0]
        return dots if self.added is None else dots + Dense(self.added).at(items)


class SparseProduct(NamedTuple):
    """signal @ graph, for a signal [people, nodes] and a graph [nodes, items]."""

    signal: Rows
    graph: Rows

    def reached(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        """As `best`, of positive scores only. It never passes over the catalogue."""
        factors = (self.signal.arrays, self.graph.arrays)
        return Lists(*kernels.strongest(*factors, k, allowed, *hidden.arrays[:2]))

    def best(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        lists = self.reached(k, allowed, hidden)
        short = np.flatnonzero(lists.items[:, -1] < 0)
        for start in range(0, len(short), 32):
            rows = short[start : start + 32]
            whole = Dense(arrays.spread(self.signal.take(rows), self.graph))
            lists.put(rows, whole.best(k, allowed, hidden.take(rows)))
        return lists

    def at(self, items: np.ndarray) -> np.ndarray:
        starts, nodes, weights = self.signal.arrays
        return candidates.graph_sums(starts, nodes, weights[:, None], self.graph, items)[0]


class Shared(NamedTuple):
    """One score an item, for everyone. `order` is `Shared.order_of(values)`."""

    values: np.ndarray
    order: np.ndarray

    @staticmethod
    def order_of(values: np.ndarray) -> np.ndarray:
        return np.argsort(-values, kind="stable").astype(np.int32)

    def best(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        items = kernels.leading(self.order, k, allowed, *hidden.arrays[:2])
        return Lists(items, np.where(items >= 0, self.values[items], np.float32(-np.inf)))

    def at(self, items: np.ndarray) -> np.ndarray:
        return self.values[items]
