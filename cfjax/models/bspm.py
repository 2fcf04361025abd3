"""BSPM (Choi et al., SIGIR 2023)."""

import math
from typing import Any

from numpy.polynomial import Polynomial

from cfjax import filters
from cfjax._base.settings import setting
from cfjax.models.history_model import HistoryModel, Recipe

_SOLVER_ORDERS = {"euler": 1, "rk4": 4}


class BSPM(HistoryModel):
    """GF-CF's blur, sharpened by running the heat equation backwards.

    The equation is linear, so each solver step is a truncated series for exp(−hP).
    """

    sharpen_time: float = setting(2.5, "How long the sharpening runs.", at_least=0)
    sharpen_steps: int = setting(1, "Solver steps in that time.", at_least=1)
    solver: str = setting("rk4", "The solver.", choices=tuple(_SOLVER_ORDERS))
    blur_share: float = setting(
        0.0, "Share of the unsharpened r P in the score.", at_least=0, at_most=1
    )

    rank: int = 448
    alpha: float = 0.2

    def search_space(self) -> dict[str, list[Any]]:
        return super().search_space() | {"sharpen_time": [0.0, 0.6, 1.2, 1.8, 2.5]}

    def recipe(self) -> Recipe:
        step, orders = -self.sharpen_time / self.sharpen_steps, _SOLVER_ORDERS[self.solver]
        series = Polynomial([step**n / math.factorial(n) for n in range(orders + 1)])
        sharpen = (1 - self.blur_share) * series**self.sharpen_steps
        whole = Polynomial([0, 1]) * (sharpen + self.blur_share)
        polynomial, then = (filters.monomial(p.degree(), p.coef) for p in (whole, sharpen))
        return Recipe(polynomial, after_low_rank=then)
