"""Users' histories on the host, and their passage to the device in fixed shapes."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_CHUNK_PER_COLUMN = 128


class Histories(NamedTuple):
    """Rows of a users × items matrix. Slicing SciPy's would cost as much as scoring a user."""

    starts: np.ndarray
    items: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, matrix: Any, rows: np.ndarray) -> "Histories":
        """Rows of a CSR matrix with sorted indices; row -1 is an empty history."""
        firsts = matrix.indptr[rows]
        lengths = np.maximum(matrix.indptr[rows + 1] - firsts, 0)
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        entries = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
        return cls(starts, matrix.indices[entries], matrix.data[entries])

    @classmethod
    def empty(cls, count: int) -> "Histories":
        return cls(np.zeros(count + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> np.ndarray:
        """The history that each entry belongs to."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.starts))

    def chunks(self, width: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """(history, item, weight) entries in arrays of one length, padded with zero weights.

        So a block compiles once, however long its histories are. There is at least one chunk.
        """
        size = _CHUNK_PER_COLUMN * max(width, 16)
        owners = self.owners
        for start in range(0, max(len(self.items), 1), size):
            chunk = np.zeros(size, np.int32), np.zeros(size, np.int32), np.zeros(size, np.float32)
            for padded, whole in zip(chunk, (owners, self.items, self.weights), strict=True):
                part = whole[start : start + size]
                padded[: len(part)] = part
            yield chunk

    def dense(self, num_items: int, width: int) -> Array:
        """[items, width], a history in each of the first columns."""
        block = None
        for chunk in self.chunks(width):
            block = _add_entries(block, *chunk, shape=(num_items, width))
        return block


@functools.partial(jax.jit, static_argnames="shape", donate_argnums=0)
def _add_entries(
    block: Array | None, owners: Array, items: Array, weights: Array, shape: tuple[int, int]
) -> Array:
    block = jnp.zeros(shape, weights.dtype) if block is None else block
    return block.at[items, owners].add(weights)
