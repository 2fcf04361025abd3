"""BSPM (Choi et al., SIGIR 2023)."""

import math
from typing import Any, ClassVar

from numpy.polynomial import Polynomial

from cfjax import filters
from cfjax._base.settings import setting
from cfjax.models.history_model import HistoryModel, Recipe
from cfjax.models.sizes import filled

_SOLVER_ORDERS = {"euler": 1, "rk4": 4}


class BSPM(HistoryModel):
    """GF-CF's blur, sharpened by running the heat equation backwards.

    The equation is linear, so each solver step is a truncated series for exp(−hP).
    """

    sharpen_time: float | None = setting(None, "How long the sharpening runs.", at_least=0)
    sharpen_steps: int = setting(1, "Solver steps in that time.", at_least=1)
    solver: str = setting("rk4", "The solver.", choices=tuple(_SOLVER_ORDERS))
    blur_share: float = setting(
        0.0, "Share of the unsharpened r P in the score.", at_least=0, at_most=1
    )

    _PAPER: ClassVar[dict[str, Any]] = {"rank": 448, "alpha": 0.2, "sharpen_time": 2.5}
    _SMALL: ClassVar[dict[str, float]] = {"alpha": 0.1, "sharpen_time": 1.8}
    _RANK_SHARE = 0.11

    def search_space(self) -> dict[str, list[Any]]:
        return super().search_space() | {"sharpen_time": [0.0, 0.6, 1.2, 1.8, 2.5]}

    def recipe(self) -> Recipe:
        time = filled(self, **self._PAPER).sharpen_time
        step, orders = -time / self.sharpen_steps, _SOLVER_ORDERS[self.solver]
        series = Polynomial([step**n / math.factorial(n) for n in range(orders + 1)])
        sharpen = (1 - self.blur_share) * series**self.sharpen_steps
        whole = Polynomial([0, 1]) * (sharpen + self.blur_share)
        polynomial, then = (filters.monomial(p.degree(), p.coef) for p in (whole, sharpen))
        return Recipe(polynomial, after_low_rank=then)
