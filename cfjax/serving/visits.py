"""The histories of people who need not be in the training data."""

import dataclasses
import numbers
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax.data import Events, Interactions, Vocabulary
from cfjax.data.events import as_weights
from cfjax.data.forms import is_matrix
from cfjax.serving import ids

_ONE = Vocabulary.range(1)


def histories_of(
    history: Any, training: Interactions, now: int | None, unknown: str
) -> tuple[Interactions, bool]:
    """Histories over the training data's items, and whether they came as a log of many people.

    Events without times happen `now`, in their order.
    """
    known, is_log = _parsed(history, training, unknown)
    if now is not None and known.events.times is None:
        times = np.full(known.events.size, now, np.int64)
        known = dataclasses.replace(known, events=known.events._replace(times=times))
    return known, is_log


def _parsed(history: Any, training: Interactions, unknown: str) -> tuple[Interactions, bool]:
    if is_matrix(history) and history.ndim == 1:
        history = history.todense()
    if _is_log(history, training.items):
        return _of_log(_read(history, training), training, unknown), True
    if isinstance(history, Mapping) and any(map(ids.is_collection, history.values())):
        return _of_log(_of_lists(history), training, unknown), True
    items, weights = _entries(history, training.items, unknown)
    if weights is not None:
        weights = weights[items >= 0]
    items = items[items >= 0].astype(np.int32)
    events = Events(np.array([0, len(items)], np.int32), items, weights=weights)
    weighted = weights is not None
    return Interactions(events, _ONE, training.items, weighted=weighted, ordered=True), False


def _is_log(history: Any, items: Vocabulary) -> bool:
    if isinstance(history, str):
        return bool(items.lookup(history)[0] < 0) and os.path.exists(history)  # noqa: PTH110
    return ids.is_table(history)


def _entries(history: Any, items: Vocabulary, unknown: str) -> tuple[np.ndarray, Any]:
    """One person's item indices, oldest first, and their weights if they have any."""
    if history is None:
        raise InputError("Expected a history: item ids, a mapping of them to weights, or a log.")
    if ids.is_labelled(history) and history.dtype.kind in "biuf":
        history = _of_series(history, items)
    if (row := ids.as_row(history, items, "item")) is not None:
        return np.flatnonzero(row), _weights(row[row != 0])
    weights = _weights(list(history.values())) if isinstance(history, Mapping) else None
    if isinstance(history, set | frozenset):  # its order changes from one process to the next
        history = sorted(history, key=str)
    return ids.lookup(items, ids.as_list(history, "item"), "item", unknown, "ignored"), weights


def _weights(given: Any) -> np.ndarray:
    """An item whose weight is 0 or less is seen, but no like."""
    if not all(isinstance(each, numbers.Real | np.bool_) for each in given):
        raise InputError("A history maps items to numbers, or people to lists of items.")
    if not np.isfinite(weights := np.array(given, float)).all():
        raise InputError("The weights of a history must be finite numbers.")
    return as_weights(weights.clip(0))


def _of_series(series: Any, items: Vocabulary) -> Any:
    """Numbers that are labelled by item, as `value_counts` gives them, are weights."""
    if not series.index.is_unique or (items.lookup(series.index) < 0).all():
        return series
    if series.dtype != bool and (items.lookup(series) >= 0).all():
        raise InputError(
            "Both the index and the values of this Series are item ids. Give .to_dict() for "
            "weights by item, or .tolist() for a list of items."
        )
    return series.to_dict()


def _of_lists(lists: Mapping[Any, Any]) -> Interactions:
    """From {person: items} or {person: {item: weight}}."""
    each = [ids.as_list(own, "item") for own in lists.values()]
    flat, weights = Vocabulary([item for own in each for item in own]), None
    if any(isinstance(own, Mapping) for own in lists.values()):
        parts = [
            own.values() if isinstance(own, Mapping) else [1] * len(listed)
            for own, listed in zip(lists.values(), each, strict=True)
        ]
        weights = _weights([weight for part in parts for weight in part])
    distinct, columns = np.unique(flat.ids, return_inverse=True)
    rows = np.repeat(np.arange(len(each)), [len(own) for own in each])
    people, items = Vocabulary(list(lists)), Vocabulary(distinct)
    return Interactions.from_indices(rows, columns, people, items, weights=weights, in_order=True)


def _read(source: Any, training: Interactions) -> Interactions:
    if is_matrix(source) or (hasattr(source, "dtype") and source.dtype.kind in "biuf"):
        source = Interactions.from_matrix(source, weighted=True)
    log = logs.read_more(source, like=training)
    if not log.bare:
        return log
    if len(log.items) != len(training.items):
        raise InputError(
            f"A matrix of histories needs a column for each of the {len(training.items):,} items "
            f"of rec.data.items, but it has {len(log.items):,}. Or give a table of ids."
        )
    return dataclasses.replace(log, items=training.items, bare=False)


def _of_log(log: Interactions, training: Interactions, unknown: str) -> Interactions:
    """In the training data's items, unit of time and kinds of event."""
    columns = training.items.lookup(log.items.ids)
    used = np.bincount(log.events.items, minlength=len(columns)) > 0
    ids.report_unknown(log.items.ids[used & (columns < 0)], "item", unknown, "ignored")
    log = log.renumbered(np.arange(len(log.users)), columns, log.users, training.items)
    nobody = training.events.of_users(np.zeros(0, int))
    # Times of another kind than the log's, such as a counter beside dates, give only an order.
    if log.events.times is None or bool(log.ticks_per_second) != bool(training.ticks_per_second):
        nobody = nobody._replace(times=None)
    if not log.kinds:
        nobody = nobody._replace(kinds=None)
    traits: Any = {"users": Vocabulary([]), "weighted": log.weighted, "ordered": log.ordered}
    return dataclasses.replace(training, events=nobody, repeats=None, **traits).extended(log)
