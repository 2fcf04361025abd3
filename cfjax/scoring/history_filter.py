"""Scores from a polynomial of the graph and a low-rank term, applied to the history."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax._base.tree import Tree, array
from cfjax.graph.rows import Rows
from cfjax.recurrence import clenshaw
from cfjax.scoring import arrays
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import Contributions, Scorer
from cfjax.scoring.scores import Dense, Product

if TYPE_CHECKING:
    from cfjax.data import Interactions

_MOST_TABLED = 4096  # items; their table takes 64 MB
_LEAST_WORK = 100_000  # products a list, below which it is quick already


class Polynomial(Tree):
    """diag(after) · h(NᵀN) · diag(before), with h(x) = constant + x · quotient(x).

    So h(NᵀN) = constant + Nᵀ quotient(N Nᵀ) N, whose first product meets only a sparse history.
    The quotient is `weights` over the basis `scale`, `shift` and `damping`, as in a `Filter`.
    """

    by_user: Rows | None = array("users", "items")  # N; a quotient of order 0 needs none
    by_item: Rows = array("items", "users")
    scale: Any = array("order")
    shift: Any = array("order")
    damping: Any = array("order")
    weights: Any = array("order + 1")
    constant: Any = array()
    before: Any = array("items")
    after: Any = array("items")

    @classmethod
    def of(cls, matrix: Any, quotient: Any, constant: Any, before: Any, after: Any) -> Polynomial:
        """For SciPy's N, and a quotient with a `basis` and `weights`."""
        basis = quotient.basis
        numbers = (basis.scale, basis.shift, basis.damping, quotient.weights, constant)
        parts = (a if a is None else np.asarray(a, np.float32) for a in (*numbers, before, after))
        return cls(Rows.of(matrix) if len(basis.scale) else None, Rows.of(matrix.T), *parts)

    def is_sound(self) -> bool:
        order = len(self.scale)
        return len(self.weights) == order + 1 and (not order or self.by_user is not None)

    def times(self, likes: Rows) -> Any:
        """[items, people]."""
        signal = likes.scaled(columns=self.before)
        by_user, factor = arrays.spread(signal, self.by_item), self.weights[0]
        if self.by_user is not None:
            quotient = (self.scale, self.shift, self.damping, self.weights)
            gram = arrays.Gram(self.by_user, self.by_item, arrays.multiply_add)
            by_user, factor = clenshaw(*quotient, gram, by_user), 1
        scores = arrays.multiply_add(self.by_item, factor, by_user)
        scores = arrays.add_transposed(scores, signal.replace(values=self.constant * signal.values))
        scores *= self.after[:, None]
        return scores


class LowRank(Tree):
    """decoder · encoderᵀ."""

    encoder: Any = array("items", "rank")
    decoder: Any = array("items", "rank")

    def times(self, likes: Rows, added: Any = None) -> Product:
        return Product(self.decoder, arrays.multiply_add(likes, 1, self.encoder), added)


class HistoryFilter(Scorer):
    """s = S r for a history r, where S is a polynomial in P = NᵀN plus a low-rank term.

    Either part may be absent, and a pruned `graph` may stand for the polynomial. Only for a small
    catalogue is S formed, as `table`, which holds Sᵀ for the items that it was fitted to.
    """

    polynomial: Polynomial | None
    low_rank: LowRank | None
    graph: Rows | None = array("items", "items", default=None)
    table: Any = array("fitted items", "fitted items", default=None)

    runs_on_devices = True

    def is_sound(self) -> bool:
        items = len(self.polynomial.after) if self.polynomial else 0
        fits = self.table is None or 0 < len(self.table) <= items
        return fits and bool(self.polynomial or self.low_rank or self.graph)

    def scores(self, users: np.ndarray, histories: Histories) -> Any:
        if self.table is None:
            return self._filtered(histories.likes)
        likes, new = histories.likes, histories.catalogue - len(self.table)
        if not new:
            return arrays.multiply_add(likes, 1, self.table).T
        old = likes.columns < len(self.table)
        likes = likes.replace(columns=likes.columns * old, values=likes.values * old)
        return np.pad(arrays.multiply_add(likes, 1, self.table).T, ((0, new), (0, 0)))

    def for_serving(self, data: Interactions) -> Scorer:
        items, part = len(data.items), self.polynomial
        work = len(part.by_item.values) * (1 + 2 * len(part.scale)) if part else 0
        if items > _MOST_TABLED or work < max(_LEAST_WORK, len(data) * items / len(data.users) / 2):
            return self
        steps, table = np.arange(items + 1, dtype=np.int32), np.empty((items, items), np.float32)
        alone = Rows(steps, steps[:-1], np.ones(items, np.float32), items)
        for first in range(0, items, 64):
            some = alone.take(steps[:-1][first : first + 64])
            table[first : first + 64] = self._filtered(some).table.T
        return self.replace(table=table)

    def _filtered(self, likes: Rows) -> Dense | Product:
        if self.graph:
            scores = arrays.spread(likes, self.graph)
        else:
            scores = self.polynomial.times(likes) if self.polynomial else None
        return self.low_rank.times(likes, scores) if self.low_rank else Dense(scores)

    def cells(self, users: int, items: int) -> int:
        return max(users, items) if self.polynomial else items

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        """Sᵀ applied to the one item gives what each history item adds to its score."""
        _, items, weights = history.likes.arrays
        effects = np.zeros(len(items))
        if part := self.polynomial:
            alone = Rows.of_lists(
                np.array([[item]], np.int32), np.ones((1, 1), "f"), len(part.after)
            )
            effects += part.replace(before=part.after, after=part.before).times(alone)[items, 0]
        if self.graph:
            effects += self.graph.take(items).to_scipy()[:, [item]].toarray()[:, 0]
        if self.low_rank:
            effects += self.low_rank.encoder[items] @ self.low_rank.decoder[item]
        return Contributions(items, weights * effects, {})

    def vectors(self, data: Interactions, approximate: bool) -> tuple[np.ndarray, np.ndarray]:
        if not self.low_rank or ((self.polynomial or self.graph) and not approximate):
            return super().vectors(data, approximate)
        return data.matrix @ self.low_rank.encoder, self.low_rank.decoder
