"""What models end as: two tables, a filter over the history, or one list for everyone."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax.device import EXACT
from cfjax.filters import Filter
from cfjax.graph.gathers import accumulate
from cfjax.graph.spectral import Gram
from cfjax.histories import Histories
from cfjax.ranking import Scorer


class Embeddings(struct.PyTreeNode):
    """s_ui = users[u] · items[i]."""

    users: Array
    items: Array

    @property
    def height(self) -> int:
        return len(self.items)

    def scores(self, users: np.ndarray, histories: Histories) -> Array:
        return _table_scores(self.users, self.items, users)


@jax.jit
def _table_scores(user_table: Array, item_table: Array, users: Array) -> Array:
    return jnp.matmul(item_table, user_table[users].T, precision=EXACT)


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

    def scores(self, users: np.ndarray, histories: Histories) -> Array:
        scores, empty = self.scorer.scores(users, histories), np.diff(histories.starts) == 0
        if not empty.any():
            return scores
        empty = np.pad(empty, (0, len(users) - len(empty)))
        return _where(empty, self.popularity.counts, scores)


_where = jax.jit(lambda columns, counts, scores: jnp.where(columns, counts[:, None], scores))


class Polynomial(struct.PyTreeNode):
    """diag(after) · h(P) · diag(before), where P = NᵀN."""

    gram: Gram
    filter: Filter
    before: Array
    after: Array

    @property
    def T(self) -> "Polynomial":
        return self.replace(before=self.after, after=self.before)

    def __matmul__(self, x: Array) -> Array:
        return self.after[:, None] * self.filter(self.gram, self.before[:, None] * x)


class LowRank(struct.PyTreeNode):
    """decoder · encoderᵀ, both [items, rank]."""

    encoder: Array
    decoder: Array

    @property
    def T(self) -> "LowRank":
        return LowRank(self.decoder, self.encoder)

    def encode(self, histories: Histories, width: int) -> Array:
        """[width, rank]. A history is sparse, so this gathers where a product would multiply."""
        codes = None
        for chunk in histories.chunks(width):
            codes = _add_codes(codes, self.encoder, *chunk, width)
        return codes


@jax.jit(static_argnums=5)
def _add_codes(
    codes: Array | None, encoder: Array, owners: Array, items: Array, weights: Array, width: int
) -> Array:
    more = accumulate(owners, items, weights, encoder, rows=width)
    return more if codes is None else codes + more


class HistoryFilter(struct.PyTreeNode):
    """s = S r for a history r, where S is a polynomial in P plus a low-rank term.

    Either part may be absent. S is never formed.
    """

    polynomial: Polynomial | None
    low_rank: LowRank | None

    @property
    def T(self) -> "HistoryFilter":
        """The scorer of Sᵀ: given one item, it gives what each history item adds to its score."""
        return HistoryFilter(*(part and part.T for part in (self.polynomial, self.low_rank)))

    @property
    def height(self) -> int:
        if self.polynomial:
            return max(self.polynomial.gram.matrix.shape)
        assert self.low_rank
        return len(self.low_rank.decoder)

    def scores(self, users: np.ndarray, histories: Histories) -> Array:
        dense = self.polynomial and histories.dense(len(self.polynomial.before), len(users))
        return self._scores(dense, self.low_rank and self.low_rank.encode(histories, len(users)))

    @jax.jit
    def _scores(self, dense: Array, codes: Array) -> Array:
        parts = [self.polynomial @ dense] if self.polynomial else []
        if self.low_rank:
            parts.append(jnp.matmul(self.low_rank.decoder, codes.T, precision=EXACT))
        return sum(parts[1:], parts[0])
