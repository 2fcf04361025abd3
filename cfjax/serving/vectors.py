"""A model's final vectors, for a nearest-neighbour index."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cfjax._base.files import PathLike, replacing
from cfjax.data.writing import write_table

_ROWS_A_FRAME = 1 << 14


class Vectors(NamedTuple):
    """A user's score for an item is the inner product of their vectors."""

    user_ids: np.ndarray
    user_vectors: np.ndarray
    item_ids: np.ndarray
    item_vectors: np.ndarray

    def save(self, path: PathLike) -> None:
        """An .npz file of these four arrays, or a table with the columns kind, id, v0, v1, ..."""
        if Path(path).suffix.lower() != ".npz":
            write_table(self._frames(), path)
            return
        arrays = {
            name: a.astype(str) if a.dtype == object else a for name, a in self._asdict().items()
        }
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _frames(self) -> Iterator[pd.DataFrame]:
        same_type = self.user_ids.dtype == self.item_ids.dtype
        for kind, ids, vectors in (("user", *self[:2]), ("item", *self[2:])):
            for start in range(0, len(ids), _ROWS_A_FRAME):
                rows = slice(start, start + _ROWS_A_FRAME)
                frame = pd.DataFrame(vectors[rows]).add_prefix("v")
                frame.insert(0, "id", ids[rows] if same_type else [str(each) for each in ids[rows]])
                frame.insert(0, "kind", kind)
                yield frame
