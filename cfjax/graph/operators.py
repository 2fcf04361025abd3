"""Products that take NumPy arrays on a CPU, with no JAX, and JAX's arrays on an accelerator."""

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cfjax import recurrence
from cfjax._backend.native import candidates, dense, sparse
from cfjax.graph.rows import Rows

Array = Any  # NumPy's or JAX's
Addends = Sequence[tuple[Any, Array]]

PANEL = 64  # columns filtered together: few enough to stay in the cache through every product
_PLUGINS = ("jax_plugins", "libtpu")


def host_product(matrix: Rows, factor: Any, x: np.ndarray, addends: Addends = ()) -> np.ndarray:
    """factor · (matrix @ x) + Σ c · y over up to three addends (c, y), in one pass."""
    out = dense.aligned((matrix.shape[0], x.shape[1]))
    factors = np.array([factor, *(c for c, _ in addends)], np.float32)
    tables = (np.ascontiguousarray(y, np.float32) for y in (x, *(y for _, y in addends)))
    sparse.product(out, *matrix.arrays, factors, *tables)
    return out


class Gram(NamedTuple):
    """The operator A Aᵀ, from A and Aᵀ. It is two sparse products, and is never formed."""

    matrix: Any
    transposed: Any
    product: Callable[[Any, Any, Array, Addends], Array] = host_product

    @classmethod
    def of(cls, matrix: Any) -> "Gram":
        """For SciPy's A, in float32 on the default device."""
        if not accelerated():
            return cls(Rows.of(matrix), Rows.of(matrix.T))
        from cfjax.graph.matrix import SparseMatrix

        placed = SparseMatrix.from_scipy(matrix)
        return cls(placed, placed.T, recurrence.multiply_add)

    def inner(self, x: Array) -> Array:
        """Aᵀ x."""
        return self.product(self.transposed, 1, x, ())

    def outer(self, x: Array) -> Array:
        """A x."""
        return self.product(self.matrix, 1, x, ())

    def multiply_add(self, factor: Any, x: Array, addends: Addends) -> Array:
        return self.product(self.matrix, factor, self.inner(x), addends)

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


def matmul(a: Array, b: Array, *, symmetric: bool = False) -> Array:
    """a @ b in full precision, and on a CPU with the same bits on any number of cores."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        if b.shape[1] == 1:
            return candidates.all_dots(a, b)
        return dense.matmul(a, b, symmetric=symmetric)
    import jax.numpy as jnp

    return jnp.matmul(a, b, precision="highest")


def by_panels(function: Callable[[Array], Array], table: Array) -> Array:
    """A function of each column, which keeps the table's shape. It may overwrite the table."""
    if accelerated():
        return function(table)
    for left in range(0, table.shape[1], PANEL):
        columns = table[:, left : left + PANEL]
        panel = dense.aligned(columns.shape)
        panel[:] = columns
        columns[:] = function(panel)
    return table
