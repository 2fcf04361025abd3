"""Searching the sorted rows of a sparse matrix, in a fixed number of steps."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax._backend.device import by_device, native_call
from cfjax._backend.mesh import by_columns


class SortedRows(struct.PyTreeNode):
    """Row r holds the items from starts[r] to starts[r + 1], in order."""

    starts: Array
    items: Array
    num_items: int = struct.field(pytree_node=False)
    search_steps: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "SortedRows":
        starts, items = (
            jax.device_put(np.asarray(a, np.int32)) for a in (matrix.indptr, matrix.indices)
        )
        longest = int(np.diff(matrix.indptr).max())
        return cls(starts, items, matrix.shape[1], longest.bit_length())

    def lengths(self, rows: Array) -> Array:
        return self.starts[rows + 1] - self.starts[rows]

    def _count_while(self, rows: Array, holds: Callable[[Array], Array]) -> Array:
        """Binary search: how many leading entries of each row satisfy `holds(entry)`."""
        starts, lengths = self.starts[rows], self.lengths(rows)

        def refine(level: Array, count: Array) -> Array:
            trial = count + (jnp.int32(1) << jnp.int32(self.search_steps - 1 - level))
            return jnp.where((trial <= lengths) & holds(starts + trial - 1), trial, count)

        return jax.lax.fori_loop(0, self.search_steps, refine, jnp.zeros(rows.shape, jnp.int32))

    def _portable_contains(self, rows: Array, items: Array) -> Array:
        rows, items = jnp.broadcast_arrays(rows[..., None], items[:, None])
        entries = self.starts[rows] + self._count_while(rows, lambda at: self.items[at] < items)
        return (entries < self.starts[rows + 1]) & (self.items[entries] == items)

    def contains(self, rows: Array, items: Array) -> Array:
        """[G, R, M]: whether each of a group's rows [G, R] has each of its items [G, M]."""
        result = jax.ShapeDtypeStruct((*rows.shape, items.shape[1]), bool)
        kernel = native_call("sparse.contains", result)
        on_one_device = functools.partial(
            by_device,
            native=lambda own, rows, items: kernel(own.starts, own.items, rows, items),
            portable=SortedRows._portable_contains,
        )
        return by_columns(on_one_device, (self, rows, items))

    def lacking(self, key: Array, rows: Array) -> Array:
        """For each row, a uniform draw from the items it lacks (any item, if it lacks none).

        It draws a rank among the missing items and counts the present ones before it: no retries.
        """
        missing, starts = self.num_items - self.lengths(rows), self.starts[rows]
        rank = jax.random.randint(key, rows.shape, 0, jnp.maximum(missing, 1), jnp.int32)
        skipped = self._count_while(rows, lambda at: self.items[at] - (at - starts) <= rank)
        return jnp.minimum(rank + skipped, self.num_items - 1)
