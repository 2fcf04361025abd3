"""iALS (Hu et al., 2008), in the form of Rendle et al. (2022)."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from cfjax._base.progress import progress_bar
from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.operators import matmul
from cfjax.graph.rows import Rows
from cfjax.models.sizes import filled, rarity, rounded
from cfjax.scoring.least_squares import LeastSquares
from cfjax.scoring.model import Context, Model

_STEPS = 3  # of conjugate gradients, from the last epoch's solution
_LARGE = 3_000_000  # pairs, past which time matters more than the last columns


class IALS(Model):
    """Alternates p_u = (Σ r q qᵀ + α₀ QᵀQ + λ (d_u + α₀ n)^ν I)⁻¹ Σ r q and the same for items."""

    dim: int | None = setting(None, "Columns of each table; by default 32 to 384.", at_least=1)
    unseen_weight: float | None = setting(
        None, "α₀ pulls all scores to 0; by default it follows the log's density.", above=0
    )
    penalty: float | None = setting(None, "λ; by default it follows the log's noise.", above=0)
    exponent: float = setting(1.0, "ν, how the penalty grows with degree.", at_least=0, at_most=1)
    epochs: int = setting(6, "Alternations.", at_least=1)

    def resolved(self, matrix: sp.csr_array) -> Self:
        pairs, weight = matrix.nnz, float(matrix.data.mean(dtype=np.float64))
        (users, items), user, item = matrix.shape, *(pairs / size for size in matrix.shape)
        unseen = self.unseen_weight or 0.3 * weight * (user / items) ** 0.5
        # √user + √item is the largest singular value of a log of noise, and smaller ones than the
        # penalty are shrunk to 0.
        growth = (weight * user + unseen * items) * (weight * item + unseen * users)
        penalty = 0.155 * weight * (user**0.5 + item**0.5) / growth ** (self.exponent / 2)
        penalty *= 1 + 3 * rarity(matrix)
        dim = min(32 * max(round(pairs**0.5 / 32), 1), 384 if pairs < _LARGE else 128)
        return filled(self, dim=dim, unseen_weight=rounded(unseen), penalty=rounded(penalty))

    def search_space(self) -> dict[str, list[Any]]:
        model: Any = self
        return {
            "penalty": [model.penalty * times for times in (0.33, 0.67, 1.5, 2.5)],
            "unseen_weight": [model.unseen_weight * times for times in (0.2, 0.5, 2, 4)],
            "dim": [32, 128, 256, 512],
        }

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        dim = self.dim or 0
        return super().memory(matrix) + 8 * dim * (sum(matrix.shape) + 16 * dim)

    def fit(self, data: Interactions, context: Context) -> LeastSquares:
        model: Any = self.resolved(data.matrix)
        random = np.random.default_rng(context.seed)
        by_user, by_item = Rows.of(data.matrix), Rows.of(data.matrix.T)
        users = np.zeros((len(data.users), model.dim), np.float32)
        items = (
            random.standard_normal((len(data.items), model.dim), np.float32) * 0.1 / model.dim**0.5
        )
        with (
            threadpool_limits(1, "blas"),
            progress_bar("Fitting", model.epochs, "epochs", shown=context.progress) as bar,
        ):
            for _ in range(model.epochs):
                solver, axes = model._against(items)
                users = solver.people(by_user, matmul(users, axes), _STEPS)
                items = solver.items
                solver, axes = model._against(users)
                items = solver.people(by_item, matmul(items, axes), _STEPS)
                users = solver.items
                bar.update()
            return model._against(items)[0]

    def _against(self: Any, table: np.ndarray) -> tuple[LeastSquares, np.ndarray]:
        """The other side's solver, and the rotation to its axes, on which QᵀQ is diagonal."""
        spread, axes = np.linalg.eigh(matmul(table.T, table, symmetric=True).astype(np.float64))
        spread, axes = (self.unseen_weight * spread.clip(0)).astype("f"), axes.astype("f")
        penalty = (self.penalty, self.unseen_weight * len(table), self.exponent)
        return LeastSquares(matmul(table, axes), spread, *penalty), axes
