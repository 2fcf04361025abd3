"""A sparse matrix as three plain arrays, which kernels read and files hold as they are."""

from typing import Any

import numpy as np

from cfjax._base.tree import Tree, array, static
from cfjax.data.events import owners_of, starts_of


def runs(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, Any]:
    """The starts of some compressed rows, and an index of their entries. Row -1 is empty."""
    if len(rows) == 1 and rows[0] >= 0:
        first, stop = starts[rows[0] : rows[0] + 2].tolist()
        return np.array([0, stop - first], np.int32), slice(first, stop)
    firsts = starts[rows]
    lengths = np.maximum(starts[rows + 1] - firsts, 0)
    new = starts_of(lengths)
    return new, np.arange(new[-1]) + np.repeat(firsts - new[:-1], lengths)


class Rows(Tree):
    """Row r holds the entries from starts[r] to starts[r + 1]. Build one with `Rows.of`."""

    starts: Any = array("rows + 1")
    columns: Any = array("entries")
    values: Any = array("entries")
    width: int = static()

    @classmethod
    def of(cls, matrix: Any) -> "Rows":
        """From a SciPy or a dense matrix. The columns of each row come out in order."""
        import scipy.sparse as sp

        matrix = sp.csr_array(matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        starts, columns = (np.asarray(a, np.int32) for a in (matrix.indptr, matrix.indices))
        return cls(starts, columns, np.asarray(matrix.data, np.float32), int(matrix.shape[1]))

    @classmethod
    def of_lists(cls, columns: np.ndarray, values: np.ndarray, width: int) -> "Rows":
        """From two [rows, k] arrays, in which the column -1 is padding."""
        present = columns >= 0
        return cls(starts_of(present.sum(1)), columns[present], values[present], width)

    @classmethod
    def empty(cls, rows: int, width: int) -> "Rows":
        return cls(np.zeros(rows + 1, np.int32), np.zeros(0, np.int32), np.zeros(0, "f"), width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.width

    @property
    def arrays(self) -> tuple[Any, Any, Any]:
        return self.starts, self.columns, self.values

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> np.ndarray:
        return owners_of(self.starts)

    def to_scipy(self) -> Any:
        import scipy.sparse as sp

        return sp.csr_array((self.values, self.columns, self.starts), self.shape)

    def transposed(self) -> "Rows":
        return Rows.of(self.to_scipy().T)

    def scaled(self, rows: Any = None, columns: Any = None) -> "Rows":
        """diag(rows) · self · diag(columns)."""
        values = self.values if rows is None else self.values * np.repeat(rows, self.lengths)
        values = values if columns is None else values * columns[self.columns]
        return Rows(self.starts, self.columns, values.astype("f", copy=False), self.width)

    def take(self, indices: np.ndarray, axis: int = 0) -> "Rows":
        """Some rows, of which -1 is an empty one; or some columns."""
        if axis:
            return Rows.of(self.to_scipy()[:, indices])
        starts, entries = runs(self.starts, indices)
        return Rows(starts, self.columns[entries], self.values[entries], self.width)

    def select(self, mask: np.ndarray) -> "Rows":
        """The entries where a mask is true."""
        kept = np.flatnonzero(mask)
        starts = kept.searchsorted(self.starts).astype(np.int32)
        return Rows(starts, self.columns[kept], self.values[kept], self.width)

    def leading(self, count: int) -> "Rows":
        """The first entries of each row."""
        return self.select(
            np.arange(len(self.columns)) < np.repeat(self.starts[:-1] + count, self.lengths)
        )

    def grown(self, axis: int, size: int) -> "Rows":
        if axis:
            return self.replace(width=size)
        return self.replace(starts=np.pad(self.starts, (0, size - self.shape[0]), "edge"))

    def is_sound(self) -> bool:
        starts, columns = self.starts, self.columns
        kinds = [each.dtype for each in self.arrays] == [np.int32, np.int32, np.float32]
        spans = len(starts) > 0 and starts[0] == 0 and starts[-1] == len(columns)
        inside = not len(columns) or 0 <= columns.min() <= columns.max() < self.width
        return bool(kinds and spans and inside and (self.lengths >= 0).all())
