"""RP3β (Paudel et al., 2016)."""

from typing import Any, Self

import scipy.sparse as sp

from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.degrees import degree_power, normalise
from cfjax.graph.neighbours import strongest, thinned
from cfjax.models.sizes import filled, popularity_power, rounded
from cfjax.scoring.item_graph import ItemGraph
from cfjax.scoring.model import Context, Model

_MOST_WEIGHTS = 1 << 25


class RP3beta(Model):
    """A random walk of three steps from the user, with popular ends held back.

    W_ij = d_i^-α d_j^-β Σ_u (R_ui R_uj / d_u)^α keeps k entries a row, and s = r W.
    """

    alpha: float = setting(0.7, "α, the power of each step's probability.", at_least=0, at_most=3)
    beta: float | None = setting(
        None,
        "β holds popular items back; by default more so in a denser log.",
        at_least=-3,
        at_most=3,
    )
    neighbours: int | None = setting(
        None, "k, the entries kept in each row; by default 1% of the items.", at_least=1
    )
    normalise: bool = setting(True, "Whether each row is scaled to sum to 1.")

    def resolved(self, matrix: sp.csr_array) -> Self:
        items = matrix.shape[1]
        k = max(30, min(items // 100, 400, _MOST_WEIGHTS // items))
        return filled(self, beta=rounded(popularity_power(matrix)), neighbours=k)

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        return super().memory(matrix) + 24 * matrix.shape[1] * min(
            self.neighbours or 0, matrix.shape[1]
        )

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "beta": [-1.0, -0.3, 0.0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75],
            "alpha": [0.2, 0.4, 0.6, 0.8, 1.0],
            "neighbours": [20, 50, 100, 200, 500],
            "normalise": [False, True],
        }

    def fit(self, data: Interactions, context: Context) -> ItemGraph:
        model: Any = self.resolved(data.matrix)
        matrix = thinned(data.matrix)
        steps = [normalise(each, 1, 0, "f") for each in (matrix.T.tocsr(), matrix)]
        for step in steps:
            step.data **= self.alpha
        walks = strongest(
            steps[0], steps[1], model.neighbours, degree_power(matrix.sum(0), -model.beta)
        )
        if self.normalise:
            walks = walks.scaled(degree_power(walks.to_scipy().sum(1), -1))
        return ItemGraph.of(walks, data)
