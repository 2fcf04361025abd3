"""Item-based nearest neighbours (Deshpande and Karypis, 2004)."""

from typing import Any

import numpy as np

from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.degrees import degree_power
from cfjax.graph.neighbours import strongest, thinned
from cfjax.scoring.item_graph import ItemGraph
from cfjax.scoring.model import Context, Model


class ItemKNN(Model):
    """s = r W, where each candidate's column of W holds its largest cosines to other items."""

    neighbours: int = setting(100, "k, the similar items kept for each candidate.", at_least=1)
    shrinkage: float = setting(
        0.0, "Users added to each item's own, so that one shared user means little.", at_least=0
    )
    normalise: float = setting(
        1.0, "Each column is divided by its sum to this power.", at_least=0, at_most=1
    )

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "normalise": [0.0, 0.25, 0.5, 0.75, 1.0],
            "neighbours": [10, 30, 100, 300, 1000],
            "shrinkage": [0.0, 3.0, 10.0, 30.0, 100.0, 1000.0],
        }

    def fit(self, data: Interactions, context: Context) -> ItemGraph:
        matrix = thinned(data.matrix)
        squares = matrix.data.astype(np.float64) ** 2
        lengths = np.bincount(matrix.indices, squares, matrix.shape[1])
        scale = degree_power(lengths + self.shrinkage * squares.mean(), -0.5)
        cosines = strongest(matrix.T, matrix, self.neighbours, scale).scaled(scale)
        totals = np.bincount(cosines.owners, cosines.values, len(scale))
        return ItemGraph.of(
            cosines.scaled(degree_power(totals, -self.normalise)).transposed(), data
        )
