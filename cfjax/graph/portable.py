"""The sparse operations in plain JAX, for GPUs and TPUs."""

import jax
import jax.numpy as jnp
from jax import Array

from cfjax.graph.ordering import portable_entry_rows

# They work through the entries in chunks of about this many cells.
_CHUNK_CELLS = 1 << 24


def _chunks(width: int, *entries: Array) -> tuple[Array, ...]:
    """Entry arrays cut into equal rows, padded with zeros."""
    total = len(entries[0])
    count = max(1, -(-total * width // _CHUNK_CELLS))
    size = -(-total // count)
    return tuple(jnp.pad(a, (0, count * size - total)).reshape(count, size) for a in entries)


def portable_accumulate(
    targets: Array, sources: Array, values: Array, x: Array, *, rows: int
) -> Array:
    """`accumulate` in plain JAX."""

    def add(total: Array, chunk: tuple[Array, ...]) -> tuple[Array, None]:
        to, source, value = chunk
        return total.at[to].add(value[:, None] * x[source]), None

    zeros = jnp.zeros((rows, x.shape[1]), x.dtype)
    if len(targets) == 0:
        return zeros
    return jax.lax.scan(add, zeros, _chunks(x.shape[1], targets, sources, values))[0]


def portable_dots(left: Array, right: Array, a: Array, b: Array) -> Array:
    chunks = _chunks(a.shape[1], left, right)
    scores = jax.lax.map(lambda ids: (a[ids[0]] * b[ids[1]]).sum(1), chunks)
    return scores.ravel()[: len(left)]


def portable_product(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    rows = portable_entry_rows(starts, len(columns))
    return portable_accumulate(rows, columns, values, x, rows=len(starts) - 1)
