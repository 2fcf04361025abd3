"""What is known about items apart from their events: categories, lists, titles and numbers."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.events import Pairs, are_rows, owners_of, ranges, starts_of
from cfjax.data.forms import csr
from cfjax.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from scipy import sparse

FLOAT = re.compile(r"[-+]?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d\d?)?", re.ASCII)
_BANDS = 10
_YES_OR_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
# Scripts without spaces have a word in each character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]{2,}")


class Attribute(NamedTuple):
    """One column: item i has the `values` at `indices[starts[i] : starts[i + 1]]`.

    `kind` says what makes items alike: equal "values", shared "words", or near "numbers".
    """

    starts: np.ndarray
    indices: np.ndarray
    values: Vocabulary
    kind: str

    @classmethod
    def of(
        cls, items: np.ndarray, codes: np.ndarray, values: np.ndarray, size: int, kind: str
    ) -> Attribute:
        """From pairs of an item index and a value's index. Values that no item has are left out."""
        keys = np.unique(items.astype(np.int64) << 32 | codes)
        used, indices = np.unique(keys & 0xFFFFFFFF, return_inverse=True)
        starts = starts_of(np.bincount(keys >> 32, minlength=size))
        return cls(starts, indices.astype(np.int32), Vocabulary(values[used]), kind)

    @property
    def matrix(self) -> sparse.csr_array:
        shape = len(self.starts) - 1, len(self.values)
        return csr(Pairs(self.starts, self.indices, None, None), shape)

    def tokens(self) -> sparse.csr_array:
        answers = [_YES_OR_NO.get(str(value).casefold()) for value in self.values.ids[:7]]
        if answers and None not in answers:  # Items are not alike for lacking the same thing.
            return self.matrix[:, np.flatnonzero(np.array(answers))]
        if self.kind == "values" or not len(self.values):
            return self.matrix
        if self.kind == "words":
            found = [_WORD.findall(str(text).casefold()) for text in self.values.ids]
            owners = np.repeat(np.arange(len(found)), [len(words) for words in found])
            flat = [word for words in found for word in words]
            names = Vocabulary(sorted(set(flat)))
            codes = names.lookup(flat)
        else:
            numbers = self.values.ids.astype(float)
            edges = np.quantile(numbers[self.indices], np.arange(1, _BANDS) / _BANDS)
            owners, codes = np.arange(len(numbers)), edges.searchsorted(numbers)
            names = Vocabulary.range(_BANDS)
        parts = Attribute.of(owners, codes, names.ids, len(self.values), "values")
        return (self.matrix @ parts.matrix).sign().sorted_indices()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Attributes:
    """A table of items. Build one with `read_attributes`.

    Attributes:
      items: the id of each row.
      columns: each column by its name.
    """

    items: Vocabulary
    columns: dict[str, Attribute]

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names."""
        return tuple(self.columns)

    def __repr__(self) -> str:
        return f"Attributes({len(self.items):,} items: {', '.join(self.names)})"

    def column(self, name: str) -> Attribute:
        """A column by its name, in any case."""
        found = [each for each in self.names if each.casefold() == str(name).casefold()]
        if name not in self.columns and len(found) != 1:
            raise InputError(f"The items have no attribute {name!r}, only {', '.join(self.names)}.")
        return self.columns[name if name in self.columns else found[0]]

    def values_of(self, column: str) -> tuple[sparse.csr_array, np.ndarray]:
        """An items x values matrix of 0 and 1, and the values as text."""
        found = self.column(column)
        return found.matrix, found.values.ids

    def tokens(self) -> sparse.csr_array:
        """An items x tokens matrix of 0 and 1, over all columns.

        A token is a category, an entry of a list, a word of a title, or a tenth of the items by
        some number.
        """
        from scipy import sparse

        return sparse.hstack([column.tokens() for column in self.columns.values()], format="csr")

    def reindex(self, items: Vocabulary) -> Attributes:
        """Exactly these items, in their order. Those that the table lacks have no values."""
        added = len(items) - len(self.items)
        if added >= 0 and np.array_equal(items.ids[: len(self.items)], self.items.ids):
            longer = {
                name: column._replace(starts=np.pad(column.starts, (0, added), "edge"))
                for name, column in self.columns.items()
            }
            return Attributes(items, longer)
        rows = self.items.lookup(items.ids)
        known = np.flatnonzero(rows >= 0)
        columns = {}
        for name, (starts, indices, values, kind) in self.columns.items():
            firsts, ends = starts[rows[known]], starts[rows[known] + 1]
            owners, codes = np.repeat(known, ends - firsts), indices[ranges(firsts, ends)]
            columns[name] = Attribute.of(owners, codes, values.ids, len(items), kind)
        return Attributes(items, columns)

    def merged(self, other: Attributes) -> Attributes:
        """The items and columns of both. In its columns, `other` replaces its items' values."""
        items = self.items.extended(other.items)
        rows, columns = items.lookup(other.items.ids), dict(self.reindex(items).columns)
        for name, new in other.columns.items():
            nothing = Attribute(np.zeros(1, np.int32), new.indices[:0], new.values, new.kind)
            old = columns.get(name, nothing)
            values, owners = old.values.extended(new.values), owners_of(old.starts)
            stays = ~np.isin(owners, rows)
            is_text = old.kind == "numbers" and not all(map(FLOAT.fullmatch, new.values.ids))
            columns[name] = Attribute.of(
                np.concatenate([owners[stays], rows[owners_of(new.starts)]]),
                np.concatenate([old.indices[stays], values.lookup(new.values.ids)[new.indices]]),
                values.ids,
                len(items),
                "values" if is_text else old.kind,
            )
        return Attributes(items, columns)

    def to_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        """Plain arrays, for `np.savez` without pickle. Their names start with `prefix`."""
        kinds = json.dumps({name: column.kind for name, column in self.columns.items()})
        arrays = {"kinds": np.frombuffer(kinds.encode(), np.uint8)} | self.items.to_arrays("items/")
        for at, column in enumerate(self.columns.values()):
            arrays |= {f"{at}/starts": column.starts, f"{at}/indices": column.indices}
            arrays |= column.values.to_arrays(f"{at}/values/")
        return {prefix + name: array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Attributes:
        """The inverse of `to_arrays`."""
        try:
            items, columns = Vocabulary.from_arrays(arrays, f"{prefix}items/"), {}
            for at, (name, kind) in enumerate(
                json.loads(arrays[f"{prefix}kinds"].tobytes()).items()
            ):
                starts, indices = (arrays[f"{prefix}{at}/{part}"] for part in ("starts", "indices"))
                values = Vocabulary.from_arrays(arrays, f"{prefix}{at}/values/")
                if not are_rows(starts, indices, (len(items), len(values))):
                    raise ValueError(f"the arrays of {name!r} do not fit together")
                columns[name] = Attribute(starts, indices, values, kind)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The stored attributes are damaged ({error}).") from error
        return cls(items, columns)
