"""What models end as: two tables, a filter over the history, or one list for everyone."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax._backend.device import EXACT, on_native_cpu
from cfjax.filters import Filter
from cfjax.graph import SparseMatrix
from cfjax.graph.gathers import accumulate
from cfjax.graph.spectral import Gram
from cfjax.scoring.histories import Entries, Histories
from cfjax.scoring.ranking import Product, Scorer, Scores, Shortlist, as_array


class Embeddings(struct.PyTreeNode):
    """s_ui = users[u] · items[i]."""

    users: Array
    items: Array

    @property
    def height(self) -> int:
        # A CPU seldom stores these scores, and wider blocks keep its cores evenly busy.
        return len(self.items) // 4 + 1 if on_native_cpu() else len(self.items)

    def scores(self, users: np.ndarray, histories: Histories) -> Product:
        return Product(self.items, self.users, users)


class Popularity(struct.PyTreeNode):
    """s_ui = the number of users who have item i."""

    counts: Array

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Popularity":
        counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
        return cls(jax.device_put(counts.astype(np.float32)))

    @property
    def height(self) -> int:
        return len(self.counts)

    def scores(self, users: np.ndarray, histories: Histories) -> Array:
        return jnp.broadcast_to(self.counts[:, None], (len(self.counts), len(users)))


class OrPopular(NamedTuple):
    """A scorer that gives the most popular items to anyone without a history."""

    scorer: Scorer
    popularity: Popularity

    @property
    def height(self) -> int:
        return self.scorer.height

    def scores(self, users: np.ndarray, histories: Histories) -> Scores:
        scores, empty = self.scorer.scores(users, histories), np.diff(histories.starts) == 0
        if not empty.any():
            return scores
        empty = np.pad(empty, (0, len(users) - len(empty)))
        counts = self.popularity.counts
        if not isinstance(scores, Shortlist):
            return _where(empty, counts, as_array(scores))
        return Shortlist(
            [_where(empty, counts, as_array(rough)) for rough in scores.rough],
            lambda items: np.where(
                empty[:, None], np.asarray(counts)[items], scores.rescore(items)
            ),
        )


_where = jax.jit(lambda columns, counts, scores: jnp.where(columns, counts[:, None], scores))


class Polynomial(struct.PyTreeNode):
    """diag(after) · h(NᵀN) · diag(before), with h(x) = constant + x · quotient(x).

    So h(NᵀN) = constant + Nᵀ quotient(N Nᵀ) N, whose first product meets only a sparse history.
    """

    matrix: SparseMatrix
    quotient: Filter
    constant: Any
    before: Array
    after: Array
    last: SparseMatrix  # diag(after) Nᵀ

    @staticmethod
    def of(
        matrix: SparseMatrix, quotient: Filter, constant: Any, before: Any, after: Any
    ) -> "Polynomial":
        starts, _, values = map(np.asarray, matrix.by_column)
        scaled = matrix.by_column._replace(
            values=values * np.repeat(np.asarray(after), np.diff(starts))
        )
        last = matrix.T.replace(by_row=scaled)  # never transposed, so its columns stay unscaled
        return jax.device_put(
            Polynomial(matrix, quotient, np.float32(constant), before, after, last)
        )

    @property
    def T(self) -> "Polynomial":
        return Polynomial.of(self.matrix, self.quotient, self.constant, self.after, self.before)

    def add_to(self, base: Array | None, entries: Entries, width: int) -> Array:
        owners, items, weights = entries
        weights *= self.before[items]
        by_user, factor = self.matrix.times_sparse(items, owners, weights, width), 1
        if self.quotient.basis.order:
            by_user = self.quotient(Gram(self.matrix.T), by_user)
        else:
            factor = self.quotient.weights[0]
        scores = self.last.multiply_add(factor, by_user, [] if base is None else [(1, base)])
        return scores.at[items, owners].add(self.constant * self.after[items] * weights)


class LowRank(struct.PyTreeNode):
    """decoder · encoderᵀ, both [items, rank]."""

    encoder: Array
    decoder: Array

    def scores(self, entries: Entries, width: int) -> Array:
        codes = accumulate(*entries, self.encoder, rows=width)
        return jnp.matmul(self.decoder, codes.T, precision=EXACT)


class HistoryFilter(struct.PyTreeNode):
    """s = S r for a history r, where S is a polynomial in P = NᵀN plus a low-rank term.

    Either part may be absent. S is never formed.
    """

    polynomial: Polynomial | None
    low_rank: LowRank | None

    @property
    def T(self) -> "HistoryFilter":
        """The scorer of Sᵀ: given one item, it gives what each history item adds to its score."""
        low_rank = self.low_rank and LowRank(self.low_rank.decoder, self.low_rank.encoder)
        return HistoryFilter(self.polynomial and self.polynomial.T, low_rank)

    @property
    def height(self) -> int:
        if self.polynomial:
            return max(self.polynomial.matrix.shape)
        assert self.low_rank
        return len(self.low_rank.decoder)

    def scores(self, users: np.ndarray, histories: Histories) -> Array:
        # S is linear, so unusually long histories are scored a piece at a time.
        room = 64
        if self.polynomial:
            matrix = self.polynomial.matrix
            room = 2 * len(matrix.by_row.values) // matrix.shape[0] + 1
        chunks = histories.chunks(max(room * len(users), 2048))
        return functools.reduce(jnp.add, (self._scores(entries, len(users)) for entries in chunks))

    @functools.partial(jax.jit, static_argnums=2)
    def _scores(self, entries: Entries, width: int) -> Any:
        scores = self.low_rank.scores(entries, width) if self.low_rank else None
        return self.polynomial.add_to(scores, entries, width) if self.polynomial else scores
