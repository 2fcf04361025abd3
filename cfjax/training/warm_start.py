"""Training on from an earlier model, whose users and items may differ."""

import logging
from collections.abc import Callable

import jax
import numpy as np

from cfjax._base.errors import InputError
from cfjax.data import Interactions
from cfjax.training.trainable import Params

_log = logging.getLogger("cfjax")


def starting_from(
    params: Params, earlier: Interactions, data: Interactions
) -> Callable[[Params], Params]:
    """A `start` for training on `data`, from parameters that were trained on `earlier`."""
    users, items = earlier.users.lookup(data.users.ids), earlier.items.lookup(data.items.ids)
    sources = np.concatenate([users, np.where(items < 0, -1, items + len(earlier.users))])
    old = np.asarray(params["table"])
    trained = np.append(old.any(1), False)  # a row of zeros joined after that training
    known = trained[sources]
    if not known.any():
        raise InputError("The warm-start model knows none of these users and items.")
    _log.info("Warm start: %d users and %d items are new.", (users < 0).sum(), (items < 0).sum())

    def start(fresh: Params) -> Params:
        table = np.array(fresh["table"])
        if table.shape[1] != old.shape[1]:
            raise InputError(f"The warm-start model has dim {old.shape[1]}, not {table.shape[1]}.")
        table[known] = old[sources[known]]
        started = fresh | {"table": table}
        for name in fresh.keys() - {"table"}:
            kept = params.get(name, {})
            if jax.tree.map(np.shape, kept) == jax.tree.map(np.shape, fresh[name]):
                started[name] = jax.tree.map(np.array, kept)
            else:
                _log.warning("Warm start: the %s has other shapes, so it starts afresh.", name)
        return started

    return start
