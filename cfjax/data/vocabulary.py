"""Raw ids and their indices."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from cfjax._base.errors import InputError

# How a whole number is written after a stay in a float column: 17850.0.
FLOAT_SPELLING = r"(-?(?:0|[1-9][0-9]*))[.,]0"
_FLOAT_SPELLING = re.compile(FLOAT_SPELLING)
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,18})(?:[.,]0)?")


def id_text(raw_id: Any) -> str:
    """The text that stands for an id: 7, 7.0 and "7" all give "7"."""
    if isinstance(raw_id, float | np.floating) and float(raw_id).is_integer():
        return str(int(raw_id))
    return str(raw_id)


class Vocabulary:
    """Distinct ids in index order.

    `ids` is int64, or an object array of `str`: a fixed-width text array would give every id
    the room of the longest.
    """

    def __init__(self, ids: Iterable[Any]) -> None:
        array = _as_array(ids)
        if array.dtype.kind != "i":
            array = np.array(_texts(array), dtype=object)
        self._hold(array)

    def _hold(self, array: np.ndarray) -> None:
        self.ids: np.ndarray = array.view()
        self.ids.flags.writeable = False
        self._added: dict[str, int] = {}  # The text ids that `_index` lacks.

    @classmethod
    def _of(cls, array: np.ndarray) -> Vocabulary:
        """From an array that is already int64 or text."""
        vocabulary = cls.__new__(cls)
        vocabulary._hold(array)
        return vocabulary

    @classmethod
    def range(cls, size: int) -> Vocabulary:
        """The integer ids 0, 1, ..., size - 1."""
        return cls(np.arange(size))

    def __len__(self) -> int:
        return len(self.ids)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return self is other or np.array_equal(self.ids, other.ids)

    def __repr__(self) -> str:
        shown = ", ".join(repr(raw_id)[:40] for raw_id in self.ids[:3].tolist())
        return f"Vocabulary({len(self):,} ids: {shown}{', ...' if len(self) > 3 else ''})"

    def lookup(self, ids: Any) -> np.ndarray:
        """The index of each id, or -1 for an unknown one. A lone id counts as a list of one.

        Ids match by their text, so 7, 7.0 and "7" are one id, and "007" is another.
        """
        wanted = _as_array(ids)
        if not len(self):
            return np.full(len(wanted), -1, np.int32)
        if self.ids.dtype.kind == "i":
            whole: Any = True
            if wanted.dtype.kind != "i":
                wanted, whole = _integers(wanted)
            order, ascending = self._sorted
            places = np.minimum(ascending.searchsorted(wanted), len(self) - 1)
            return np.where((ascending[places] == wanted) & whole, order[places], -1)
        texts, index, added = _texts(wanted), self._index, self._added
        found = np.fromiter(map(index.get, texts, itertools.repeat(-1)), np.int32, len(texts))
        for miss in np.flatnonzero(found < 0).tolist():
            text = texts[miss]
            # Reading turns 17850.0 into 17850, but people copy ids from the file.
            if text not in added and (whole := _FLOAT_SPELLING.fullmatch(text)):
                text = whole[1]
            found[miss] = added.get(text, index.get(text, -1))
        return found

    def find(self, raw_id: Any) -> int:
        """`lookup` for one id, and far quicker where it is known and of the ids' own type."""
        if type(raw_id) is str and self.ids.dtype.kind != "i" and raw_id in self._index:
            return self._index[raw_id]
        if type(raw_id) is int and self.ids.dtype.kind == "i" and abs(raw_id) < 2**63:
            order, ascending = self._sorted
            place = ascending.searchsorted(raw_id)
            return (
                order.item(place) if place < len(order) and ascending.item(place) == raw_id else -1
            )
        return int(self.lookup([raw_id])[0])

    def extended(self, other: Vocabulary) -> Vocabulary:
        """These ids, followed by those of `other` that are new.

        Integer ids stay integers if the new ones spell integers, and otherwise turn to text.
        """
        if not len(self):
            return other
        new = other.ids[self.lookup(other.ids) < 0]
        if not len(new):
            return self
        # The longer vocabulary inherits the index, which takes far longer to build than to use.
        if self.ids.dtype.kind != "i":
            texts = _texts(new)
            longer = Vocabulary._of(np.concatenate([self.ids, np.array(texts, object)]))
            longer._index = self._index
            longer._added = self._added | dict(zip(texts, itertools.count(len(self))))
            return longer
        if new.dtype.kind != "i":
            numbers, whole = _integers(new)
            if not whole.all() or len(np.unique(numbers)) < len(new):
                return Vocabulary(np.concatenate([self.ids, new]))
            new = numbers
        longer = Vocabulary._of(np.concatenate([self.ids, new]))
        (order, ascending), ranks = self._sorted, np.argsort(new)
        places = ascending.searchsorted(new[ranks])
        longer._sorted = (
            np.insert(order, places, len(self) + ranks),
            np.insert(ascending, places, new[ranks]),
        )
        return longer

    def to_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        """Plain numeric arrays, for `np.savez` without pickle. Their names start with `prefix`."""
        if self.ids.dtype.kind == "i":
            return {f"{prefix}ids": self.ids}
        return {
            f"{prefix}utf8": np.frombuffer("".join(self.ids).encode(), np.uint8),
            f"{prefix}lengths": np.fromiter(map(len, self.ids), np.int64, len(self)),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Vocabulary:
        """The inverse of `to_arrays`; `arrays` may be an open .npz file."""
        if f"{prefix}ids" in arrays:
            return cls(arrays[f"{prefix}ids"])
        text = arrays[f"{prefix}utf8"].tobytes().decode()
        bounds = [0, *np.cumsum(arrays[f"{prefix}lengths"]).tolist()]
        if bounds[-1] != len(text):
            raise InputError("The stored ids are damaged: their lengths do not match their text.")
        texts = [text[start:end] for start, end in itertools.pairwise(bounds)]
        return cls._of(np.array(texts, object)) if texts else cls([])

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.ids, kind="stable").astype(np.int32)
        return order, self.ids[order]

    @cached_property
    def _index(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), itertools.count()))


def _as_array(ids: Any) -> np.ndarray:
    """A flat array: int64 if every id is an integer that fits, otherwise of Python objects."""
    if hasattr(ids, "__array__"):
        array = np.ravel(np.asarray(ids))
        if np.can_cast(array.dtype, np.int64) and array.dtype != bool:
            return array.astype(np.int64, copy=False)
        values = array.tolist()
    else:
        values = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    whole = all(isinstance(value, int | np.integer) and abs(int(value)) < 2**63 for value in values)
    return np.fromiter(values, np.int64 if whole else object, len(values))


def _integers(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each id as int64, and whether it spells one."""
    matches = (_INTEGER.fullmatch(text) for text in _texts(ids))
    numbers = [int(match[1]) if match else 2**63 for match in matches]
    whole = np.array([-(2**63) <= number < 2**63 for number in numbers], bool)
    return np.where(whole, np.array(numbers, object), 0).astype(np.int64), whole


def _texts(ids: np.ndarray) -> list[str]:
    return [value if type(value) is str else id_text(value) for value in ids.tolist()]
