"""Declares an operation whose CPU form is a kernel, which JAX cannot see into, as a primitive."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jax.sharding import PartitionSpec


def primitive(
    name: str,
    compute: Callable[..., Array],
    result: Callable[..., tuple[Any, tuple[int, ...]]],
    first_table: int | None = None,
) -> Any:
    """A primitive that works under `jit` and `vmap`; its caller adds the derivatives.

    `result` gives the operand whose type the result has, and the result's shape. The operands
    from `first_table` on are tables whose columns the operation treats one by one.
    """
    declared = Primitive(f"cfjax_{name}")

    def abstract(*operands: Any, **params: Any) -> Any:
        like, shape = result(*operands, **params)
        sharding = like.sharding.update(spec=PartitionSpec(*[None] * len(shape)))
        return like.update(shape=shape, weak_type=False, sharding=sharding)

    def batch(mapped: Any, operands: Any, axes: Any, **params: Any) -> tuple[Array, int | None]:
        pairs, size = list(zip(operands, axes, strict=True)), mapped.size
        if all(axis is None for axis in axes):
            return declared.bind(*operands, **params), None
        if all(axis is None for axis in axes[:first_table]):
            # A batch of tables is one wider table.
            tables = [batching.bdim_at_front(*pair, size) for pair in pairs[first_table:]]
            wide = [table.swapaxes(0, 1).reshape(table.shape[1], -1) for table in tables]
            joined = declared.bind(*operands[:first_table], *wide, **params)
            return joined.reshape(len(joined), size, -1), 1

        def one(index: Array) -> Array:
            chosen = (a if axis is None else jnp.take(a, index, axis) for a, axis in pairs)
            return declared.bind(*chosen, **params)

        return jax.lax.map(one, jnp.arange(size)), 0

    declared.def_impl(jax.jit(compute, static_argnames=tuple(compute.__kwdefaults__ or ())))
    declared.def_abstract_eval(abstract)
    mlir.register_lowering(declared, mlir.lower_fun(compute, multiple_results=False))
    batching.fancy_primitive_batchers[declared] = batch
    return declared
