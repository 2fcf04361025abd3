"""Models that filter a user's history, and so need no training."""

import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from cfjax import filters
from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.filters import Filter
from cfjax.graph import degree_power, normalise
from cfjax.graph.operators import Gram, by_panels
from cfjax.graph.spectral import truncated_svd
from cfjax.models.sizes import breadth, filled, rarity, rounded
from cfjax.recurrence import clenshaw
from cfjax.scoring.history_filter import HistoryFilter, LowRank, Polynomial
from cfjax.scoring.model import Context, Model

_LARGE = 200_000  # edges; on a smaller graph the full polynomial is quick enough
_CLOSE = 1.5e-2  # under the tolerance of the last singular vectors themselves


class Recipe(NamedTuple):
    """s = r D^-β h(P) D^β + α · r D^-γ V Vᵀ D^γ g(P), with D the item degrees."""

    polynomial: Filter  # h
    beta: float = 0.0
    gamma: float = 0.5
    after_low_rank: Filter | None = None  # g


class HistoryModel(Model):
    """Subclass this and return a `Recipe` from `recipe`."""

    rank: int | None = setting(
        None, "Singular vectors in the low-rank term; by default fewer on a small log.", at_least=0
    )
    alpha: float | None = setting(None, "α, the weight of the low-rank term.")

    _PAPER: ClassVar[dict[str, Any]] = {"rank": 256, "alpha": 0.3}
    _SMALL: ClassVar[dict[str, float]] = {"alpha": 0.08}  # what a small log wants instead
    _RARE: ClassVar[dict[str, float]] = {"alpha": 10.0}  # and one whose items have one user each
    _RANK_SHARE: ClassVar[float] = 0.09  # of the log's breadth

    def resolved(self, matrix: sp.csr_array) -> Self:
        """The defaults move from `_SMALL` to `_PAPER` as the log's breadth nears Gowalla's."""
        broad, rare = max(breadth(matrix), 1), rarity(matrix)
        along = min(max(math.log(broad / 1500, 4), 0), 1)
        usual = self._PAPER | {k: v + along * (self._PAPER[k] - v) for k, v in self._SMALL.items()}
        usual |= {k: usual[k] ** (1 - rare) * v**rare for k, v in self._RARE.items()}
        rank = min(8 * math.ceil(self._RANK_SHARE * broad / 8), self._PAPER["rank"])
        return filled(self, **{k: rounded(v) for k, v in usual.items()} | {"rank": rank})

    def recipe(self) -> Recipe:
        raise NotImplementedError

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "rank": [8, 16, 32, 64, 128, 256, 512],
            "alpha": [0.0, 0.05, 0.1, 0.2, 0.3, 0.6, 1.5, 10.0],
        }

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        rank = min(self.rank or 0, *matrix.shape) if self.alpha else 0
        return super().memory(matrix) + 4 * rank * (2 * sum(matrix.shape) + 3 * matrix.shape[1])

    def fit(self, data: Interactions, context: Context) -> HistoryFilter:
        matrix, seed, progress = data.matrix, context.seed, context.progress
        model = self.resolved(matrix)
        recipe, degrees = model.recipe(), matrix.sum(0, dtype=np.float64)
        normalised = normalise(matrix, 0.5, 0.5, np.float32)

        def scales(exponent: float) -> list[np.ndarray]:
            return [degree_power(degrees, sign * exponent).astype(np.float32) for sign in (-1, 1)]

        h, low_rank = recipe.polynomial, None
        if model.rank and model.alpha:
            values, vectors = truncated_svd(normalised, model.rank, seed=seed, progress=progress)
            gains = np.full(len(values), model.alpha)
            if matrix.nnz > _LARGE and recipe.beta == recipe.gamma and not recipe.after_low_rank:
                whole, h = h, _below(h, values[-1] ** 2)
                gains += whole.response(values**2) - h.response(values**2)
            before, after = scales(recipe.gamma)
            decoder = after[:, None] * vectors * gains.astype(np.float32)
            if recipe.after_low_rank:
                decoder = _filtered(recipe.after_low_rank, normalised, decoder)
            low_rank = LowRank(before[:, None] * vectors, decoder)
        polynomial = Polynomial.of(normalised, h.over_x(), h.response(0.0), *scales(recipe.beta))
        return HistoryFilter(polynomial, low_rank)


def _below(h: Filter, cutoff: float) -> Filter:
    """The lowest order that matches h below the cutoff. V's gains make up the difference above it.

    Outside V's span, P has no larger eigenvalue. Each order less saves two products a block.
    """
    top = min(1.1 * cutoff, 1.0)  # V is least exact near the cutoff
    points = np.linspace(0, top, 256)
    wanted = h.response(points)
    for order in range(1, h.basis.order):
        lower = filters.fit(h.response, order, (0, top))
        if abs(lower.response(points) - wanted).max() <= _CLOSE * abs(wanted).max():
            return lower
    return h


def _filtered(g: Filter, normalised: sp.csr_array, table: np.ndarray) -> np.ndarray:
    """g(P) times a table of items."""
    numbers, gram = (
        (g.basis.scale, g.basis.shift, g.basis.damping, g.weights),
        Gram.of(normalised.T),
    )
    return np.asarray(by_panels(lambda x: clenshaw(*numbers, gram, x), table), np.float32)
