"""iALS (Hu et al., 2008), in the form of Rendle et al. (2022)."""

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from cfjax._base.progress import progress_bar
from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.operators import matmul
from cfjax.graph.rows import Rows
from cfjax.scoring.least_squares import LeastSquares
from cfjax.scoring.model import Context, Model

_STEPS = 3  # of conjugate gradients, from the last epoch's solution


class IALS(Model):
    """Alternates p_u = (Σ r q qᵀ + α₀ QᵀQ + λ (d_u + α₀ n)^ν I)⁻¹ Σ r q and the same for items."""

    dim: int = setting(128, "Columns of each table.", at_least=1)
    unseen_weight: float = setting(0.1, "α₀, the weight that pulls all scores to 0.", above=0)
    penalty: float = setting(0.01, "λ.", above=0)
    exponent: float = setting(1.0, "ν, how the penalty grows with degree.", at_least=0, at_most=1)
    epochs: int = setting(8, "Alternations.", at_least=1)

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        return super().memory(matrix) + 8 * self.dim * (sum(matrix.shape) + 16 * self.dim)

    def fit(self, data: Interactions, context: Context) -> LeastSquares:
        model, random = self.resolved(data.matrix), np.random.default_rng(context.seed)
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

    def _against(self, table: np.ndarray) -> tuple[LeastSquares, np.ndarray]:
        """The other side's solver, and the rotation to its axes, on which QᵀQ is diagonal."""
        spread, axes = np.linalg.eigh(matmul(table.T, table, symmetric=True).astype(np.float64))
        spread, axes = (self.unseen_weight * spread.clip(0)).astype("f"), axes.astype("f")
        penalty = (self.penalty, self.unseen_weight * len(table), self.exponent)
        return LeastSquares(matmul(table, axes), spread, *penalty), axes
