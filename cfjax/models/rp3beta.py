"""RP3β (Paudel et al., 2016)."""

from typing import Any

from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.degrees import degree_power, normalise
from cfjax.graph.neighbours import strongest, thinned
from cfjax.scoring.item_graph import ItemGraph
from cfjax.scoring.model import Context, Model


class RP3beta(Model):
    """A random walk of three steps from the user, with popular ends held back.

    W_ij = d_i^-α d_j^-β Σ_u (R_ui R_uj / d_u)^α keeps k entries a row, and s = r W.
    """

    alpha: float = setting(0.6, "α, the power of each step's probability.", at_least=0, at_most=3)
    beta: float = setting(0.3, "β; a larger one holds popular items back more.")
    neighbours: int = setting(200, "k, the entries kept in each row.", at_least=1)
    normalise: bool = setting(True, "Whether each row is scaled to sum to 1.")

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "beta": [0.0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75],
            "alpha": [0.2, 0.4, 0.6, 0.8, 1.0],
            "neighbours": [20, 50, 100, 200, 500],
            "normalise": [False, True],
        }

    def fit(self, data: Interactions, context: Context) -> ItemGraph:
        matrix = thinned(data.matrix)
        steps = [normalise(each, 1, 0, "f") for each in (matrix.T.tocsr(), matrix)]
        for step in steps:
            step.data **= self.alpha
        walks = strongest(*steps, self.neighbours, degree_power(matrix.sum(0), -self.beta))
        if self.normalise:
            walks = walks.scaled(degree_power(walks.to_scipy().sum(1), -1))
        return ItemGraph.of(walks, data)
