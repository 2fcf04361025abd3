"""What a fitted model becomes when events are added, or users forgotten."""

from typing import Any

import numpy as np

from cfjax.data import Interactions
from cfjax.serving.storage import Fitted


def updated(fitted: Fitted, after: Interactions, added: Interactions) -> dict[str, Any]:
    """The fields that change, for the log `after` with the events `added`."""
    before, params = fitted.data, fitted.params
    if after.shape != before.shape and "table" in params:
        table, users = np.asarray(params["table"]), len(before.users)
        new_users, new_items = (
            np.zeros((size - old, *table.shape[1:]), table.dtype)
            for size, old in zip(after.shape, before.shape, strict=True)
        )
        table = np.concatenate([table[:users], new_users, table[users:], new_items])
        params = params | {"table": table}
    scorers = {name: getattr(fitted, name) for name in ("scorer", "popularity")}
    scorers = {name: each.updated(before, after, added) for name, each in scorers.items()}
    return scorers | {"data": after, "params": params}


def without_users(fitted: Fitted, rows: np.ndarray) -> dict[str, Any]:
    """The fields that change when these distinct users leave."""
    data = fitted.data
    users, nodes = len(data.users), sum(data.shape)

    def cut(part: Any) -> Any:
        """Parameters declare no axes, but those with a row for each user or node begin with it."""
        if isinstance(part, dict):
            return {name: cut(each) for name, each in part.items()}
        return np.delete(part, rows, 0) if np.shape(part)[:1] in ((users,), (nodes,)) else part

    scorers = {name: getattr(fitted, name) for name in ("scorer", "popularity")}
    scorers = {name: each.without_users(data, rows) for name, each in scorers.items()}
    return scorers | {"data": data.without_users(rows), "params": cut(fitted.params)}
