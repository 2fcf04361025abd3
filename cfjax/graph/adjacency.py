"""The normalised adjacency Ã of the user-item graph."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax._backend.randomness import uniform_at
from cfjax._base.errors import InputError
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


class Graph(SparseMatrix):
    """Ã = D^-p A D^-q over users and then items, where A = [[0, R], [Rᵀ, 0]].

    >>> graph = Graph.from_interactions(sp.csr_array([[1.0, 1.0]]))
    >>> round(float(graph.todense()[0, 1]), 4)
    0.7071
    """

    num_users: int = struct.field(pytree_node=False)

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
        """The graph of `Interactions`, or of a SciPy matrix whose values are the edge weights.

        A message from n to t weighs A_tn · d_t^-p · d_n^-q. Self-loops count in the degrees.
        """
        matrix = sp.csr_array(data.matrix if isinstance(data, Interactions) else data)
        if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
            raise InputError("Edge weights must be finite and not negative.")
        users, items = matrix.shape
        adjacency = adjacency_of(matrix, dtype)
        if self_loops:
            adjacency = adjacency + sp.eye_array(users + items, format="csr", dtype=dtype)
        adjacency.sum_duplicates()
        adjacency.eliminate_zeros()
        by_row = by_column = Csr.from_scipy(normalise(adjacency, p, q, dtype), dtype)
        if p != q:
            values = jnp.asarray(normalise(adjacency, q, p, dtype).data)
            by_column = by_row._replace(values=values)
        return cls(by_row, by_column, users)

    @property
    def num_nodes(self) -> int:
        return self.shape[0]

    @property
    def num_items(self) -> int:
        return self.num_nodes - self.num_users

    def split(self, table: Array) -> tuple[Array, Array]:
        """A table's user rows and its item rows."""
        return table[: self.num_users], table[self.num_users :]

    def dropout(self, key: Array, rate: float) -> "Graph":
        """Drops each edge, in both directions, with a probability; the mean stays Ã."""
        if not 0 <= rate < 1:
            raise InputError(f"A dropout rate is at least 0 and below 1, not {rate}.")

        def drop(half: Csr) -> Csr:
            rows, columns = half.rows, half.columns
            draws = uniform_at(key, jnp.minimum(rows, columns), jnp.maximum(rows, columns))
            return half._replace(values=jnp.where(draws < rate, 0, half.values / (1 - rate)))

        return self.replace(by_row=drop(self.by_row), by_column=drop(self.by_column))
