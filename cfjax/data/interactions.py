"""Who touched what: a sparse users x items matrix with the ids of its rows and columns."""

from __future__ import annotations

import dataclasses
import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from cfjax._base.errors import InputError
from cfjax.data.report import Report, count_dropped, new_report
from cfjax.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

INDEX_LIMIT = 2**31


def check_size(users: int, items: int, pairs: int) -> None:
    """Refuses a graph whose nodes, or whose edges in both directions, overflow 32-bit indices."""
    if int(users) + int(items) >= INDEX_LIMIT or 2 * int(pairs) >= INDEX_LIMIT:
        raise InputError(
            f"{users:,} users, {items:,} items and {pairs:,} pairs are too many for 32-bit "
            f"indices: users + items, and 2 x pairs, must each stay below {INDEX_LIMIT:,}. "
            "Use a part of the data."
        )


def usable_values(
    values: np.ndarray, min_value: float | None, positive: bool, report: Report
) -> np.ndarray:
    """A mask of the rows that their value keeps; the others are counted in `report`."""
    faults = {"no value": ~np.isfinite(values)}
    if min_value is not None:
        faults[f"value below {min_value:g}"] = values < min_value
    if positive:
        faults["value not positive"] = values <= 0
    keep = np.ones(len(values), bool)
    for reason, faulty in faults.items():
        count_dropped(report, reason, int(np.count_nonzero(keep & faulty)))
        keep &= ~faulty
    return keep


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Distinct (user, item) pairs. Build one with `read`, `from_matrix` or `from_indices`.

    Attributes:
      matrix: users x items, with sorted int32 indices, no repeats and no stored zeros. Its
        float32 values are all 1 unless the data was read with `weighted=True`.
      users: the id of each row.
      items: the id of each column.
      times: when each pair first occurred, as int64 aligned with `matrix.data`; or None.
      report: what reading did, ready for `json.dumps`. Parts of the data share their source's.
      bare: whether it came from a matrix, so that its ids are only row and column numbers.
      order: for an adjacency list, numbers that rise along each line, aligned like `times`.
      split_by: for a part that `split` made, its `by`.
    """

    matrix: sparse.csr_array
    users: Vocabulary
    items: Vocabulary
    times: np.ndarray | None = None
    report: Report = dataclasses.field(default_factory=lambda: new_report("memory"))
    bare: bool = False
    order: np.ndarray | None = None
    split_by: str | None = None

    def __post_init__(self) -> None:
        if self.shape != (len(self.users), len(self.items)):
            raise InputError(
                f"A matrix of shape {self.shape} does not fit {len(self.users):,} user ids and "
                f"{len(self.items):,} item ids."
            )
        check_size(*self.shape, len(self))

    @classmethod
    def from_indices(
        cls,
        rows: np.ndarray,
        columns: np.ndarray,
        users: Vocabulary,
        items: Vocabulary,
        *,
        weights: np.ndarray | None = None,
        times: np.ndarray | None = None,
        in_order: bool = False,
        report: Report | None = None,
    ) -> Interactions:
        """Builds from indices in any order. Repeats add their weights and keep the first time.

        `in_order` keeps the order of each user's items, as `order`.
        """
        keys = np.multiply(rows, len(items), dtype=np.int64)
        keys += columns
        if weights is None and times is None and not in_order:
            keys.sort()
        else:
            keys, order = _sort_with_order(keys)
        is_first = np.ones(len(keys), bool)
        is_first[1:] = keys[1:] != keys[:-1]
        firsts = np.flatnonzero(is_first)
        check_size(len(users), len(items), len(firsts))
        if report is None:
            report = new_report("memory") | {"rows": len(keys)}
        merged = report["repeats_merged"] + len(keys) - len(firsts)
        keys = keys[firsts]
        values = np.ones(len(keys), np.float32)
        if weights is not None:
            values = _as_weights(np.add.reduceat(np.asarray(weights, float)[order], firsts))
        if times is not None:
            times = np.minimum.reduceat(np.asarray(times, np.int64)[order], firsts)
        indptr = keys.searchsorted(np.arange(len(users) + 1) * len(items))
        keys %= len(items)
        matrix = csr(values, keys, indptr, len(items))
        places = np.minimum.reduceat(order, firsts) if in_order else None
        return cls(matrix, users, items, times, report | {"repeats_merged": merged}, order=places)

    @classmethod
    def from_matrix(
        cls, matrix: Any, *, weighted: bool = False, min_value: float | None = None
    ) -> Interactions:
        """Takes the positive entries of a users x items matrix. Ids are row and column numbers."""
        if len(matrix.shape) != 2:
            raise InputError(f"Expected a users x items matrix, but the shape is {matrix.shape}.")
        users, items = matrix.shape
        check_size(users, items, getattr(matrix, "nnz", 0))
        entries = sparse.coo_array(matrix)
        report = new_report("a matrix") | {"rows": entries.nnz}
        keep = usable_values(entries.data, min_value, True, report)
        data = cls.from_indices(
            entries.row[keep],
            entries.col[keep],
            Vocabulary.range(users),
            Vocabulary.range(items),
            weights=entries.data[keep] if weighted else None,
            report=report,
        )
        return dataclasses.replace(data, bare=True)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def rows(self) -> np.ndarray:
        """The user index of each pair, as `matrix.indices` is its item index."""
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.matrix.indptr))

    @property
    def weighted(self) -> bool:
        return bool((self.matrix.data != 1).any())

    def __len__(self) -> int:
        return int(self.matrix.nnz)

    def __repr__(self) -> str:
        traits = ", weighted" * self.weighted + ", with times" * (self.times is not None)
        return (
            f"Interactions({len(self.users):,} users, {len(self.items):,} items, "
            f"{len(self):,} pairs{traits}, from {self.report['source']})"
        )

    def select(self, mask: np.ndarray) -> Interactions:
        """The pairs where `mask`, aligned with `matrix.data`, is true. The ids stay the same."""
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != (len(self),):
            raise InputError(
                f"The mask needs one boolean for each of the {len(self):,} pairs, but it is "
                f"{mask.dtype} of shape {mask.shape}."
            )
        kept, whole = np.flatnonzero(mask), self.matrix
        indptr = kept.searchsorted(whole.indptr)
        return dataclasses.replace(
            self,
            matrix=csr(whole.data[kept], whole.indices[kept], indptr, self.shape[1]),
            times=None if self.times is None else self.times[kept],
            order=None if self.order is None else self.order[kept],
        )

    def reindex(self, users: Vocabulary, items: Vocabulary) -> Interactions:
        """The same pairs, numbered by other vocabularies, such as a model's.

        Ids that those lack are appended after theirs, so no pair is lost. A bare matrix has no
        ids to match by, and must have the shape (len(users), len(items)).
        """
        if self.users == users and self.items == items:
            return self
        expected = (len(users), len(items))
        if self.bare:
            if self.shape != expected:
                hint = " Its axes look swapped: transpose it." * (self.shape == expected[::-1])
                raise InputError(
                    f"The matrix has shape {self.shape}, but users x items is {expected}.{hint}"
                )
            return dataclasses.replace(self, users=users, items=items, bare=False)
        users, items = users.extended(self.users), items.extended(self.items)
        return Interactions.from_indices(
            users.lookup(self.users.ids)[self.rows],
            items.lookup(self.items.ids)[self.matrix.indices],
            users,
            items,
            weights=self.matrix.data if self.weighted else None,
            times=self.times,
            report=self.report,
        )

    def fingerprint(self) -> str:
        """A SHA-256 of the ids, pairs, weights and times."""
        arrays = [self.matrix.indptr, self.matrix.indices, self.matrix.data]
        arrays += [*self.users.to_arrays().values(), *self.items.to_arrays().values()]
        digest = hashlib.sha256()
        for array in arrays if self.times is None else [*arrays, self.times]:
            digest.update(f"{array.dtype}[{len(array)}]".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def to_frame(self) -> pd.DataFrame:
        """One row a pair: user_id and item_id, with weight and time where the data has them."""
        import pandas as pd

        columns = {
            "user_id": self.users.ids[self.rows],
            "item_id": self.items.ids[self.matrix.indices],
        }
        if self.weighted:
            columns["weight"] = self.matrix.data
        if self.times is not None:
            columns["time"] = self.times
        return pd.DataFrame(columns)


def csr(
    values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, items: int
) -> sparse.csr_array:
    """A matrix with 32-bit indices, from arrays that are sorted and free of repeats."""
    parts = (values, indices.astype(np.int32, copy=False), indptr.astype(np.int32, copy=False))
    return sparse.csr_array(parts, shape=(len(indptr) - 1, items))


def _sort_with_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted keys and their old places. Reuses the memory of `keys`."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys)
        return keys[order], order
    # Carrying the place in the low bits is several times faster than argsort.
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    order = keys & (2**bits - 1)
    keys >>= bits
    return keys, order


def _as_weights(sums: np.ndarray) -> np.ndarray:
    limits = np.finfo(np.float32)
    outside = ~((sums >= limits.tiny) & (sums <= limits.max))
    if outside.any():
        raise InputError(
            f"The weight {sums[outside][0]:g} is not a positive float32 number. Rescale the values."
        )
    return sums.astype(np.float32)
