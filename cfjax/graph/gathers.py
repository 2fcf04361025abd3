"""Operations on chosen rows of a table, none of which holds a pairs × width array.

`accumulate` and `dots` are bilinear, and each one's derivatives are made of the two. So they can
be differentiated in either mode, to any order.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.interpreters import ad

from cfjax._backend.device import by_device, native_call
from cfjax._backend.mesh import by_columns
from cfjax.graph.portable import portable_accumulate, portable_dots
from cfjax.graph.primitives import primitive


def _accumulate(*operands: Array, rows: int = 0) -> Array:
    def on_one_device(*args: Array) -> Array:
        result = jax.ShapeDtypeStruct((rows, args[-1].shape[1]), args[-1].dtype)
        portable = functools.partial(portable_accumulate, rows=rows)
        return by_device(*args, native=native_call("sparse.accumulate", result), portable=portable)

    return by_columns(on_one_device, operands[:3], operands[3:])


def _dots(left: Array, right: Array, a: Array, b: Array) -> Array:
    native = native_call("sparse.dots_between", jax.ShapeDtypeStruct(left.shape, a.dtype))
    on_one_device = functools.partial(by_device, native=native, portable=portable_dots)
    return by_columns(on_one_device, (left, right), [a, b], summed=True)


_accumulate_p = primitive(
    "accumulate", _accumulate, lambda *args, rows: (args[3], (rows, args[3].shape[1])), 3
)
_dots_p = primitive("dots", _dots, lambda left, right, a, b: (a, left.shape))


def accumulate(targets: Array, sources: Array, values: Array, x: Array, *, rows: int) -> Array:
    """A table of `rows` rows, to whose row targets[e] each entry adds values[e] · x[sources[e]]."""
    return _accumulate_p.bind(targets, sources, values.astype(x.dtype), x, rows=rows)


def dots(left: Array, right: Array, a: Array, b: Array) -> Array:
    """a[left] · b[right], for flat ids within the tables."""
    return _dots_p.bind(left, right, a, b)


def _accumulate_transposed(slope: Any, *operands: Any, rows: int) -> list[Any]:
    (targets, sources, values, x), slope = operands, ad.instantiate_zeros(slope)
    if ad.is_undefined_primal(values):
        return [None, None, dots(targets, sources, slope, x), None]
    return [None, None, None, accumulate(sources, targets, values, slope, rows=x.aval.shape[0])]


def _dots_transposed(slope: Any, left: Array, right: Array, a: Any, b: Any) -> list[Any]:
    slope = ad.instantiate_zeros(slope)
    if ad.is_undefined_primal(a):
        return [None, None, accumulate(left, right, slope, b, rows=a.aval.shape[0]), None]
    return [None, None, None, accumulate(right, left, slope, a, rows=b.aval.shape[0])]


def _bilinear(operation: Any, transposed: Any) -> None:
    ad.defjvp(
        operation,
        None,
        None,
        lambda da, i, j, a, b, **params: operation.bind(i, j, da, b, **params),
        lambda db, i, j, a, b, **params: operation.bind(i, j, a, db, **params),
    )
    ad.primitive_transposes[operation] = transposed


_bilinear(_accumulate_p, _accumulate_transposed)
_bilinear(_dots_p, _dots_transposed)


def _unit_entries(ids: Array, like: Array) -> tuple[Array, Array]:
    return jnp.arange(len(ids), dtype=ids.dtype), jnp.ones(len(ids), like.dtype)


def sum_rows(ids: Array, vectors: Array, *, rows: int) -> Array:
    """The transpose of `table[ids]`. XLA's own scatter is several times slower on a CPU."""
    return accumulate(ids, *_unit_entries(ids, vectors), vectors, rows=rows)


@jax.custom_jvp
def _take_rows(table: Array, ids: Array) -> Array:
    return table[ids]


@_take_rows.defjvp
def _take_rows_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Any]
) -> tuple[Array, Array]:
    table, ids = primals
    order, ones = _unit_entries(ids, table)
    return _take_rows(table, ids), accumulate(order, ids, ones, tangents[0], rows=len(ids))


def take_rows(table: Array, ids: Array) -> Array:
    """`table[ids]` for ids within the table, with a fast gradient."""
    return _take_rows(jnp.asarray(table), ids.ravel()).reshape(*ids.shape, table.shape[1])


@jax.custom_jvp
def _pair_scores(table: Array, left: Array, right: Array) -> Array:
    return dots(left, right, table, table)


@_pair_scores.defjvp
def _pair_scores_jvp(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    table, left, right = primals
    # Both ends in one call, so that the gradient fills one table and not two.
    ends = jnp.concatenate([left, right]), jnp.concatenate([right, left])
    return _pair_scores(*primals), dots(*ends, tangents[0], table).reshape(2, len(left)).sum(0)


def pair_scores(table: Array, left: Array, right: Array) -> Array:
    """table[left] · table[right], for ids within the table, broadcast against each other."""
    left, right = jnp.broadcast_arrays(left, right)
    return _pair_scores(jnp.asarray(table), left.ravel(), right.ravel()).reshape(left.shape)
