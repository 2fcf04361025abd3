"""Training on from an earlier model, whose users and items may differ."""

import logging
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cfjax._base.errors import InputError
from cfjax.data import Interactions
from cfjax.models.base import Params

_log = logging.getLogger("cfjax")


def starting_from(previous: Any, data: Interactions) -> Callable[[Params], Params]:
    if "table" not in previous.params:
        raise InputError(f"{previous.model_name} has no trained vectors to start from.")
    old = np.asarray(previous.params["table"])
    users, items = (
        previous.data.users.lookup(data.users.ids),
        previous.data.items.lookup(data.items.ids),
    )
    sources = np.concatenate([users, np.where(items < 0, -1, items + len(previous.data.users))])
    known = sources >= 0
    if not known.any():
        raise InputError("The warm-start model knows none of these users and items.")
    _log.info("Warm start: %d users and %d items are new.", (users < 0).sum(), (items < 0).sum())

    def start(fresh: Params) -> Params:
        table = np.array(fresh["table"])
        if table.shape[1] != old.shape[1]:
            raise InputError(f"The warm-start model has dim {old.shape[1]}, not {table.shape[1]}.")
        table[known] = old[sources[known]]
        kept = {
            name: jax.tree.map(np.array, part)
            for name, part in previous.params.items()
            if name != "table"
        }
        shapes = [
            jax.tree.map(np.shape, {name: each.get(name) for name in kept})
            for each in (kept, fresh)
        ]
        return fresh | (kept if shapes[0] == shapes[1] else {}) | {"table": table}

    return start
