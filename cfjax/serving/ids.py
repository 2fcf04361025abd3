"""Turns the ids in a request into indices, under the caller's policy for unknown ones."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data import Interactions, Vocabulary, read

_log = logging.getLogger("cfjax")

POLICIES = ("error", "popular", "skip")


def as_list(ids: Any) -> Any:
    """Ids as something that can be indexed by position. A lone id is a list of one."""
    if hasattr(ids, "__array__"):
        return np.ravel(np.asarray(ids))
    return list(ids) if isinstance(ids, Iterator) or _is_collection(ids) else [ids]


def _is_collection(ids: Any) -> bool:
    return hasattr(ids, "__iter__") and not isinstance(ids, str | bytes)


def report_unknown(missing: Any, noun: str, unknown: str, outcome: str) -> None:
    """Raises under the "error" policy, and otherwise says what became of the missing ids."""
    if unknown not in POLICIES:
        raise InputError(f"unknown must be one of {', '.join(POLICIES)}, not {unknown!r}.")
    if not len(missing):
        return
    shown = ", ".join(repr(str(each)) for each in missing[:5]) + ", ..." * (len(missing) > 5)
    found = f"{len(missing):,} {noun}{'s' * (len(missing) > 1)} not in the training data: {shown}"
    if unknown == "error":
        raise InputError(f"{found}. {outcome}")
    _log.warning("%s (%s).", found, outcome)


def resolve(
    vocabulary: Vocabulary, ids: Any, noun: str, unknown: str
) -> tuple[np.ndarray, np.ndarray]:
    """The indices to serve, with -1 for one that gets popular items, and each one's id."""
    if ids is None:
        return np.arange(len(vocabulary)), vocabulary.ids
    ids = as_list(ids)
    indices = vocabulary.lookup(ids)
    missing = np.flatnonzero(indices < 0)
    outcome = {"popular": "given the most popular items", "skip": "skipped"}
    advice = 'Set unknown to "popular" or "skip" to go on without them.'
    report_unknown([ids[at] for at in missing], noun, unknown, outcome.get(unknown, advice))
    if len(missing) and unknown == "popular":
        labels = vocabulary.ids[indices].tolist()
        for at in missing:
            labels[at] = ids[at]
        return indices, Vocabulary(labels).ids  # of one type, so that a file can hold them
    indices = indices[indices >= 0]
    return indices, vocabulary.ids[indices]


def one(vocabulary: Vocabulary, raw_id: Any, noun: str) -> int:
    index = vocabulary.lookup([raw_id])[0]
    if index < 0:
        raise InputError(f"The {noun} {raw_id!r} is not in the training data.")
    return int(index)


def allowed_items(items: Vocabulary, allow: Any, deny: Any) -> np.ndarray | None:
    """A mask of the items on `allow` and not on `deny`. Unknown ids are reported and ignored."""
    if allow is None and deny is None:
        return None
    mask = np.full(len(items), allow is None)
    for ids, value, noun in ((allow, True, "allowed item"), (deny, False, "denied item")):
        if ids is not None:
            mask[resolve(items, ids, noun, "skip")[0]] = value
    return mask


def is_log(history: Any, items: Vocabulary) -> bool:
    """Whether a history is a log of many people, and not one person's item ids."""
    if isinstance(history, str):
        return bool(items.lookup(history)[0] < 0) and Path(history).is_file()
    return isinstance(history, os.PathLike) or len(getattr(history, "shape", ())) == 2


def known_histories(
    history: Any, as_log: bool, training: Interactions, unknown: str
) -> Interactions:
    """Histories over the training data's items, without the items that it lacks."""
    if as_log:
        log = (
            history
            if isinstance(history, Interactions)
            else read(history, weighted=training.weighted)
        )
        people, items, owners, entries = log.users, log.items.ids, log.rows, log.matrix.indices
    else:
        people, items = Vocabulary.range(1), as_list(history)
        owners, entries = np.zeros(len(items), np.int32), np.arange(len(items))
    columns = training.items.lookup(items)[entries]
    kept = columns >= 0
    advice = 'Set unknown to "skip" or "popular" to ignore them.'
    missing = [items[at] for at in np.unique(entries[~kept])]
    report_unknown(missing, "item", unknown, advice if unknown == "error" else "ignored")
    weights = log.matrix.data[kept] if as_log and training.weighted else None
    return Interactions.from_indices(
        owners[kept], columns[kept], people, training.items, weights=weights
    )
