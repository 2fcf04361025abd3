"""Cells that hold Python objects, and cells that hold lists."""

from __future__ import annotations

import ast
import contextlib
import itertools
import re
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax.data.events import ranges, starts_of

if TYPE_CHECKING:
    import pandas as pd

_BRACKETED = re.compile(r"\s*(?:\[.*\]|\{.*\}|\(.*\))\s*", re.DOTALL)
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ENTRY = re.compile(rf"""\s*+(?:({_QUOTED})|([^,\[\]]+))""")
_SURELY_A_LIST = re.compile(rf"\s*\[\s*(?:(?:{_QUOTED})\s*[,\]]|\])")
_LIKELY_A_LIST = re.compile(rf"""\s*[\[({{][\s\[]*+(?:{_QUOTED}|\]|[\d\s.-]+\])|\s*[\[{{].*,""")
_RECORD = re.compile(rf"\s*\{{\s*(?:{_QUOTED})\s*:")


def objects(values: Iterable[Any]) -> np.ndarray:
    """A flat array, even of tuples."""
    return np.fromiter(values, object)


def factorized(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's index into the distinct cells, or -1 where it is missing; and those cells."""
    import pandas as pd

    if len(column) > 1000 and (column.dtype == "category" or hasattr(column.array, "_pa_array")):
        with contextlib.suppress(NotImplementedError):  # Arrow cannot do it for lists.
            codes, distinct = column.factorize()
            return codes.astype(np.int32), objects(distinct.tolist())
    cells = column.tolist()
    try:
        codes, values = _numbered(cells)
    except TypeError:
        codes, values = _numbered([hashable(cell) for cell in cells])
    missing = pd.isna(values)
    return np.where(missing, -1, np.cumsum(~missing) - 1).astype(np.int32)[codes], values[~missing]


def is_record(cell: Any) -> bool:
    """Whether it has named parts, as a struct or a JSON object has."""
    return isinstance(cell, str) and bool(_RECORD.match(cell))


def as_lists(values: np.ndarray) -> list[tuple[Any, ...]] | None:
    """The entries of each value, if the values are lists, or text such as `['a', 'b']`."""
    if values.dtype != object:
        return None
    cells = values.tolist()
    if tuple in set(map(type, cells)):
        return [cell if isinstance(cell, tuple) else (cell,) for cell in cells]
    if not all(isinstance(cell, str) for cell in cells):
        return None
    bracketed = set(filter(_BRACKETED.fullmatch, cells))
    if not any(map(_LIKELY_A_LIST.match, bracketed)) or any(map(is_record, bracketed)):
        return None
    if len(bracketed) < sum(bool(cell.strip()) for cell in cells):
        # Among other ids, brackets alone may be part of a name.
        bracketed = set(filter(_SURELY_A_LIST.match, bracketed))
    if not bracketed:
        return None
    return [_entries(cell) if cell in bracketed else (cell,) for cell in cells]


def split_at(values: np.ndarray, separator: str) -> list[tuple[str, ...]]:
    return [tuple(part.strip() for part in str(text).split(separator)) for text in values]


def flattened(
    codes: np.ndarray, lists: list[tuple[Any, ...]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One row for each entry of each row's list: its old row, its index, and the distinct entries.

    A row without entries stays, with the index -1.
    """
    leaves = [[*_leaves(entries)] or [None] for entries in lists] + [[None]]
    places, values = _numbered(list(itertools.chain.from_iterable(leaves)))
    missing = np.array([value is None or value != value for value in values])
    places = np.where(missing, -1, np.cumsum(~missing) - 1).astype(np.int32)[places]
    starts = starts_of(np.array([len(entries) for entries in leaves]))
    firsts, ends = starts[:-1][codes], starts[1:][codes]
    rows = np.repeat(np.arange(len(codes)), ends - firsts)
    return rows, places[ranges(firsts, ends)], values[~missing]


def _numbered(cells: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    index = dict(zip(dict.fromkeys(cells), itertools.count()))
    return np.fromiter(map(index.__getitem__, cells), np.int32, len(cells)), objects(index)


def hashable(cell: Any) -> Any:
    """Lists become tuples, and records text."""
    if isinstance(cell, set | frozenset):
        return tuple(sorted(cell, key=str))
    if isinstance(cell, list | tuple | np.ndarray):
        return tuple(map(hashable, cell))
    return str(cell) if isinstance(cell, dict | bytearray) else cell


def _leaves(entries: Iterable[Any]) -> Iterable[Any]:
    for entry in entries:
        yield from _leaves(entry) if isinstance(entry, tuple) else [entry]


def _entries(text: str) -> tuple[str, ...]:
    inner = text.strip()[1:-1]
    if re.fullmatch(r"[\d\s.-]*", inner):  # NumPy prints no commas.
        return tuple(inner.split())
    if _RECORD.match(inner):
        return (inner,)
    found = _ENTRY.findall(inner)
    return tuple(
        _unquoted(quoted) if quoted else bare.strip()
        for quoted, bare in found
        if bare.strip() not in ("null", "None", "nan")
    )


def _unquoted(text: str) -> str:
    if "\\" in text:
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError, ValueError):
            # JSON writes a character beyond 16 bits as two halves.
            return (
                ast.literal_eval(text.replace("\\/", "/"))
                .encode("utf-16", "surrogatepass")
                .decode("utf-16")
            )
    return text[1:-1]
