"""The sparse product as a JAX primitive, whose transpose reuses the forward kernel.

It computes factors[0] · A x + Σ factors[1 + m] · addends[m], one step of a filter's recurrence,
in one pass. Its operands are A's three CSR arrays, the same for Aᵀ, the factors, x, the addends.
The result is a function of A's own values: Aᵀ only serves the derivatives.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.interpreters import ad

from cfjax._backend.device import by_device, native_call
from cfjax._backend.mesh import by_columns
from cfjax.graph.gathers import dots
from cfjax.graph.ordering import entry_rows
from cfjax.graph.portable import portable_product
from cfjax.graph.primitives import primitive

MOST_ADDENDS = 3
_VALUES, _MIRRORED, _FACTORS, _X = 2, 5, 6, 7  # positions among the operands


def _portable(*operands: Array) -> Array:
    starts, columns, values, factors, x, *addends = operands
    terms = (factor * y for factor, y in zip(factors[1:], addends, strict=True))
    return sum(terms, factors[0] * portable_product(starts, columns, values, x))


def _compute(*operands: Array) -> Array:
    return by_columns(_on_one_device, operands[:_X], operands[_X:])


def _result(*operands: Any) -> tuple[Any, tuple[int, int]]:
    return operands[_X], (operands[0].shape[0] - 1, operands[_X].shape[1])


def _on_one_device(*operands: Array) -> Array:
    x, shape = _result(*operands)
    native = native_call("sparse.product", jax.ShapeDtypeStruct(shape, x.dtype))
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
        change = list(matrix)
        for position in (_VALUES, _MIRRORED):
            change[position] = ad.instantiate_zeros(tangents[position])
        terms.append(product_p.bind(*change, factors[:1], x))
    result = product_p.bind(*primals)
    return result, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(result)


def _transpose(slope: Any, *operands: Any) -> list[Any]:
    slope, factors = ad.instantiate_zeros(slope), operands[_FACTORS]
    slopes: list[Any] = [None] * len(operands)
    if ad.is_undefined_primal(operands[_VALUES]):
        rows = entry_rows(operands[0], len(operands[1]))
        slopes[_VALUES] = factors[0] * dots(rows, operands[1], slope, operands[_X])
    if ad.is_undefined_primal(operands[_X]):
        slopes[_X] = product_p.bind(*operands[3:6], *operands[:3], factors[:1], slope)
    for m in range(1, len(factors)):
        if ad.is_undefined_primal(operands[_X + m]):
            slopes[_X + m] = factors[m] * slope
    return slopes


product_p = primitive("sparse_product", _compute, _result, _X)
ad.primitive_jvps[product_p] = _jvp
ad.primitive_transposes[product_p] = _transpose
