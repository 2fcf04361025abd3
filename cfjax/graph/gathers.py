"""Operations on chosen rows of a table, none of which holds a pairs × width array."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from cfjax._backend.device import by_device, native_call
from cfjax._backend.mesh import by_columns

# The portable forms work through the entries in chunks of about this many cells.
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


def accumulate(targets: Array, sources: Array, values: Array, x: Array, *, rows: int) -> Array:
    """A table of `rows` rows, to whose row targets[e] each entry adds values[e] · x[sources[e]]."""

    def on_one_device(*args: Array) -> Array:
        result = jax.ShapeDtypeStruct((rows, args[-1].shape[1]), x.dtype)
        portable = functools.partial(portable_accumulate, rows=rows)
        return by_device(*args, native=native_call("sparse.accumulate", result), portable=portable)

    return by_columns(on_one_device, (targets, sources, values.astype(x.dtype)), [x])


def sum_rows(ids: Array, vectors: Array, *, rows: int) -> Array:
    """The transpose of `table[ids]`. XLA's own scatter is several times slower on a CPU."""
    order = jnp.arange(len(ids), dtype=ids.dtype)
    return accumulate(ids, order, jnp.ones(len(ids), vectors.dtype), vectors, rows=rows)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _take_rows(table: Array, ids: Array, rows: int) -> Array:
    return table[ids]


_take_rows.defvjp(
    lambda table, ids, rows: (table[ids], ids),
    lambda rows, ids, slope: (sum_rows(ids, slope, rows=rows), None),
)


def take_rows(table: Array, ids: Array) -> Array:
    """`table[ids]` for ids within the table, with a fast gradient."""
    return _take_rows(table, ids.ravel(), len(table)).reshape(*ids.shape, -1)


def _portable_dots(table: Array, left: Array, right: Array) -> Array:
    chunks = _chunks(table.shape[1], left, right)
    scores = jax.lax.map(lambda ids: (table[ids[0]] * table[ids[1]]).sum(1), chunks)
    return scores.ravel()[: len(left)]


@jax.custom_vjp
def _dots(table: Array, left: Array, right: Array) -> Array:
    native = native_call("sparse.dots", jax.ShapeDtypeStruct(left.shape, table.dtype))

    def on_one_device(left: Array, right: Array, table: Array) -> Array:
        return by_device(table, left, right, native=native, portable=_portable_dots)

    return by_columns(on_one_device, (left, right), [table], summed=True)


def _dots_backward(saved: tuple[Array, Array, Array], slope: Array) -> tuple[Array, None, None]:
    table, left, right = saved
    targets, sources = jnp.concatenate([left, right]), jnp.concatenate([right, left])
    return accumulate(targets, sources, jnp.tile(slope, 2), table, rows=len(table)), None, None


_dots.defvjp(lambda *args: (_dots(*args), args), _dots_backward)


def pair_scores(table: Array, left: Array, right: Array) -> Array:
    """table[left] · table[right], for ids within the table, broadcast against each other."""
    left, right = jnp.broadcast_arrays(left, right)
    return _dots(table, left.ravel(), right.ravel()).reshape(left.shape)
