"""Scoring blocks of users on an accelerator: the JAX forms of `arrays`, and of the top K."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from cfjax.graph import blocks
from cfjax.graph.portable import portable_accumulate, portable_product
from cfjax.graph.rows import Rows

spread, select = blocks.spread, blocks.best


def placed(tree: Any) -> Any:
    """A scorer with its tables on the default device. Vectors stay, to scale histories."""

    def place(part: Any) -> Any:
        return jax.device_put(part) if isinstance(part, Rows) or np.ndim(part) > 1 else part

    return jax.tree.map(place, tree, is_leaf=lambda part: isinstance(part, Rows))


@jax.jit
def _multiply_add(matrix: Rows, factor: Any, x: Array, addends: Sequence[tuple[Any, Any]]) -> Array:
    return sum((c * y for c, y in addends), factor * portable_product(*matrix.arrays, x))


def multiply_add(matrix: Rows, factor: Any, x: Array, addends: Sequence[tuple[Any, Any]]) -> Array:
    if not isinstance(matrix.values, np.ndarray):
        return _multiply_add(matrix, np.float32(factor), x, addends)
    # A block of histories, whose number of entries is never the same twice.
    entries = blocks.padded_entries(matrix, np.float32(factor) * matrix.values)
    product = portable_accumulate(*entries, x, rows=matrix.shape[0])
    return sum((c * y for c, y in addends), product)


@jax.jit(donate_argnums=0)
def _added(table: Array, owners: Array, columns: Array, values: Array) -> Array:
    return table.at[columns, owners].add(values)


def add_transposed(table: Array, signal: Rows) -> Array:
    return _added(table, *blocks.padded_entries(signal))
