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


def _lately_with(past: Past, count: int) -> Rows:
    """For each item, what those who ever liked it have liked lately."""
    from cfjax.graph.neighbours import strongest, thinned

    likes, matrix = past.likes, thinned(past.matrix)
    faded = Rows(likes.starts, likes.items, np.exp2(past.lateness / -0.03), matrix.shape[1])
    recent = Rows.of(Rows.of(faded.select(faded.values > 0.004).to_scipy()).to_scipy().log1p())
    fans = Rows.of(matrix.T).scaled((past.view.degrees + _SHRINKAGE) ** -0.7)
    return strongest(fans, recent.scaled(np.maximum(np.diff(past.matrix.indptr), 1) ** -0.5), count)


class Neighbours(Term):
    """The cosines of the history's items with the candidate, and what their fans like lately."""

    count: int = setting(200, "Neighbours kept for each item.", at_least=1)

    def fit(self, past: Past) -> GraphColumns:
        count = past.neighbours(self.count)
        graphs = {"near": cosines(past.matrix, count)}
        if not past.view.fades:
            graphs["nearest"] = graphs["near"].leading(10)
        if past.holdout == "time" and past.whole.timed:
            graphs = {"lately with": _lately_with(past, count)} | graphs
        return GraphColumns.of(past, graphs, 5, propose_from="last dozen")
