"""Scoring blocks of users on an accelerator: the JAX forms of `arrays`, and of the top K."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cfjax.graph.ordering import entry_rows
from cfjax.graph.portable import portable_accumulate
from cfjax.graph.rows import Rows

_GROUP = 64


def placed(tree: Any) -> Any:
    """A scorer with its tables on the default device. Vectors stay, to scale histories."""

    def place(part: Any) -> Any:
        return jax.device_put(part) if isinstance(part, Rows) or np.ndim(part) > 1 else part

    return jax.tree.map(place, tree, is_leaf=lambda part: isinstance(part, Rows))


def _entries(signal: Rows) -> tuple[np.ndarray, ...]:
    """Owners, columns and values, padded with zeros to one of a few lengths."""
    size = max(2048, 1 << (len(signal.columns) - 1).bit_length())
    return tuple(np.pad(a, (0, size - len(a))) for a in (signal.owners, *signal.arrays[1:]))


_accumulate = jax.jit(portable_accumulate, static_argnames="rows")


@jax.jit
def _times(matrix: Rows, x: Array) -> Array:
    rows = entry_rows(matrix.starts, len(matrix.columns))
    return portable_accumulate(rows, matrix.columns, matrix.values, x, rows=matrix.shape[0])


def multiply_add(matrix: Rows, factor: Any, x: Array, addends: Sequence[tuple[Any, Any]]) -> Array:
    if isinstance(matrix.values, np.ndarray):
        product = _accumulate(*_entries(matrix), x, rows=matrix.shape[0])
    else:
        product = _times(matrix, x)
    return sum((c * y for c, y in addends), factor * product)


def spread(signal: Rows, matrix: Rows) -> Array:
    zeros = jnp.zeros((matrix.shape[0], signal.shape[0]), jnp.float32)
    rows, x = entry_rows(matrix.starts, len(matrix.columns)), add_transposed(zeros, signal)
    return _accumulate(matrix.columns, rows, matrix.values, x, rows=matrix.width)


@jax.jit
def _added(table: Array, owners: Array, columns: Array, values: Array) -> Array:
    return table.at[columns, owners].add(values)


def add_transposed(table: Array, signal: Rows) -> Array:
    return _added(table, *_entries(signal))


@functools.partial(jax.jit, static_argnames="k")
def _select(
    scores: Array, allowed: Array, owners: Array, items: Array, hidden: Array, k: int
) -> tuple[Array, Array]:
    """Exact, with no full sort: the k best items lie in the k groups with the best maxima."""
    scores = scores.at[jnp.where(hidden > 0, items, len(scores)), owners].set(-jnp.inf, mode="drop")
    scores = jnp.where(allowed[:, None] & (scores == scores), scores, -jnp.inf)
    scores = jnp.pad(scores, ((0, -len(scores) % _GROUP), (0, 0)), constant_values=-jnp.inf)
    groups = scores.reshape(-1, _GROUP, scores.shape[1])
    _, chosen = jax.lax.top_k(groups.max(1).T, min(k, len(groups)))
    # Kept in item order, because top_k breaks ties by position.
    items = (chosen.sort(1)[..., None] * _GROUP + jnp.arange(_GROUP)).reshape(len(chosen), -1)
    candidates = jnp.take_along_axis(scores.T, items, 1)
    best, places = jax.lax.top_k(jnp.where(candidates == 0, 0, candidates), k)  # -0 ties with 0
    return jnp.where(best > -jnp.inf, jnp.take_along_axis(items, places, 1), -1), best


def select(scores: Array, k: int, allowed: np.ndarray, hidden: Rows) -> list[np.ndarray]:
    """The items and scores of each column's list."""
    rounded = min(max(32, 1 << (k - 1).bit_length()), len(scores))  # few sizes to compile
    entries = _entries(hidden.replace(values=np.ones(len(hidden.columns), np.float32)))
    return [np.array(found)[:, :k] for found in _select(scores, allowed, *entries, rounded)]
