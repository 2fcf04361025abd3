"""Training on from an earlier model, whose users and items may differ."""

import logging
import math
from collections.abc import Callable

import jax
import numpy as np

from cfjax.data import Interactions
from cfjax.errors import InputError
from cfjax.models import Model, TrainedModel
from cfjax.models.base import Params
from cfjax.serving.recommender import Recommender

_log = logging.getLogger("cfjax")


def continued(model: Model) -> Model:
    """The settings for training an already trained model on."""
    if not isinstance(model, TrainedModel):
        return model
    # A chain of daily runs must not shrink the schedule again each day.
    steps = min(model.steps, max(type(model).steps // 5, 1))
    rate = min(model.learning_rate or math.inf, model.usual_rate / 2)
    return model.replace(steps=steps, learning_rate=rate)


def starting_from(previous: Recommender, data: Interactions) -> Callable[[Params], Params]:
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
