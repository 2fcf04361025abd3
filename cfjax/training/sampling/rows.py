"""Searching the sorted rows of a sparse matrix, in a fixed number of steps."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax._backend.device import by_device, native_call, on_native_cpu
from cfjax._backend.mesh import by_columns
from cfjax.graph.ordering import by_key, entry_rows
from cfjax.graph.portable import for_pieces, within


def _place(keys: Array, first: Array, count: int, wanted: Array) -> Array:
    """The first of `count` sorted keys from `first` on that is not below `wanted`, or the last."""
    while count > 1:  # unrolled, since an accelerator would launch a kernel for each turn
        half = count // 2
        first = jnp.where(within(keys, first + (half - 1)) < wanted, first + half, first)
        count -= half
    return first


class SortedRows(struct.PyTreeNode):
    """Row r holds the items from starts[r] to starts[r + 1], in order."""

    starts: Array
    items: Array
    num_items: int = struct.field(pytree_node=False)
    search_steps: int = struct.field(pytree_node=False)
    by_item: tuple[Array, Array] | None = None  # the transpose's starts and rows, for accelerators

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "SortedRows":
        starts, items = (
            jax.device_put(np.asarray(a, np.int32)) for a in (matrix.indptr, matrix.indices)
        )
        longest = int(np.diff(matrix.indptr).max())
        rows = cls(starts, items, matrix.shape[1], longest.bit_length())
        return rows if on_native_cpu() else rows.replace(by_item=rows._transposed())

    @jax.jit
    def _transposed(self) -> tuple[Array, Array]:
        order, starts = by_key(self.items, self.num_items)
        return starts, entry_rows(self.starts, len(self.items))[order]

    def lengths(self, rows: Array) -> Array:
        return self.starts[rows + 1] - self.starts[rows]

    def _portable_contains(self, rows: Array, items: Array) -> Array:
        """It looks for each item's own rows in the group: there are far fewer than R × M."""
        (groups, size), count = rows.shape, items.shape[1]
        starts, holders = self.by_item or self._transposed()
        members = jnp.sort(rows, axis=1).ravel()

        def mark(found: Array, slots: Array, entries: Array, present: Array) -> Array:
            wanted = within(holders, entries)
            places = _place(members, slots // count * size, size, wanted)
            hit = present & (within(members, places) == wanted)
            return found.at[jnp.where(hit, places, len(found)), slots % count].set(
                True, mode="drop"
            )

        firsts, stops = starts[items.ravel()], starts[items.ravel() + 1]
        nothing = jnp.zeros((rows.size, count), bool)
        found = for_pieces(mark, nothing, firsts, stops, len(holders) / self.num_items)
        return within(found, _place(members, jnp.arange(groups)[:, None] * size, size, rows))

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
        starts, lengths = self.starts[rows], self.lengths(rows)
        missing = jnp.maximum(self.num_items - lengths, 1)
        rank = jax.random.randint(key, rows.shape, 0, missing, jnp.int32)

        def refine(level: Array, skipped: Array) -> Array:
            trial = skipped + (jnp.int32(1) << jnp.int32(self.search_steps - 1 - level))
            before = self.items[starts + trial - 1] - trial < rank
            return jnp.where((trial <= lengths) & before, trial, skipped)

        unroll = not on_native_cpu()  # a loop compiles sooner
        skipped = jax.lax.fori_loop(0, self.search_steps, refine, 0 * rank, unroll=unroll)
        return jnp.minimum(rank + skipped, self.num_items - 1)
