"""A sparse matrix on the device, with a product tuned for it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax._base.errors import InputError
from cfjax.graph.ordering import by_key, entry_rows
from cfjax.graph.product import MOST_ADDENDS, product_p


class Csr(NamedTuple):
    """Compressed rows: row r holds the entries from starts[r] to starts[r + 1], by column."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def from_scipy(cls, matrix: Any, dtype: Any) -> "Csr":
        matrix = sp.csr_array(matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        indices = (np.asarray(a, np.int32) for a in (matrix.indptr, matrix.indices))
        return cls(*jax.device_put((*indices, np.asarray(matrix.data, dtype))))

    @classmethod
    def from_entries(cls, rows: Array, columns: Array, values: Array, shape: Any) -> "Csr":
        """From entries within the shape, in any order. Repeats stay apart, and add up."""
        rows, columns = (jnp.asarray(ids, jnp.int32) for ids in (rows, columns))
        by_column = by_key(columns, shape[1])[0]
        order, starts = by_key(rows[by_column], shape[0])
        return cls(starts, columns[by_column[order]], jnp.asarray(values)[by_column[order]])

    def transposed(self, width: int) -> "Csr":
        order, starts = by_key(self.columns, width)
        return Csr(starts, self.rows[order], self.values[order])

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return entry_rows(self.starts, len(self.columns))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A matrix kept by rows and by columns, so that `A @ x` and `A.T @ x` are equally fast.

    The product works under `jit`, `grad`, `jvp` and `vmap`, in x and in the values. `bcoo` is the
    same matrix as a `jax.experimental.sparse.BCOO`. Only `with_values` sets values, so the two
    copies cannot differ.
    """

    _by_row: Csr
    _by_column: Csr | None  # None for a symmetric matrix

    @staticmethod
    def from_scipy(matrix: Any, dtype: Any = np.float32) -> "SparseMatrix":
        return SparseMatrix(Csr.from_scipy(matrix, dtype), Csr.from_scipy(matrix.T, dtype))

    @property
    def by_row(self) -> Csr:
        return self._by_row

    @property
    def by_column(self) -> Csr:
        return self._by_column or self._by_row

    @property
    def values(self) -> Array:
        """The entries, row by row: the order of `bcoo.data`."""
        return self._by_row.values

    def with_values(self, values: Array) -> Self:
        """The matrix with other `values` in the same places."""
        values = jnp.asarray(values)
        if values.shape != self.values.shape:
            raise InputError(f"There are {len(self.values):,} entries, not {values.shape}.")
        by_row = self._by_row._replace(values=values.astype(jnp.result_type(values, 1.0)))
        by_column = by_row.transposed(self.shape[1])
        return dataclasses.replace(self, _by_row=by_row, _by_column=by_column)

    def _mapped(self, function: Callable[[Array, Array, Array], Array], symmetric: bool) -> Self:
        """Each value becomes `function(row, column, value)`, perhaps `symmetric` in the ids."""
        one, other = self.by_row, self.by_column
        by_row, by_column = one._replace(values=function(one.rows, one.columns, one.values)), None
        if self._by_column or not symmetric:
            by_column = other._replace(values=function(other.columns, other.rows, other.values))
        return dataclasses.replace(self, _by_row=by_row, _by_column=by_column)

    @property
    def shape(self) -> tuple[int, int]:
        return self.by_row.starts.shape[-1] - 1, self.by_column.starts.shape[-1] - 1

    @property
    def T(self) -> Self:
        if self._by_column is None:
            return self
        return dataclasses.replace(self, _by_row=self._by_column, _by_column=self._by_row)

    @property
    def bcoo(self) -> Any:
        from jax.experimental.sparse import BCOO  # slow to import

        indices = jnp.stack([self.by_row.rows, self.by_row.columns], axis=1)
        entries = (self.by_row.values, indices)
        return BCOO(entries, shape=self.shape, indices_sorted=True)

    def todense(self) -> Array:
        return self.bcoo.todense()

    def __matmul__(self, x: Array) -> Array:
        return self.multiply_add(1, x, ())

    def multiply_add(self, factor: Any, x: Array, addends: Sequence[tuple[Any, Array]]) -> Array:
        """factor · (self @ x) + Σ c · y over the addends (c, y), in one pass."""
        x = jnp.asarray(x)
        if x.ndim not in (1, 2) or len(x) != self.shape[1]:
            raise InputError(f"A {self.shape} matrix cannot multiply an array of shape {x.shape}.")
        shape = (self.shape[0], *x.shape[1:])
        dtype = jnp.result_type(self.values, x)
        fused, rest = addends[:MOST_ADDENDS], addends[MOST_ADDENDS:]
        factors = jnp.array([factor, *(c for c, _ in fused)], dtype)
        tables = [x, *(jnp.broadcast_to(y, shape) for _, y in fused)]
        tables = [table.astype(dtype).reshape(len(table), -1) for table in tables]
        by_row, by_column = (
            half._replace(values=half.values.astype(dtype))
            for half in (self.by_row, self.by_column)
        )
        result = product_p.bind(*by_row, *by_column, factors, *tables).reshape(shape)
        return sum((c * y for c, y in rest), result)
