"""The sparse product as a JAX primitive, whose transpose reuses the forward kernel.

It computes factors[0] · A x + Σ factors[1 + m] · addends[m], one step of a filter's recurrence,
in one pass. Its operands are A's three CSR arrays, the same for Aᵀ, the factors, x, the addends.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from cfjax._backend.device import by_device, native_call
from cfjax._backend.mesh import by_columns
from cfjax.graph.gathers import portable_accumulate

MOST_ADDENDS = 3
_VALUES, _FACTORS, _X = 2, 6, 7  # positions among the operands

product_p = Primitive("cfjax_sparse_product")


def entry_rows(starts: Array, entries: int) -> Array:
    """The row of each entry of a CSR matrix."""
    return jnp.zeros(entries, jnp.int32).at[starts[1:]].add(1, mode="drop").cumsum(dtype=jnp.int32)


def _times(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    rows = entry_rows(starts, len(columns))
    return portable_accumulate(rows, columns, values, x, rows=len(starts) - 1)


def _portable(*operands: Array) -> Array:
    starts, columns, values, factors, x, *addends = operands
    terms = (factor * y for factor, y in zip(factors[1:], addends, strict=True))
    return sum(terms, factors[0] * _times(starts, columns, values, x))


def _shape(*operands: Any) -> Any:
    x = operands[_X]
    return x.update(shape=(operands[0].shape[0] - 1, x.shape[1]), weak_type=False)


def _compute(*operands: Array) -> Array:
    return by_columns(_on_one_device, operands[:_X], operands[_X:])


def _on_one_device(*operands: Array) -> Array:
    x = operands[_X]
    result = jax.ShapeDtypeStruct((len(operands[0]) - 1, x.shape[1]), x.dtype)
    native = native_call("sparse.product", result)
    return by_device(*operands[:3], *operands[_FACTORS:], native=native, portable=_portable)


def _jvp(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    matrix, (factors, x, *addends) = primals[:_FACTORS], primals[_FACTORS:]
    moving = [not isinstance(tangent, ad.Zero) for tangent in tangents]
    terms = [factors[m] * tangents[_X + m] for m in range(1, len(factors)) if moving[_X + m]]
    if moving[_X]:
        terms.append(product_p.bind(*matrix, factors[:1], tangents[_X]))
    if moving[_FACTORS]:
        plain = product_p.bind(*matrix, jnp.ones(1, x.dtype), x)
        terms += [tangents[_FACTORS][m] * y for m, y in enumerate([plain, *addends])]
    if moving[_VALUES]:
        terms.append(factors[0] * _times(matrix[0], matrix[1], tangents[_VALUES], x))
    result = product_p.bind(*primals)
    return result, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(result)


def _transpose(slope: Any, *operands: Any) -> list[Any]:
    slope, factors = ad.instantiate_zeros(slope), operands[_FACTORS]
    slopes: list[Any] = [None] * len(operands)
    if ad.is_undefined_primal(operands[_X]):
        slopes[_X] = product_p.bind(*operands[3:6], *operands[:3], factors[:1], slope)
    for m in range(1, len(factors)):
        if ad.is_undefined_primal(operands[_X + m]):
            slopes[_X + m] = factors[m] * slope
    return slopes


def _batch(operands: tuple[Array, ...], axes: tuple[int | None, ...]) -> tuple[Array, int]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(operand.shape[axis] for operand, axis in pairs if axis is not None)
    if all(axis is None for axis in axes[:_X]):
        # Columns are independent, so a batch of tables is one wider table.
        tables = [batching.bdim_at_front(table, axis, size) for table, axis in pairs[_X:]]
        wide = [table.swapaxes(0, 1).reshape(table.shape[1], -1) for table in tables]
        result = product_p.bind(*operands[:_X], *wide)
        return result.reshape(len(result), size, -1), 1

    def one(index: Array) -> Array:
        return product_p.bind(*(a if axis is None else a.take(index, axis) for a, axis in pairs))

    return jax.lax.map(one, jnp.arange(size)), 0


product_p.def_impl(jax.jit(_compute))
product_p.def_abstract_eval(_shape)
mlir.register_lowering(product_p, mlir.lower_fun(_compute, multiple_results=False))
ad.primitive_jvps[product_p] = _jvp
ad.primitive_transposes[product_p] = _transpose
batching.primitive_batchers[product_p] = _batch
