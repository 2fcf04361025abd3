"""Users' histories on the host, and their passage to the device in fixed shapes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np


class Entries(NamedTuple):
    """Some of a block's history entries."""

    owners: Any
    items: Any
    weights: Any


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

    def chunks(self, size: int) -> Iterator[Entries]:
        """The entries in arrays of one size, padded with zero weights; at least one chunk.

        So a block compiles once, however long its histories are.
        """
        whole = (self.owners, self.items, self.weights)
        for start in range(0, max(len(self.items), 1), size):
            chunk = Entries(*(np.zeros(size, kind) for kind in (np.int32, np.int32, np.float32)))
            for padded, array in zip(chunk, whole, strict=True):
                part = array[start : start + size]
                padded[: len(part)] = part
            yield chunk
