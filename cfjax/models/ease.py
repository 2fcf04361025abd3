"""EASE (Steck, 2019)."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from cfjax._base.limits import block_budget
from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.graph.ridge import ease_weights
from cfjax.graph.rows import Rows
from cfjax.models.sizes import filled, rounded, typical_degrees
from cfjax.scoring.item_graph import ItemGraph
from cfjax.scoring.model import Context, Model

_MOST_EXACT = 12_000  # items: 0.7 GB, and some seconds
_MOST_WEIGHTS = 1 << 24


class EASE(Model):
    """s = r W, where column j of W is the ridge regression of item j on the other items."""

    penalty: float | None = setting(
        None, "λ; by default twice a typical history's length.", above=0
    )
    exact_items: int | None = setting(
        None,
        f"Up to this many items, W is exact. By default {_MOST_EXACT:,}, if memory allows.",
        at_least=0,
    )
    neighbours: int = setting(
        64, "Beyond that, the least neighbours in each item's regression.", at_least=1
    )
    keep: int | None = setting(
        None, "The largest weights kept in each row. By default all, up to 4,096 items.", at_least=1
    )

    def resolved(self, matrix: sp.csr_array) -> Self:
        items, square = matrix.shape[1], np.mean(np.square(matrix.data, dtype=np.float64))
        return filled(
            self,
            penalty=rounded(2 * typical_degrees(matrix)[0] * square),
            exact_items=min(_MOST_EXACT, int((block_budget() / 5) ** 0.5)),
            keep=min(max(_MOST_WEIGHTS // items, 100), items),
        )

    def search_space(self) -> dict[str, list[Any]]:
        model: Any = self
        return {"penalty": [model.penalty * times for times in (0.1, 0.25, 0.5, 2, 4, 10)]}

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        items = matrix.shape[1]
        if items <= (self.exact_items or 0):
            return super().memory(matrix) + items * (
                5 * items + 32 * min(self.keep or items, items)
            )
        k = min(self.neighbours, items)
        return super().memory(matrix) + 48 * items * k + 64 * k**2

    def fit(self, data: Interactions, context: Context) -> ItemGraph:
        weights = ease_weights(data.matrix, **self.resolved(data.matrix).to_dict())
        return ItemGraph.of(Rows.of(weights), data)
