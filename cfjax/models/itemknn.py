"""Item-based nearest neighbours (Deshpande and Karypis, 2004)."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.degrees import degree_power
from cfjax.graph.neighbours import strongest, thinned
from cfjax.models.sizes import filled, popularity_power, rounded, typical_degrees
from cfjax.scoring.item_graph import ItemGraph
from cfjax.scoring.model import Context, Model


class ItemKNN(Model):
    """s = r W, where each candidate's column of W holds its largest cosines to other items.

    Each is raised to a power, and weighs (d_j / d_i)^a for the candidate j and the history's i.
    """

    neighbours: int = setting(200, "k, the similar items kept for each candidate.", at_least=1)
    shrinkage: float | None = setting(
        None, "Users added to each item's own; by default more where items have few.", at_least=0
    )
    asymmetry: float | None = setting(
        None,
        "a favours popular candidates; by default more so in a sparser log.",
        at_least=-1,
        at_most=2,
    )
    locality: float = setting(
        2.3, "q, the power of each cosine; a larger one favours the nearest.", above=0, at_most=5
    )
    normalise: float = setting(
        0.7, "Each column is divided by its sum to this power.", at_least=0, at_most=1
    )

    def resolved(self, matrix: sp.csr_array) -> Self:
        shrinkage, asymmetry = 150 / typical_degrees(matrix)[1], 0.68 - popularity_power(matrix)
        return filled(self, shrinkage=rounded(shrinkage), asymmetry=rounded(asymmetry))

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        return super().memory(matrix) + 32 * matrix.shape[1] * min(self.neighbours, matrix.shape[1])

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "asymmetry": [-0.1, 0.0, 0.1, 0.2, 0.35, 0.5, 1.0, 1.5],
            "locality": [1.0, 1.5, 2.0, 3.0, 4.0],
            "normalise": [0.0, 0.25, 0.5, 0.75, 1.0],
            "neighbours": [10, 30, 100, 300, 1000],
            "shrinkage": [0.0, 3.0, 10.0, 30.0, 100.0, 1000.0],
        }

    def fit(self, data: Interactions, context: Context) -> ItemGraph:
        model: Any = self.resolved(data.matrix)
        matrix = thinned(data.matrix)
        squares = matrix.data.astype(np.float64) ** 2
        lengths = np.bincount(matrix.indices, squares, matrix.shape[1])
        scale = degree_power(lengths + model.shrinkage * squares.mean(), -0.5)
        cosines = strongest(matrix.T, matrix, model.neighbours, scale).scaled(scale)
        cosines = cosines.replace(values=cosines.values**model.locality)
        totals = np.bincount(cosines.owners, cosines.values, len(scale))
        tilt = degree_power(lengths, model.asymmetry)
        by_candidate = tilt * degree_power(totals, -model.normalise)
        weights = cosines.scaled(by_candidate, degree_power(tilt, -1))
        return ItemGraph.of(weights.transposed(), data)
