"""Dense blocks on an accelerator: some rows of a product of sparse matrices, and their best."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cfjax.graph.portable import cells_at_once, for_pieces, within
from cfjax.graph.rows import Rows


def padded_entries(signal: Rows, values: Any = None) -> tuple[np.ndarray, ...]:
    """A host matrix's owners, columns and values, padded with zeros to one of a few lengths."""
    entries = (signal.owners, signal.columns, signal.values if values is None else values)
    size = max(2048, 1 << (len(signal.columns) - 1).bit_length())
    return tuple(np.pad(a, (0, size - len(a))) for a in entries)


@jax.jit(static_argnames="lanes")
def _spread(matrix: Rows, owners: Array, rows: Array, weights: Array, lanes: int) -> Array:
    def add(total: Array, spans: Array, entries: Array, present: Array) -> Array:
        cells = within(matrix.columns, entries) * lanes + within(owners, spans)
        terms = within(weights, spans) * within(matrix.values, entries)
        targets = total.at[jnp.where(present, cells, len(total))]
        return targets.add(terms, mode="drop", wrap_negative_indices=False)

    total, firsts = jnp.zeros(matrix.width * lanes, jnp.float32), matrix.starts[rows]
    if len(matrix.columns):
        stops = jnp.where(weights != 0, matrix.starts[rows + 1], firsts)
        total = for_pieces(add, total, firsts, stops, len(matrix.columns) / matrix.shape[0])
    return total.reshape(matrix.width, lanes)


def spread(signal: Rows, matrix: Rows) -> Array:
    """(signal @ matrix)ᵀ, from only those rows of the matrix that the host's signal names."""
    return _spread(matrix, *padded_entries(signal), lanes=signal.shape[0])


@jax.jit(static_argnames="k")
def _best(
    scores: Array, allowed: Array, owners: Array, items: Array, hidden: Array, k: int
) -> tuple[Array, Array]:
    """Exact, with no full sort: the k best items lie in the k groups with the best maxima."""
    size = 1 << round(math.log2(len(scores) / k) / 2)  # as many groups as candidates
    # A byte for each score marks what is left out, so the scores themselves are only read.
    barred = jnp.broadcast_to(~allowed[:, None], scores.shape)
    barred = barred.at[jnp.where(hidden, items, len(scores)), owners].set(True, mode="drop")
    rest = ((0, -len(scores) % size), (0, 0))
    kept = jnp.pad(_kept(scores, barred), rest, constant_values=-jnp.inf)
    chosen = _top(kept.reshape(-1, size, scores.shape[1]).max(1).T, k)[1]
    # Kept in item order, because top_k breaks ties by position.
    items = (chosen.sort(1)[..., None] * size + jnp.arange(size)).reshape(len(chosen), -1)
    cells = items, jnp.arange(len(items))[:, None]
    best, places = _top(_kept(scores[cells], barred[cells] | (items >= len(scores))), k)
    return jnp.where(best > -jnp.inf, jnp.take_along_axis(items, places, 1), -1), best


def _kept(scores: Array, barred: Array) -> Array:
    return jnp.where(barred | jnp.isnan(scores), -jnp.inf, scores)


def _top(values: Array, k: int) -> Any:
    return jax.lax.top_k(jnp.where(values == 0, 0, values), k)  # -0 ties with 0


def best(scores: Array, k: int, allowed: np.ndarray, hidden: Rows) -> list[np.ndarray]:
    """The k best allowed rows of each column that its row of `hidden` lacks, and their scores."""
    rounded = min(max(16, 1 << (k - 1).bit_length()), len(scores))  # few sizes to compile
    entries = padded_entries(hidden, np.ones(len(hidden.columns), bool))
    return [np.array(found)[:, :k] for found in _best(scores, allowed, *entries, rounded)]


def strongest(left: Rows, right: Rows, k: int, diagonal: bool) -> Callable[[int, int], Any]:
    """Gives `neighbours.by_passes` the k largest positive entries in rows of left @ right."""
    placed, allowed = jax.device_put(right), np.ones(right.width, bool)
    lanes = min(max(4 * cells_at_once() // right.width, 8), 4096, left.shape[0])

    def block(first: int, stop: int) -> list[np.ndarray]:
        rows = np.arange(first, first + lanes, dtype=np.int32)
        own = np.where(diagonal, -1, rows)[:, None]
        hidden = Rows.of_lists(own, np.ones(own.shape, np.float32), right.width)
        return best(spread(left.take(np.where(rows < stop, rows, -1)), placed), k, allowed, hidden)

    def lists_of(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        found = [block(start, stop) for start in range(first, stop, lanes)]
        columns, values = (
            np.concatenate(part)[: stop - first] for part in zip(*found, strict=True)
        )
        return np.where(values > 0, columns, -1), values

    return lists_of
