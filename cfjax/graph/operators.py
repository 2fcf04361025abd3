"""Products that take NumPy arrays on a CPU, with no JAX, and JAX's arrays on an accelerator."""

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any  # NumPy's or JAX's
Addends = Sequence[tuple[Any, Array]]

PANEL = 64  # columns filtered together: few enough to stay in the cache through every product
_PLUGINS = ("jax_plugins", "libtpu")


class HostMatrix(NamedTuple):
    """What `SparseMatrix` is to JAX's arrays: a SciPy matrix by rows and by columns."""

    by_row: Any
    by_column: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.by_row.shape

    @property
    def T(self) -> "HostMatrix":
        return HostMatrix(self.by_column, self.by_row)

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        return self.multiply_add(1, x, ())

    def multiply_add(self, factor: Any, x: np.ndarray, addends: Addends) -> np.ndarray:
        """factor · (self @ x) + Σ c · y over up to three addends (c, y), in one pass."""
        from cfjax._backend.native import dense, sparse

        rows = self.by_row
        out = dense.aligned((rows.shape[0], x.shape[1]), rows.dtype)
        factors = np.array([factor, *(c for c, _ in addends)], rows.dtype)
        tables = [np.ascontiguousarray(y, rows.dtype) for y in (x, *(y for _, y in addends))]
        arrays = [each.view() for each in (rows.indptr, rows.indices, rows.data, factors, *tables)]
        for each in arrays:
            each.flags.writeable = False  # so that one compiled form serves all callers
        sparse.product(out, *arrays)
        return out


class Gram(NamedTuple):
    """NᵀN, applied as two sparse products and never formed."""

    matrix: Any

    def multiply_add(self, factor: Any, x: Array, addends: Addends) -> Array:
        return self.matrix.T.multiply_add(factor, self.matrix @ x, addends)

    def __matmul__(self, x: Array) -> Array:
        return self.multiply_add(1, x, ())


def accelerated() -> bool:
    """Whether bulk work belongs on JAX. Finding that it does not imports no JAX."""
    if os.environ.get("CFJAX_KERNELS") == "portable":
        return True
    if not any(name in sys.modules or importlib.util.find_spec(name) for name in _PLUGINS):
        return False
    import jax

    return jax.default_backend() != "cpu"


def operator_of(matrix: Any) -> Any:
    """A SciPy matrix in float32, with `@`, `.T` and `multiply_add` on the default device."""
    if accelerated():
        from cfjax.graph.matrix import SparseMatrix

        return SparseMatrix.from_scipy(matrix)
    by_row = matrix.tocsr().astype(np.float32, copy=False)
    return HostMatrix(by_row, by_row.T.tocsr())


def matmul(a: Array, b: Array, *, symmetric: bool = False) -> Array:
    """a @ b in full precision, and on a CPU with the same bits on any number of cores."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        from cfjax._backend.native import dense

        return dense.matmul(a, b, symmetric=symmetric)
    import jax.numpy as jnp

    return jnp.matmul(a, b, precision="highest")


def by_panels(function: Callable[[Array], Array], table: Array) -> Array:
    """A function of each column, which keeps the table's shape. It may overwrite the table."""
    if accelerated():
        return function(table)
    from cfjax._backend.native import dense

    for left in range(0, table.shape[1], PANEL):
        columns = table[:, left : left + PANEL]
        panel = dense.aligned(columns.shape)
        panel[:] = columns
        columns[:] = function(panel)
    return table
