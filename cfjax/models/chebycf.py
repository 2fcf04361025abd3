"""ChebyCF (Kim et al., 2025)."""

from typing import Any, ClassVar

import numpy as np

from cfjax import filters
from cfjax._base.settings import setting
from cfjax.models.history_model import HistoryModel, Recipe
from cfjax.models.sizes import filled


class ChebyCF(HistoryModel):
    """A Chebyshev series in I − 2P for a plateau-shaped response, plus an ideal low-pass filter."""

    order: int = setting(8, "K, the order of the series.", at_least=1)
    flatness: float | None = setting(
        None, "φ; a larger one flattens the middle of the response.", above=0
    )
    beta: float | None = setting(None, "β; a larger one favours popular items.")

    _PAPER: ClassVar[dict[str, Any]] = {"rank": 512, "alpha": 0.2, "flatness": 1.5, "beta": 0.4}
    _SMALL: ClassVar[dict[str, float]] = {"alpha": 0.1, "flatness": 5.0, "beta": 0.12}
    _RARE: ClassVar[dict[str, float]] = {"alpha": 1.5, "beta": 1.5}
    _RANK_SHARE = 0.12

    def search_space(self) -> dict[str, list[Any]]:
        betas, flatness = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 1.0, 1.5], [1.0, 1.5, 3.0, 10.0]
        return super().search_space() | {"beta": betas, "flatness": flatness}

    def coefficients(self) -> np.ndarray:
        """The released code's c_k: it samples at Chebyshev's extrema but sums over his roots."""
        order, flatness = self.order, filled(self, **self._PAPER).flatness
        j = np.arange(order + 1)
        z = np.cos(np.pi * (order - j) / order).round(3)
        y = (0.5 - 0.5 * np.sign(z) * abs(z) ** flatness).round(3)
        weights = 2 / (order + 1) * np.cos(np.outer(j, np.pi * (order + 0.5 - j) / (order + 1))) @ y
        weights[0] /= 2
        return weights

    def recipe(self) -> Recipe:
        weights = np.polynomial.chebyshev.chebtrim(self.coefficients(), 1e-12)
        basis = filters.chebyshev_basis(len(weights) - 1).of(-2.0, 1.0)
        beta = filled(self, **self._PAPER).beta
        return Recipe(filters.weighted(basis, weights), beta=beta, gamma=beta)
