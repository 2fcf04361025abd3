"""Scores from a table of items, with each person's vector solved from their history."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cfjax._backend.native import least_squares
from cfjax._base.tree import array, static
from cfjax.graph.rows import Rows
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import Contributions, Scorer
from cfjax.scoring.scores import Product

if TYPE_CHECKING:
    from cfjax.data import Interactions


class LeastSquares(Scorer):
    """s_i = p · q_i, where (Σ_j r_j q_j q_jᵀ + diag(spread) + λ (d + offset)^ν I) p = Σ_j r_j q_j.

    The q are `items`, r is a history with the sum d, λ is `penalty` and ν is `exponent`.
    """

    items: np.ndarray = array("items", "dim")
    spread: np.ndarray = array("dim")
    penalty: float = static()
    offset: float = static()
    exponent: float = static()

    def people(self, likes: Rows, start: np.ndarray | None = None, steps: int = 2000) -> np.ndarray:
        """Each history's p; or `start`, improved in place by a few steps."""
        shape = (likes.shape[0], self.items.shape[1])
        vectors = np.zeros(shape, np.float32) if start is None else start
        arrays = (self.items, self.spread, self._penalties(likes))
        least_squares.solve(vectors, likes.arrays, *arrays, steps)
        return vectors

    def _penalties(self, likes: Rows) -> np.ndarray:
        totals = np.bincount(likes.owners, likes.values, likes.shape[0])
        return (self.penalty * (totals + self.offset) ** self.exponent).astype(np.float32)

    def is_sound(self) -> bool:
        return self.items.dtype == self.spread.dtype == np.float32

    def scores(self, users: np.ndarray, histories: Histories) -> Product:
        return Product(self.items, self.people(histories.likes))

    def cells(self, users: int, items: int) -> int:
        return items // 4 + 1

    def for_items(self, data: Interactions) -> Scorer:
        return Embeddings(self.items, self.items).for_items(data)

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        """With A the matrix above, item j adds r_j q_jᵀ A⁻¹ q_i."""
        likes = history.likes
        own = self.items[likes.columns].astype(np.float64)
        weighted = likes.values[:, None] * own
        matrix = weighted.T @ own + np.diag(self.spread + self._penalties(likes))
        return Contributions(
            likes.columns, weighted @ np.linalg.solve(matrix, self.items[item]), {}
        )

    def vectors(self, data: Interactions, approximate: bool) -> tuple[np.ndarray, np.ndarray]:
        return self.people(Histories.of(data).likes), self.items
