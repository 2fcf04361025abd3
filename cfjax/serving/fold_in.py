"""Scores a history under a trained model, whose table has no row for its owner."""

import jax
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax.graph import degree_power, normalise
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorers import Embeddings, HistoryFilter, LowRank

_MOST_USERS = 100_000  # plenty to fit a dim × dim map


class FoldIn(struct.PyTreeNode):
    """z ≈ d^-½ Σ_j d_j^-½ z_j M over the history's items j: one more layer, then a linear map.

    M is the least-squares map from that layer to the trained users' own vectors. The score is
    linear in the history, so it splits into one contribution for each item.
    """

    filter: HistoryFilter

    @classmethod
    def of(cls, tables: Embeddings, matrix: sp.csr_array) -> "FoldIn":
        users, items = np.asarray(tables.users), np.asarray(tables.items)
        sample = slice(None, None, -(-len(users) // _MOST_USERS))
        scale = degree_power(matrix.sum(0), -0.5).astype(np.float32)
        layer = normalise(matrix[sample], 0.5, 0) @ (scale[:, None] * items)
        overlap = layer.T @ layer
        overlap += np.eye(len(overlap)) * (1e-6 * np.trace(overlap) / len(overlap) + 1e-30)
        mapping = np.linalg.solve(overlap, layer.T @ users[sample]).astype(np.float32)
        encoder = jax.device_put(scale[:, None] * (items @ mapping))
        return cls(HistoryFilter(None, LowRank(encoder, tables.items)))

    @property
    def height(self) -> int:
        return self.filter.height

    @staticmethod
    def scaled(histories: Histories) -> Histories:
        """Each history over the root of its total weight."""
        owners = histories.owners
        scale = degree_power(np.bincount(owners, histories.weights, histories.size), -0.5)
        return histories._replace(weights=(histories.weights * scale[owners]).astype(np.float32))

    def scores(self, users: np.ndarray, histories: Histories) -> Array:
        return self.filter.scores(users, self.scaled(histories))
