"""Moving between a sparse matrix's compressed rows and its list of entries, under `jit`."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from cfjax._backend.device import by_device, native_call
from cfjax._backend.mesh import by_columns


def portable_entry_rows(starts: Array, entries: int) -> Array:
    """`entry_rows` in plain JAX. Entries past the last row get the number of rows."""
    firsts = jnp.zeros(entries, jnp.int32).at[starts[1:]].add(1, mode="drop")
    return firsts.cumsum(dtype=jnp.int32)


@jax.jit(static_argnums=1)
def entry_rows(starts: Array, entries: int) -> Array:
    """The row of each entry of a CSR matrix."""
    if not entries:
        return jnp.zeros(0, jnp.int32)
    native = native_call("ordering.entry_rows", jax.ShapeDtypeStruct((entries,), jnp.int32))
    portable = functools.partial(portable_entry_rows, entries=entries)
    return by_columns(functools.partial(by_device, native=native, portable=portable), [starts])


@jax.jit(static_argnums=1)
def by_key(keys: Array, size: int) -> tuple[Array, Array]:
    """The stable order of keys in `range(size)`, and where each key's run starts in it."""

    def portable(keys: Array) -> tuple[Array, Array]:
        counts = jnp.bincount(keys + 1, length=size + 1)
        return jnp.argsort(keys).astype(jnp.int32), counts.cumsum(dtype=jnp.int32)

    outputs = tuple(jax.ShapeDtypeStruct((n,), jnp.int32) for n in (len(keys), size + 1))
    native = native_call("ordering.by_key", outputs)
    return by_columns(functools.partial(by_device, native=native, portable=portable), [keys])
