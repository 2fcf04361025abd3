"""From data and a model to a `Recommender`."""

import logging
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from cfjax import data as logs
from cfjax._backend.device import device_memory
from cfjax._backend.mesh import Devices, DeviceSpec
from cfjax._base.errors import InputError
from cfjax._base.limits import check_memory
from cfjax.data import Interactions
from cfjax.evaluation import holdout, search
from cfjax.models import Auto, as_model
from cfjax.scoring.model import Context, Model
from cfjax.serving.recommender import Recommender, load

_log = logging.getLogger("cfjax")


def fit(
    data: Any,
    model: Model | str | None = None,
    *,
    seed: int = 0,
    validation: Any = None,
    warm_start: Any = None,
    tune: bool | Mapping[str, Sequence[Any]] = False,
    devices: DeviceSpec = None,
    progress: bool = True,
    **training: Any,
) -> Recommender:
    """Fits a model to anything that `cfjax.read` takes.

    Args:
      model: a model or its name. The default is `Auto`.
      validation: for a trained model, held-out pairs that choose when to stop. Or the share of
        `data` to hold out for that choice, after which the model is refitted on everything.
      warm_start: an earlier `Recommender` or its file, whose rows start the users and items that
        it knows. Without a `model`, it trains that one on for a fifth of its steps.
      tune: first search the model's settings with `cfjax.tune`: its own space, or this one.
      devices: a count, "all" or a list of JAX devices, to train and rank on.
      **training: `optimizer`, `checkpoint`, `log` and the rest of `cfjax.training.train`.
    """
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**31:
        raise InputError(f"seed must be a whole number from 0 to 2**31 - 1, not {seed!r}.")
    devices = Devices.of(devices)  # first, since joining other hosts must precede any use of JAX
    data, seed, progress = logs.read(data), int(seed), progress and devices.writes
    if not len(data):
        raise InputError("There are no interactions to fit.")
    previous = load(warm_start) if isinstance(warm_start, str | os.PathLike) else warm_start
    if model is None:
        model = Auto() if previous is None else previous.model.continued()
    model = as_model(model)
    given = training | {"validation": validation, "warm_start": previous}
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() - model.options:
        raise InputError(f"{type(model).__name__} takes no option {name}.")
    _check_fits(model, data, devices)
    devices.check_same("model, data or seed", lambda: (model.to_dict(), data.fingerprint(), seed))
    options: dict[str, Any] = {"seed": seed, "devices": devices, "progress": progress}
    found: dict[str, Any] = {}
    if tune:
        model, found["tuning"] = search.tune(data, model, None if tune is True else tune, **options)
    scorer = model.fit(data, Context(**options, options=given, notes=found))
    if progress and "tuning" in found:
        _log.info("%s", holdout.summary(found["tuning"]))
    about = (type(model).__name__, model.resolved(data.matrix).to_dict(), seed)
    return Recommender(data, jax.block_until_ready(scorer), *about, **found, devices=devices)


def _check_fits(model: Model, data: Interactions, devices: Devices) -> None:
    # Virtual CPU devices share the host's memory, so spreading a table over them saves none.
    limit = device_memory(devices.local[0])
    shares = devices.count if limit else devices.count // len(devices.local)
    advice = 'Use effort="low"' if isinstance(model, Auto) else "Lower dim or rank"
    check_memory(
        model.resolved(data.matrix).memory(data.matrix, shares),
        f"Fitting {type(model).__name__} to {data.shape[0]:,} users and {data.shape[1]:,} items",
        f"{advice}, or keep fewer users and items with k_core.",
        limit,
    )
