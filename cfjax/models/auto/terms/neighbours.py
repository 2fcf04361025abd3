"""Items that the same people like."""

from typing import Any

import numpy as np

from cfjax._base.settings import setting
from cfjax.graph.rows import Rows
from cfjax.models.auto.columns import GraphColumns
from cfjax.models.auto.term import Past, Term

_SHRINKAGE = 3  # likes added to each item, so that one shared user is not a perfect match


def cosines(matrix: Any, count: int) -> Rows:
    """Each item's closest items. A long history says less about each pair in it."""
    from cfjax.graph.neighbours import strongest, thinned

    by_user = Rows.of(thinned(matrix))
    by_user = by_user.scaled(np.maximum(by_user.lengths, 1) ** -0.25)
    squares = by_user.values**2
    totals = np.bincount(by_user.columns, squares, by_user.width)
    scale = (totals + _SHRINKAGE * squares.sum() / max(len(squares), 1) + 1e-12) ** -0.5
    return strongest(by_user.transposed(), by_user, count, scale).scaled(scale)


class Neighbours(Term):
    """The cosines of the history's items with the candidate: of all likes, and of recent ones."""

    count: int = setting(200, "Neighbours kept for each item.", at_least=1)

    def fit(self, past: Past) -> GraphColumns:
        count = past.neighbours(self.count)
        graphs = {"near": cosines(past.matrix, count)}
        graphs["nearest"] = graphs["near"].leading(10)
        if past.holdout == "time" and past.whole.timed and not past.whole.huge:
            likes, faded = past.likes, 0.5 ** (past.lateness / 0.15)
            recent = Rows(likes.starts, likes.items, faded, past.matrix.shape[1]).to_scipy().copy()
            recent.sum_duplicates()
            graphs = {"lately near": cosines(recent.log1p(), count)} | graphs
        return GraphColumns.of(past, graphs, 5, propose_from="last dozen")
