"""The normalised adjacency Ã of the user-item graph."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax._backend.randomness import uniform_at
from cfjax._base.errors import InputError
from cfjax._base.settings import is_traced
from cfjax.data import Interactions
from cfjax.graph.degrees import normalise
from cfjax.graph.matrix import Csr, SparseMatrix


def adjacency_of(matrix: sp.csr_array, dtype: Any = np.float32) -> sp.csr_array:
    """A = [[0, R], [Rᵀ, 0]], over users and then items."""
    (users, items), by_item = matrix.shape, matrix.tocsc()
    starts = np.concatenate([matrix.indptr, by_item.indptr[1:] + matrix.nnz])
    columns = np.concatenate([matrix.indices + users, by_item.indices])
    values = np.concatenate([matrix.data, by_item.data], dtype=dtype)
    return sp.csr_array((values, columns, starts), shape=(users + items, users + items))


def _power(degrees: Array, exponent: Any) -> Array:
    """degrees ** exponent, with 0 and a finite gradient for a node that has no edge."""
    return jnp.where(degrees > 0, jnp.where(degrees > 0, degrees, 1) ** exponent, 0)


class _Normalisation(NamedTuple):
    degrees: Array
    p: Array
    q: Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Graph(SparseMatrix):
    """Ã = D^-p A D^-q over users and then items, where A = [[0, R], [Rᵀ, 0]].

    >>> graph = Graph.from_interactions(sp.csr_array([[1.0, 1.0]]))
    >>> round(float(graph.todense()[0, 1]), 4)
    0.7071
    """

    num_users: int = dataclasses.field(metadata={"static": True})
    _normalisation: _Normalisation | None = None  # None once Ã's entries are set directly

    @classmethod
    def from_interactions(
        cls,
        data: Any,
        *,
        p: float = 0.5,
        q: float = 0.5,
        self_loops: bool = False,
        dtype: Any = np.float32,
    ) -> "Graph":
        """The graph of `Interactions`, or of a SciPy or BCOO matrix of edge weights.

        A message from n to t weighs A_tn · d_t^-p · d_n^-q. Self-loops count in the degrees. The
        graph is differentiable in a BCOO's values and in p and q, also under `jit`.
        """
        symmetric = p is q or (not is_traced((p, q)) and p == q)
        if is_traced(tuple(jax.tree.leaves(data))):
            return cls._traced(data, self_loops, dtype)._normalised(p, q, symmetric)
        if is_traced((p, q)):
            plain = cls.from_interactions(data, p=0, q=0, self_loops=self_loops, dtype=dtype)
            return plain._normalised(p, q, symmetric)
        matrix = _weights(data)
        users, items = matrix.shape
        adjacency = adjacency_of(matrix, dtype)
        if self_loops:
            adjacency = adjacency + sp.eye_array(users + items, format="csr", dtype=dtype)
        adjacency.sum_duplicates()
        adjacency.eliminate_zeros()
        by_row, by_column = Csr.from_scipy(normalise(adjacency, p, q, dtype), dtype), None
        if not symmetric:
            by_column = by_row._replace(values=jnp.asarray(normalise(adjacency, q, p, dtype).data))
        numbers = jax.device_put([np.asarray(a, dtype) for a in (adjacency.sum(1), p, q)])
        return cls(by_row, by_column, users, _Normalisation(*numbers))

    @classmethod
    def _traced(cls, matrix: Any, self_loops: bool, dtype: Any) -> "Graph":
        """A itself, from a BCOO whose values or indices are not known yet."""
        users, items, weights = _entries(matrix)
        first_item, nodes = matrix.shape[0], sum(matrix.shape)
        loops = jnp.arange(nodes * self_loops)
        rows = jnp.concatenate([users, items + first_item, loops])
        columns = jnp.concatenate([items + first_item, users, loops])
        values = jnp.concatenate([weights, weights, jnp.ones_like(loops)], dtype=dtype)
        return cls(Csr.from_entries(rows, columns, values, (nodes, nodes)), None, first_item)

    def _normalised(self, p: Any, q: Any, symmetric: bool) -> Self:
        """Ã, if this is A."""
        dtype = self.values.dtype
        p, q = (jnp.asarray(exponent, dtype) for exponent in (p, q))
        degrees = self @ jnp.ones(self.num_nodes, dtype)
        scaled = self._scaled(_power(degrees, -p), _power(degrees, -q), symmetric)
        return dataclasses.replace(scaled, _normalisation=_Normalisation(degrees, p, q))

    def _scaled(self, left: Array, right: Array, symmetric: bool) -> Self:
        return self._mapped(lambda t, n, value: left[t] * right[n] * value, symmetric)

    def with_values(self, values: Array) -> Self:
        """The graph whose Ã has these `values`, as they are: nothing is normalised."""
        return dataclasses.replace(super().with_values(values), _normalisation=None)

    @property
    def T(self) -> Self:
        known = self._normalisation
        swapped = known and known._replace(p=known.q, q=known.p)
        return dataclasses.replace(super().T, _normalisation=swapped)

    @property
    def num_nodes(self) -> int:
        return self.shape[0]

    @property
    def num_items(self) -> int:
        return self.num_nodes - self.num_users

    def split(self, table: Array) -> tuple[Array, Array]:
        """A table's user rows and its item rows."""
        return table[: self.num_users], table[self.num_users :]

    def dropout(self, key: Array, rate: float, *, renormalise: bool = False) -> Self:
        """Drops each edge, in both directions, with a probability.

        The rest are scaled so that the mean stays Ã. With `renormalise`, as in SGL, they are
        normalised by their own degrees instead, and self-loops stay.
        """
        if not is_traced(rate) and not 0 <= rate < 1:
            raise InputError(f"A dropout rate is at least 0 and below 1, not {rate}.")

        def thinned(t: Array, n: Array, value: Array) -> Array:
            dropped = uniform_at(key, jnp.minimum(t, n), jnp.maximum(t, n)) < rate
            if renormalise:
                return jnp.where(dropped & (t != n), 0, value)
            return jnp.where(dropped, 0, value / (1 - rate))

        kept = self._mapped(thinned, symmetric=True)
        if not renormalise:
            return kept
        if self._normalisation is None:
            raise InputError(
                "This graph was given Ã's values, so it has no degrees to renormalise."
            )
        before, p, q = self._normalisation
        after = _power(before, p) * (kept @ _power(before, q))
        left, right = (_power(before, power) * _power(after, -power) for power in (p, q))
        kept = kept._scaled(left, right, symmetric=self._by_column is None)
        return dataclasses.replace(kept, _normalisation=_Normalisation(after, p, q))


def _entries(matrix: Any) -> tuple[Array, Array, Array]:
    """A BCOO's rows, columns and values. Its padding, which lies outside it, weighs nothing."""
    if (getattr(matrix, "n_sparse", 0), len(matrix.shape)) != (2, 2):
        raise InputError("Expected a BCOO of users × items, with no batch or dense dimension.")
    inside = (matrix.indices < np.array(matrix.shape)).all(1)
    rows, columns = (matrix.indices.astype(np.int32) * inside[:, None]).T
    return rows, columns, matrix.data * inside


def _weights(data: Any) -> sp.csr_array:
    if isinstance(data, Interactions):
        data = data.matrix
    elif hasattr(data, "todense") and not sp.issparse(data):
        rows, columns, values = jax.device_get(_entries(data))
        data = sp.coo_array((values, (rows, columns)), data.shape, dtype=np.float64)
    matrix = sp.csr_array(data)
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
        raise InputError("Edge weights must be finite and not negative.")
    return matrix
