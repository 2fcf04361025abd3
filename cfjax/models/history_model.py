"""Models that filter a user's history, and so need no training."""

from typing import NamedTuple

import jax
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax import filters
from cfjax.filters import Filter
from cfjax.graph import SparseMatrix, degree_power, normalise
from cfjax.graph.spectral import Gram, truncated_svd
from cfjax.models.base import DirectModel
from cfjax.scorers import HistoryFilter, LowRank, Polynomial
from cfjax.settings import setting

_CLOSE = 2e-4  # far below the error of the singular vectors themselves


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
        normalised = SparseMatrix.from_scipy(normalise(matrix, 0.5, 0.5))

        def scales(exponent: float) -> list[np.ndarray]:
            return [degree_power(degrees, sign * exponent).astype(np.float32) for sign in (-1, 1)]

        h, low_rank = jax.tree.map(np.float64, recipe.polynomial), None
        if self.rank and self.alpha:
            values, vectors = truncated_svd(normalised, self.rank, seed=seed, progress=progress)
            rest = None
            if recipe.beta == recipe.gamma:
                h, rest = _deflated(h, values[-1] ** 2)
            low_rank = _low_rank(
                Gram(normalised),
                vectors,
                *scales(recipe.gamma),
                self.alpha,
                recipe.after_low_rank,
                rest,
            )
        polynomial = Polynomial.of(normalised, h.over_x(), h.response(0.0), *scales(recipe.beta))
        return HistoryFilter(polynomial, low_rank)


def _deflated(h: Filter, cutoff: float) -> tuple[Filter, Filter | None]:
    """A lower order that matches h below the cutoff, and the rest of h, which V can carry.

    Outside V's span, P has no eigenvalue above the cutoff. Each order saves two products a block.
    """
    top = min(1.1 * cutoff, 1.0)  # V is least exact near the cutoff
    points = np.linspace(0, top, 256)
    wanted = h.response(points)
    fits = (filters.fit(h.response, order, (0, top)) for order in range(1, h.basis.order))
    close = (
        q for q in fits if abs(q.response(points) - wanted).max() <= _CLOSE * abs(wanted).max()
    )
    lower = next(close, None)
    if lower is None:
        return h, None
    return lower, filters.fit(lambda x: h.response(x) - lower.response(x), h.basis.order, (0, 1))


@jax.jit
def _low_rank(
    gram: Gram,
    vectors: Array,
    before: Array,
    after: Array,
    alpha: float,
    then: Filter | None,
    rest: Filter | None,
) -> LowRank:
    decoder = alpha * after[:, None] * vectors
    decoder = decoder if then is None else then(gram, decoder)
    decoder = decoder if rest is None else decoder + after[:, None] * rest(gram, vectors)
    return LowRank(before[:, None] * vectors, decoder)
