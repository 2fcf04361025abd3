"""Turns the ids in a request into indices, under the caller's policy for unknown ones."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax.data import Interactions, Vocabulary

_log = logging.getLogger("cfjax")

POLICIES = ("error", "popular", "skip")
_PLAIN = {str, int, np.int64}


def is_collection(ids: Any) -> bool:
    return isinstance(ids, Iterable) and not isinstance(ids, str | bytes)


def as_list(ids: Any, noun: str) -> Any:
    """Ids as something that can be indexed by position. A lone id is a list of one."""
    if isinstance(ids, Vocabulary):
        return ids.ids
    if hasattr(ids, "__array__") or hasattr(ids, "shape"):
        shape = np.shape(ids)
        if len(shape) > 1 and (shape[1] > 1 and (shape[0] > 1 or hasattr(ids, "columns"))):
            raise InputError(f"Expected {noun} ids, not a table of shape {shape}. Give one column.")
        ids = np.ravel(np.asarray(ids))
    else:
        ids = list(ids) if is_collection(ids) else [ids]
    for kind in set(map(type, ids)) if getattr(ids, "dtype", "O") == "O" else [ids.dtype.type]:
        if issubclass(kind, bool | np.bool_ | Iterable) and not issubclass(kind, str | bytes):
            raise InputError(f"Expected {noun} ids, but one is a {kind.__name__}.")
    return ids


def as_row(given: Any, vocabulary: Vocabulary, noun: str) -> np.ndarray | None:
    """A mask, or a row of a matrix, as one number an id. It is None for anything else.

    Numbers are such a row if they are as many as the ids, and could be no list of distinct ids.
    """
    if isinstance(given, list | tuple) and given and isinstance(given[0], bool | np.bool_):
        given = np.asarray(given)
    if len(getattr(given, "shape", ())) != 1 or not hasattr(given, "__array__"):
        return None
    row = np.asarray(given)
    if row.dtype == object and len(row) and isinstance(row[0], bool | np.bool_):
        row = np.array([each is True or each is np.True_ for each in row])
    if row.dtype != bool:
        is_row = len(row) == len(vocabulary) > 2 and row.dtype.kind in "iuf"
        return row if is_row and (np.isin(row, (0, 1)).all() or (row == 0).sum() > 1) else None
    if len(row) != len(vocabulary):
        raise InputError(
            f"A mask needs one entry for each of the {len(vocabulary):,} {noun}s of "
            f"rec.data.{noun}s, not {len(row):,}."
        )
    return row


def is_labelled(given: Any) -> bool:
    """Whether it is a pandas Series whose index is more than a count of its rows."""
    index: Any = getattr(given, "index", None)
    if not hasattr(index, "names") or given.ndim != 1:
        return False
    return index.name is not None or index.dtype.kind not in "iu"


def is_table(given: Any) -> bool:
    """Whether it is a file, or has rows and columns in any of the forms that `read` takes."""
    if isinstance(given, Mapping):
        names = {str(key).removesuffix("_id") for key in given} if len(given) < 20 else ()
        return "user" in names and "item" in names
    if isinstance(given, list):
        return bool(given) and isinstance(given[0], Mapping)
    return isinstance(given, os.PathLike) or len(getattr(given, "shape", ())) == 2


def is_empty(table: Any) -> bool:
    """Whether a table in memory has no rows, which reading would refuse."""
    return (hasattr(table, "columns") or isinstance(table, list)) and not len(table)


def pairs_of(table: Any) -> tuple[np.ndarray, np.ndarray]:
    """The user id and the item id of each row."""
    if isinstance(table, Interactions):
        return table.users.ids[table.rows], table.items.ids[table.pairs.items]
    return (np.zeros(0, object),) * 2 if is_empty(table) else logs.read_pairs(table)


def report_unknown(missing: Any, noun: str, unknown: str, outcome: str) -> None:
    """Raises under the "error" policy, and otherwise says what became of the missing ids."""
    if unknown not in POLICIES:
        raise InputError(f"unknown must be one of {', '.join(POLICIES)}, not {unknown!r}.")
    if not len(missing):
        return
    shown = ", ".join(repr(str(each)[:80]) for each in missing[:5]) + ", ..." * (len(missing) > 5)
    found = f"{len(missing):,} {noun}{'s' * (len(missing) > 1)} not in the training data: {shown}"
    if unknown == "error":
        raise InputError(f'{found}. Set unknown to "popular" or "skip" to go on without them.')
    _log.warning("%s (%s).", found, outcome)


def lookup(vocabulary: Vocabulary, ids: Any, noun: str, unknown: str, outcome: str) -> np.ndarray:
    """The index of each of a list of ids, or -1 where the policy lets an unknown one pass."""
    indices = vocabulary.lookup(ids)
    missing = dict.fromkeys(ids[at] for at in np.flatnonzero(indices < 0))
    report_unknown(list(missing), noun, unknown, outcome)
    return indices


def resolve(
    vocabulary: Vocabulary, ids: Any, noun: str, unknown: str
) -> tuple[np.ndarray, np.ndarray]:
    """The indices to serve, with -1 for one that has no history, and each one's id."""
    if ids is None:
        return np.arange(len(vocabulary)), vocabulary.ids
    lone = ids[0] if type(ids) is list and len(ids) == 1 else ids
    if type(lone) in _PLAIN and unknown in POLICIES and (row := vocabulary.find(lone)) >= 0:
        return np.array([row], np.int32), vocabulary.ids[row : row + 1]
    ids = as_list(ids, noun)
    outcome = "skipped" if unknown == "skip" else "treated as new"
    indices = lookup(vocabulary, ids, noun, unknown, outcome)
    if unknown == "popular" and (indices < 0).any():
        labels = [ids[at] if row < 0 else vocabulary.ids[row] for at, row in enumerate(indices)]
        return indices, Vocabulary(labels).ids  # of one type, so that a file can hold them
    indices = indices[indices >= 0]
    return indices, vocabulary.ids[indices]


def one(vocabulary: Vocabulary, raw_id: Any, noun: str) -> int:
    index = -1 if is_collection(raw_id) else vocabulary.find(raw_id)
    if index < 0:
        raise InputError(f"The {noun} {raw_id!r} is not in the training data.")
    return index
