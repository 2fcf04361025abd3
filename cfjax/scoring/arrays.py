"""The products that scores are made of: CPU kernels for NumPy's arrays, and JAX for its own.

A scorer that keeps to these and to plain arithmetic runs on both, from the same lines.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cfjax._backend.native import candidates, dense, sparse
from cfjax.graph.rows import Rows


def _portable() -> Any:
    from cfjax.scoring import on_device

    return on_device


def on_host(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def matmul(a: Any, b: Any) -> Any:
    """a @ b in full float32 precision."""
    if not (on_host(a) and on_host(b)):
        return _portable().matmul(a, b)
    return candidates.all_dots(a, b) if b.shape[1] == 1 else dense.matmul(a, b)


def multiply_add(matrix: Rows, factor: Any, x: Any, addends: Sequence[tuple[Any, Any]] = ()) -> Any:
    """factor · (matrix @ x) + Σ c · y over up to three addends (c, y), in one pass."""
    if not on_host(x):
        return _portable().multiply_add(matrix, factor, x, addends)
    out = np.empty((matrix.shape[0], x.shape[1]), np.float32)
    factors = np.array([factor, *(c for c, _ in addends)], np.float32)
    tables = (np.ascontiguousarray(y, np.float32) for y in (x, *(y for _, y in addends)))
    sparse.product(out, *matrix.arrays, factors, *tables)
    return out


def spread(signal: Rows, matrix: Rows) -> Any:
    """(signal @ matrix)ᵀ as a dense array. The signal is on the host."""
    if not on_host(matrix.values):
        return _portable().spread(signal, matrix)
    out = np.empty((matrix.width, signal.shape[0]), np.float32)
    sparse.spread(out, *matrix.arrays, signal.columns, signal.owners, signal.values)
    return out


def add_transposed(table: Any, signal: Rows) -> Any:
    """table + signalᵀ, perhaps in place. The signal is on the host, and has no repeats."""
    if not on_host(table):
        return _portable().add_transposed(table, signal)
    table[signal.columns, signal.owners] += signal.values
    return table


class Gram(NamedTuple):
    """The operator A Aᵀ, from A and Aᵀ."""

    matrix: Rows
    transposed: Rows

    def multiply_add(self, factor: Any, x: Any, addends: Sequence[tuple[Any, Any]]) -> Any:
        return multiply_add(self.matrix, factor, multiply_add(self.transposed, 1, x), addends)
