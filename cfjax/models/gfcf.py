"""GF-CF (Shen et al., CIKM 2021)."""

from typing import Self

import scipy.sparse as sp

from cfjax import filters
from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.degrees import normalise
from cfjax.graph.neighbours import strongest, thinned
from cfjax.models.history_model import HistoryModel, Recipe
from cfjax.models.sizes import filled
from cfjax.scoring.history_filter import HistoryFilter
from cfjax.scoring.model import Context

_HUGE = 5_000_000  # pairs, past which a pass over the graph is most of a list's cost


class GFCF(HistoryModel):
    """s = r P + α · r D^-½ V Vᵀ D^½: a linear filter plus an ideal low-pass one."""

    neighbours: int | None = setting(
        None,
        "The largest entries kept in each row of P; 0 keeps all. By default 300 on a huge log.",
        at_least=0,
    )

    def recipe(self) -> Recipe:
        return Recipe(filters.monomial(1, [0, 1]))

    def resolved(self, matrix: sp.csr_array) -> Self:
        return filled(super().resolved(matrix), neighbours=300 if matrix.nnz > _HUGE else 0)

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        items = matrix.shape[1]
        return super().memory(matrix) + 16 * items * min(self.neighbours or 0, items)

    def fit(self, data: Interactions, context: Context) -> HistoryFilter:
        whole = super().fit(data, context)
        if not (k := self.resolved(data.matrix).neighbours):
            return whole
        n = normalise(thinned(data.matrix), 0.5, 0.5, "f")
        return whole.replace(polynomial=None, graph=strongest(n.T, n, k, diagonal=True))
