"""The sparse operations in plain JAX, for GPUs and TPUs.

Rows differ in length and XLA needs fixed shapes, so rows are cut into pieces of one size. Only a
row's last piece is padded, and a piece's row is worked out once for all its entries.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from cfjax.graph.ordering import portable_entry_rows


def cells_at_once() -> int:
    """How large a temporary array may be. A CPU wants it in the cache."""
    return 1 << 19 if jax.default_backend() == "cpu" else 1 << 24


def within(table: Array, ids: Array) -> Array:
    """`table[ids]`, without the work of wrapping and clamping them."""
    return table.at[ids].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _in_chunks(step: Callable[..., Any], state: Any, width: int, *entries: Array) -> Any:
    """`lax.scan` over equal chunks of the entry arrays, which are padded with zeros."""
    total = len(entries[0])
    count = max(1, -(-total * width // cells_at_once()))
    if count == 1:
        return step(state, entries)
    size = -(-total // count)
    chunks = tuple(jnp.pad(a, (0, count * size - total)).reshape(count, size) for a in entries)
    return jax.lax.scan(step, state, chunks)


@jax.jit(static_argnames="rows")
def portable_accumulate(
    targets: Array, sources: Array, values: Array, x: Array, *, rows: int
) -> Array:
    """`accumulate` in plain JAX."""

    def add(total: Array, chunk: tuple[Array, ...]) -> tuple[Array, None]:
        to, source, value = chunk
        return total.at[to].add(value[:, None] * within(x, source)), None

    zeros = jnp.zeros((rows, x.shape[1]), x.dtype)
    return _in_chunks(add, zeros, x.shape[1], targets, sources, values)[0] if x.size else zeros


@jax.jit
def portable_dots(left: Array, right: Array, a: Array, b: Array) -> Array:
    """`dots` in plain JAX."""

    def score(_: None, ids: tuple[Array, Array]) -> tuple[None, Array]:
        return None, (within(a, ids[0]) * within(b, ids[1])).sum(1)

    return _in_chunks(score, None, a.shape[1], left, right)[1].ravel()[: len(left)]


def _piece_size(usual_length: float) -> int:
    return 1 << min(max(int(usual_length), 1).bit_length() - 1, 4)


def _pieces_before(lengths: Array, size: int) -> Array:
    return jnp.pad(((lengths + size - 1) // size).cumsum(dtype=jnp.int32), (1, 0))


def _entries(firsts: Array, stops: Array, size: int) -> tuple[Array, Array]:
    """[size, pieces]: each piece's entries, and which are no padding. That repeats the last."""
    entries = firsts + jnp.arange(size, dtype=firsts.dtype)[:, None]
    return jnp.minimum(entries, jnp.maximum(stops - 1, 0)), entries < stops


@jax.jit
def portable_product(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    """A x. A piece is summed where it is gathered, so that only its sum is scattered, in order."""
    rows = len(starts) - 1
    zeros = jnp.zeros((rows, x.shape[1]), x.dtype)
    if not len(columns):
        return zeros
    size = _piece_size(len(columns) / rows)
    before = _pieces_before(jnp.diff(starts), size)
    most = (len(columns) + (size - 1) * rows) // size

    def add(total: Array, chunk: tuple[Array, ...]) -> tuple[Array, None]:
        owners, pieces = rows - chunk[0], chunk[1]
        firsts = starts[owners] + (pieces - before[owners]) * size
        entries, present = _entries(firsts, starts[owners + 1], size)
        sources, weights = jax.lax.optimization_barrier(
            (within(columns, entries), jnp.where(present, within(values, entries), 0))
        )  # or XLA finds them again for each column
        terms = (w[:, None] * within(x, ids) for w, ids in zip(weights, sources, strict=True))
        sums = functools.reduce(jnp.add, terms)
        return total.at[owners].add(sums, indices_are_sorted=True, mode="drop"), None

    # Rows are counted from the end, so that the zeros that pad a chunk fall past the last row.
    from_end = rows - portable_entry_rows(before, most)
    return _in_chunks(add, zeros, x.shape[1], from_end, jnp.arange(most, dtype=jnp.int32))[0]


def for_pieces(
    step: Callable[[Any, Array, Array, Array], Any],
    state: Any,
    firsts: Array,
    stops: Array,
    usual_length: float,
) -> Any:
    """Folds `step(state, spans, entries, present)` over the entries from firsts[s] to stops[s].

    `spans` [pieces] holds each piece's s, and the others are [size, pieces]. The loop is as long
    as the spans really are; at their `usual_length`, one turn is enough unless they are many.
    """
    if not len(firsts):
        return state
    size = _piece_size(usual_length / 2)
    before = _pieces_before(stops - firsts, size)
    block = min(int(len(firsts) * (1.25 * usual_length / size + 0.5)) + 1, cells_at_once() // size)

    def turn(index: Array, state: Any) -> Any:
        first = index * block
        spans = portable_entry_rows(jnp.maximum(before - first, 0), block)
        spans = jnp.minimum(spans, len(firsts) - 1)  # past its stop, so all padding
        offsets = first + jnp.arange(block, dtype=jnp.int32) - within(before, spans)
        begins = within(firsts, spans) + offsets * size
        return step(state, spans, *_entries(begins, within(stops, spans), size))

    return jax.lax.fori_loop(jnp.int32(0), (before[-1] + block - 1) // block, turn, state)
