"""What a fitted model becomes when events are added, or users forgotten."""

import dataclasses
from typing import Any

import numpy as np

from cfjax import data as logs
from cfjax.serving.catalogue import with_attributes
from cfjax.serving.storage import Fitted

_SCORERS = ("scorer", "popularity")


def updated(fitted: Fitted, events: Any, items: Any, reading: dict[str, Any]) -> dict[str, Any]:
    """The fields that change with more events, more attributes, or both."""
    before, attributes = fitted.data, fitted.attributes
    if events is None:
        after, added = before, before.select_events(np.zeros(before.events.size, bool))
    else:
        after, added = before.merged(logs.read_more(events, like=before, **reading))
    if items is not None:
        table = logs.read_attributes(items)
        after, attributes = with_attributes(
            after, attributes.merged(table) if attributes else table
        )
        added = dataclasses.replace(added, items=after.items)
    elif attributes and after.items is not before.items:
        attributes = attributes.reindex(after.items)
    scorers = {name: getattr(fitted, name).updated(before, after, added) for name in _SCORERS}
    params = _grown(fitted.params, before.shape, after.shape)
    return scorers | {"data": after, "attributes": attributes, "params": params}


def _grown(params: dict[str, Any], old: tuple[int, int], new: tuple[int, int]) -> dict[str, Any]:
    """With rows of zeros for the new users and items, which a warm start draws afresh."""
    if old == new or "table" not in params:
        return params
    table = np.asarray(params["table"])
    users, items = (np.zeros((n, *table.shape[1:]), table.dtype) for n in np.subtract(new, old))
    return params | {"table": np.concatenate([table[: old[0]], users, table[old[0] :], items])}


def without_users(fitted: Fitted, rows: np.ndarray) -> dict[str, Any]:
    """The fields that change when these distinct users leave."""
    data = fitted.data
    users, nodes = len(data.users), sum(data.shape)

    def cut(part: Any) -> Any:
        """Parameters declare no axes, but those with a row for each user or node begin with it."""
        if isinstance(part, dict):
            return {name: cut(each) for name, each in part.items()}
        return np.delete(part, rows, 0) if np.shape(part)[:1] in ((users,), (nodes,)) else part

    scorers = {name: getattr(fitted, name).without_users(data, rows) for name in _SCORERS}
    return scorers | {"data": data.without_users(rows), "params": cut(fitted.params)}
