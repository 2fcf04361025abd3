"""Compiled code on tables whose columns are spread over a mesh.

XLA partitions plain JAX by itself, so a user's own loss or module needs nothing from here. It
cannot see into a kernel, so `by_columns` runs one on each device's share.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import NamedSharding, PartitionSpec

AXIS = "cfjax_columns"
COLUMNS, WHOLE = PartitionSpec(None, AXIS), PartitionSpec()


def mesh_of(*trees: Any) -> Any:
    """The mesh that any of the arrays is on, or None."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(trees))
    return next((mesh for mesh in meshes if AXIS in mesh.auto_axes), None)


def by_columns(
    function: Callable[..., Any],
    whole: Sequence[Any],
    tables: Sequence[Array] = (),
    *,
    summed: bool = False,
) -> Any:
    """`function(*whole, *tables)`, for a function that treats each column of the tables alone.

    Its result has the tables' columns, or else is `summed` over them.
    """
    mesh = mesh_of(whole, tables)
    if mesh is None:
        return function(*whole, *tables)

    def on_share(whole: Sequence[Any], tables: Sequence[Array]) -> Array:
        result = function(*whole, *tables)
        return jax.lax.psum(result, AXIS) if summed else result

    keeps_columns = bool(tables) and not summed
    result = jax.shard_map(
        on_share,
        mesh=mesh,
        in_specs=(WHOLE, COLUMNS),
        out_specs=COLUMNS if keeps_columns else WHOLE,
        check_vma=False,
    )(whole, [jnp.pad(table, ((0, 0), (0, -table.shape[1] % mesh.size))) for table in tables])
    return result[:, : tables[0].shape[1]] if keeps_columns else result


def side_by_side(left: Array, right: Array) -> Array:
    """Two tables as one. On a mesh their columns alternate, so that none changes device."""
    if mesh_of(left, right) is None:
        return jnp.concatenate([left, right], axis=1)
    return jnp.stack([left, right], axis=2).reshape(len(left), -1)


def layout(array: Any, table_shape: tuple[int, ...]) -> PartitionSpec:
    """The table is split, and so is whatever has its shape, such as an optimiser's moments."""
    return COLUMNS if jnp.shape(array) == table_shape else WHOLE


def keep_layout(tree: Any, table: Array) -> Any:
    """Holds a pytree to its `layout` on the table's mesh, if it has one."""
    mesh = mesh_of(table)
    if mesh is None:
        return tree
    shardings = jax.tree.map(lambda leaf: NamedSharding(mesh, layout(leaf, table.shape)), tree)
    return jax.lax.with_sharding_constraint(tree, shardings)
