"""From data and a model to a `Recommender`."""

import inspect
import logging
import math
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from cfjax import data as logs
from cfjax import tuning
from cfjax.data import Interactions
from cfjax.device import device_memory
from cfjax.errors import InputError
from cfjax.limits import check_memory
from cfjax.mesh import Devices, DeviceSpec
from cfjax.models import Auto, DirectModel, Model, TrainedModel, as_model
from cfjax.serving.recommender import Recommender, load
from cfjax.serving.warm_start import continued, starting_from
from cfjax.training import Trained, train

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
        model = Auto() if previous is None else continued(previous.model)
    model = as_model(model)
    for name in training.keys() - inspect.signature(train).parameters.keys():
        hint = f"A model's settings go to its class, as in {type(model).__name__}({name}=...)."
        raise InputError(f"fit has no option {name}. {hint}")
    if not isinstance(model, TrainedModel):
        for name, value in (training | {"validation": validation}).items():
            if value is not None:
                raise InputError(
                    f"{name} applies to a model that is trained in steps, such as LightGCN, and "
                    f"not to {type(model).__name__}."
                )
    _check_fits(model, data, devices)
    devices.check_same("model, data or seed", lambda: (model.to_dict(), data.fingerprint(), seed))
    options: dict[str, Any] = {"seed": seed, "devices": devices, "progress": progress}
    found: dict[str, Any] = {}
    if tune:
        model, found["tuning"] = tuning.tune(data, model, None if tune is True else tune, **options)
    if isinstance(model, Auto):
        scorer, found["tuning"] = tuning.fit_auto(model, data, **options)
    elif isinstance(model, DirectModel):
        scorer = model.scorer(data.matrix, seed, progress)
    else:
        assert isinstance(model, TrainedModel)
        if previous is not None:
            training["start"] = starting_from(previous, data)
        trained = _train(model, data, validation, **options, **training)
        scorer, found["params"], found["history"] = trained.scorer, trained.params, trained.history
    if progress and "tuning" in found:
        _log.info("%s", tuning.summary(found["tuning"]))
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


def _train(model: TrainedModel, data: Interactions, validation: Any, **options: Any) -> Trained:
    if validation is None:
        return train(model, data, **options)
    if not isinstance(validation, float):
        held_out = logs.read(validation).reindex(data.users, data.items)
        return train(model, data, validation=held_out, **options)
    part, held_out = logs.split(data, validation, seed=options["seed"])
    if not len(held_out):
        raise InputError("There are too few pairs to hold out for validation.")
    checkpoint = options.get("checkpoint")
    trial_options: dict[str, Any] = options | {
        "checkpoint": checkpoint and f"{checkpoint}.validation"
    }
    trial = train(model, part, validation=held_out, **trial_options)
    stop_at = math.ceil(trial.step / trial.model.steps * model.resolved(data.matrix).steps)
    _log.info("Validation was best at step %d; refitting on all the data.", trial.step)
    return train(model, data, stop_at=stop_at, **options)
