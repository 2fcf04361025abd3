"""Scores from a sparse graph of items."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from cfjax._base.cached import cached
from cfjax._base.tree import array
from cfjax.graph.rows import Rows
from cfjax.scoring import arrays
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import Contributions, Scorer
from cfjax.scoring.scores import Dense, Lists, Shared, SparseProduct, best_among

if TYPE_CHECKING:
    from cfjax.data import Interactions

_FAINT = 1e-30  # below any sum of weights


class Filled(NamedTuple):
    """A sparse product, and where it is 0 the shared scores, which lie below its positive ones."""

    product: SparseProduct
    rest: Shared

    def best(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        lists = self.product.reached(k, allowed, hidden)
        if (lists.items[:, -1] >= 0).all():
            return lists
        rest = self.rest.best(k, allowed, hidden)
        rest.items[self.product.at(rest.items) != 0] = -1
        items, scores = map(np.hstack, zip(lists, rest, strict=True))
        lists = best_among(items, scores, k, allowed, hidden)
        short = np.flatnonzero(lists.items[:, -1] < 0)  # negative scores may have been passed over
        for start in range(0, len(short), 32):
            rows = short[start : start + 32]
            table = arrays.spread(self.product.signal.take(rows), self.product.graph)
            np.copyto(table, self.rest.values[:, None], where=table == 0)
            lists.put(rows, Dense(table).best(k, allowed, hidden.take(rows)))
        return lists

    def at(self, items: np.ndarray) -> np.ndarray:
        values = self.product.at(items)
        return np.where(values == 0, self.rest.at(items), values)


class ItemGraph(Scorer):
    """s = r W for a history r. A list costs history × neighbours, whatever the catalogue.

    Items that the history does not reach follow in the order of `degrees`, if there are any.
    """

    weights: Rows = array("items", "items")
    degrees: np.ndarray | None = array("items", default=None)

    @classmethod
    def of(cls, weights: Rows, data: Interactions) -> Self:
        return cls(weights, np.bincount(data.matrix.indices, minlength=len(data.items)))

    @cached
    def _rest(self) -> Shared:
        degrees = np.zeros(self.weights.width) if self.degrees is None else self.degrees
        return Shared((_FAINT * degrees).astype(np.float32), Shared.order_of(degrees))

    def scores(self, users: np.ndarray, histories: Histories) -> Filled:
        return Filled(SparseProduct(histories.likes, self.weights), self._rest)

    def cells(self, users: int, items: int) -> int:
        return 1

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        likes = history.likes
        apart = likes.replace(starts=np.arange(len(likes.columns) + 1, dtype=np.int32))
        values = SparseProduct(apart, self.weights).at(np.full((len(likes.columns), 1), item))
        return Contributions(likes.columns, values[:, 0], {})
