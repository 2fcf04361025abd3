"""A sparse matrix on the device, with a product tuned for it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax._backend.device import by_device, native_call
from cfjax._base.errors import InputError
from cfjax.graph.product import MOST_ADDENDS, entry_rows, product_p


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

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return entry_rows(self.starts, len(self.columns))


class SparseMatrix(struct.PyTreeNode):
    """A matrix kept by rows and by columns, so that `A @ x` and `A.T @ x` are equally fast.

    The product works under `jit`, `grad`, `jvp` and `vmap`. `bcoo` is the same matrix as a
    `jax.experimental.sparse.BCOO`.
    """

    by_row: Csr
    by_column: Csr

    @staticmethod
    def from_scipy(matrix: Any, dtype: Any = np.float32) -> "SparseMatrix":
        return SparseMatrix(Csr.from_scipy(matrix, dtype), Csr.from_scipy(matrix.T, dtype))

    @property
    def shape(self) -> tuple[int, int]:
        return self.by_row.starts.shape[-1] - 1, self.by_column.starts.shape[-1] - 1

    @property
    def T(self) -> Self:
        return self.replace(by_row=self.by_column, by_column=self.by_row)

    @property
    def bcoo(self) -> Any:
        from jax.experimental.sparse import BCOO  # slow to import

        indices = jnp.stack([self.by_row.rows, self.by_row.columns], axis=1)
        entries = (self.by_row.values, indices)
        return BCOO(entries, shape=self.shape, indices_sorted=True, unique_indices=True)

    def todense(self) -> Array:
        return self.bcoo.todense()

    def times_sparse(self, rows: Array, columns: Array, values: Array, width: int) -> Array:
        """self @ X, for the X of `width` columns that has these entries. It has no gradient."""
        kernel = native_call(
            "sparse.spread", jax.ShapeDtypeStruct((self.shape[0], width), values.dtype)
        )

        def portable(matrix: SparseMatrix, rows: Array, columns: Array, values: Array) -> Array:
            return matrix @ jnp.zeros((matrix.shape[1], width), values.dtype).at[rows, columns].add(
                values
            )

        return by_device(
            self, rows, columns, values,
            native=lambda matrix, *entries: kernel(*matrix.by_column, *entries),
            portable=portable,
        )  # fmt: skip

    def __matmul__(self, x: Array) -> Array:
        return self.multiply_add(1, x, ())

    def multiply_add(self, factor: Any, x: Array, addends: Sequence[tuple[Any, Array]]) -> Array:
        """factor · (self @ x) + Σ c · y over the addends (c, y), in one pass."""
        x = jnp.asarray(x)
        if x.ndim not in (1, 2) or len(x) != self.shape[1]:
            raise InputError(f"A {self.shape} matrix cannot multiply an array of shape {x.shape}.")
        shape = (self.shape[0], *x.shape[1:])
        dtype = jnp.result_type(self.by_row.values, x)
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
