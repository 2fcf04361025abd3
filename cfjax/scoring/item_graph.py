"""Scores from a sparse graph of items."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cfjax._base.tree import array
from cfjax.graph.rows import Rows
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import Contributions, Scorer
from cfjax.scoring.scores import SparseProduct

if TYPE_CHECKING:
    from cfjax.data import Interactions


class ItemGraph(Scorer):
    """s = r W for a history r. A list costs history × neighbours, whatever the catalogue."""

    weights: Rows = array("items", "items")

    def scores(self, users: np.ndarray, histories: Histories) -> SparseProduct:
        return SparseProduct(histories.likes, self.weights)

    def cells(self, users: int, items: int) -> int:
        return 1

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        likes = history.likes
        apart = likes.replace(starts=np.arange(len(likes.columns) + 1, dtype=np.int32))
        values = SparseProduct(apart, self.weights).at(np.full((len(likes.columns), 1), item))
        return Contributions(likes.columns, values[:, 0], {})
