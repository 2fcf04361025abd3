"""Models that filter a user's history, and so need no training."""

from typing import NamedTuple

import jax
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax.filters import Filter
from cfjax.graph import SparseMatrix, degree_power, normalise
from cfjax.graph.spectral import Gram, truncated_svd
from cfjax.models.base import DirectModel
from cfjax.scorers import HistoryFilter, LowRank, Polynomial
from cfjax.settings import setting


class Recipe(NamedTuple):
    """s = r D^-β h(P) D^β + α · r D^-γ V Vᵀ D^γ g(P), with D the item degrees."""

    polynomial: Filter  # h
    beta: float = 0.0
    gamma: float = 0.5
    after_low_rank: Filter | None = None  # g


class HistoryModel(DirectModel):
    """Subclass this and return a `Recipe` from `recipe`."""

    rank: int = setting(256, "Singular vectors in the low-rank term.", at_least=0)
    alpha: float = setting(0.3, "α, the weight of the low-rank term.")

    def recipe(self) -> Recipe:
        raise NotImplementedError

    def memory(self, matrix: sp.csr_array) -> int:
        rank = min(self.rank, *matrix.shape) if self.alpha else 0
        return super().memory(matrix) + 4 * rank * (2 * sum(matrix.shape) + 3 * matrix.shape[1])

    def scorer(self, matrix: sp.csr_array, seed: int = 0, progress: bool = False) -> HistoryFilter:
        recipe, degrees = self.recipe(), matrix.sum(0, dtype=np.float64)
        gram = Gram(SparseMatrix.from_scipy(normalise(matrix, 0.5, 0.5)))

        def scales(exponent: float) -> list[np.ndarray]:
            return [
                degree_power(degrees, power).astype(np.float32) for power in (-exponent, exponent)
            ]

        polynomial = jax.device_put(Polynomial(gram, recipe.polynomial, *scales(recipe.beta)))
        if not (self.rank and self.alpha):
            return HistoryFilter(polynomial, None)
        vectors = truncated_svd(gram.matrix, self.rank, seed=seed, progress=progress).vectors
        before, after = scales(recipe.gamma)
        low_rank = _low_rank(gram, vectors, before, self.alpha * after, recipe.after_low_rank)
        return HistoryFilter(polynomial, low_rank)


@jax.jit
def _low_rank(
    gram: Gram, vectors: Array, before: Array, after: Array, then: Filter | None
) -> LowRank:
    decoder = after[:, None] * vectors
    return LowRank(before[:, None] * vectors, decoder if then is None else then(gram, decoder))
