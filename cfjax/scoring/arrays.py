"""The products that scores are made of: CPU kernels for NumPy's arrays, and JAX for its own.

A scorer that keeps to these and to plain arithmetic runs on both, from the same lines.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfjax._backend.native import dense, sparse
from cfjax.graph.operators import Gram as Gram
from cfjax.graph.operators import host_product
from cfjax.graph.operators import matmul as matmul
from cfjax.graph.rows import Rows


def _portable() -> Any:
    from cfjax.scoring import on_device

    return on_device


def on_host(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def multiply_add(matrix: Rows, factor: Any, x: Any, addends: Sequence[tuple[Any, Any]] = ()) -> Any:
    """factor · (matrix @ x) + Σ c · y over up to three addends (c, y), in one pass."""
    if not on_host(x):
        return _portable().multiply_add(matrix, factor, x, addends)
    return host_product(matrix, factor, x, addends)


def spread(signal: Rows, matrix: Rows) -> Any:
    """(signal @ matrix)ᵀ as a dense array. The signal is on the host."""
    if not on_host(matrix.values):
        return _portable().spread(signal, matrix)
    out = dense.aligned((matrix.width, signal.shape[0]))
    sparse.spread(out, *matrix.arrays, signal.columns, signal.owners, signal.values)
    return out


def add_transposed(table: Any, signal: Rows) -> Any:
    """table + signalᵀ, perhaps in place. The signal is on the host, and has no repeats."""
    if not on_host(table):
        return _portable().add_transposed(table, signal)
    table[signal.columns, signal.owners] += signal.values
    return table
