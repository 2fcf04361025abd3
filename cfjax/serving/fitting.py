"""From data and a model to a `Recommender`."""

import dataclasses
import difflib
import logging
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax._base.limits import check_memory
from cfjax._base.settings import describe
from cfjax.data import Interactions
from cfjax.graph.operators import accelerated
from cfjax.models.registry import as_model
from cfjax.scoring.model import Context, Model
from cfjax.serving.catalogue import with_attributes
from cfjax.serving.recommender import Recommender, devices_of, load

_log = logging.getLogger("cfjax")

_FOR_TRAINING = ("validation", "optimizer", "checkpoint", "log", "tensorboard")


def fit(
    data: Any,
    model: Model | str | None = None,
    *,
    items: Any = None,
    seed: int = 0,
    validation: Any = None,
    warm_start: Any = None,
    tune: bool | Mapping[str, Sequence[Any]] = False,
    devices: Any = None,
    progress: bool = True,
    **training: Any,
) -> Recommender:
    """Fits a model to anything that `cfjax.read` takes.

    Args:
      model: a model or its name. The default is `Auto`.
      items: a table of the items' attributes, for the model and for rules such as `at_most`. Its
        items join the catalogue, even those without events.
      validation: for a trained model, held-out pairs that choose when to stop. Or the share of
        `data` to hold out for that choice, after which the model is refitted on everything.
      warm_start: an earlier `Recommender` or its file, to start from. Without a `model`, it
        continues that one: a trained model for a fifth of its steps.
      tune: first search the model's settings with `cfjax.tune`: its own space, or this one.
      devices: a count, "all" or a list of JAX devices, to train and rank on.
      **training: `optimizer`, `checkpoint`, `log` and the rest of `cfjax.training.train`.
    """
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**31:
        raise InputError(f"seed must be a whole number from 0 to 2**31 - 1, not {seed!r}.")
    devices = devices_of(devices)  # first, since joining other hosts must precede any use of JAX
    seed, progress = int(seed), progress and (not devices or devices.writes)
    previous = load(warm_start) if isinstance(warm_start, str | os.PathLike) else warm_start
    if not isinstance(previous, Recommender | None):
        raise InputError(f"warm_start must be a Recommender or its file, not {previous!r}.")
    if model is None:
        model = "auto" if previous is None else previous.model.continued()
    model = as_model(model)
    given = training | {"validation": validation, "warm_start": previous}
    given = {name: value for name, value in given.items() if value is not None}
    _check_options(model, given)
    data, attributes = logs.read(data), None
    if not len(data):
        raise InputError("There are no interactions to fit.")
    if items is not None:
        data, attributes = with_attributes(data, items)
    _check_fits(model, data, devices)
    if devices:
        about = "model, data or seed"
        devices.check_same(about, lambda: (model.to_dict(), data.fingerprint(), seed))
    notes: dict[str, Any] = {}
    context = Context(seed, devices, progress, attributes, given, notes)
    if tune:
        from cfjax.evaluation.search import search

        model, notes["tuning"] = search(data, model, None if tune is True else tune, context)
    scorer = model.fit(data, context)
    if progress and "tuning" in notes:
        from cfjax.evaluation import holdout

        _log.info("%s", holdout.summary(notes["tuning"]))
    model = model.resolved(data.matrix)
    kept = {name: notes[name] for name in ("params", "history", "tuning") if name in notes}
    about = (type(model).__name__, model.to_dict(), seed)
    rec = Recommender(
        data, scorer, *about, **kept, attributes=attributes, devices=devices, _model=model
    )
    return dataclasses.replace(rec, scorer=scorer.for_serving(data))


def _check_options(model: Model, given: Mapping[str, Any]) -> None:
    """The one place that refuses an option, so that no model can ignore one."""
    name, settings = type(model).__name__, describe(type(model))
    for option in sorted(given.keys() - model.options):
        close = difflib.get_close_matches(option, [*model.options, *settings, "items", "seed"], 1)
        if option in settings:
            advice = f"It is a setting: write {name}({option}=...)."
        elif option == "warm_start":
            advice = "It cannot start from an earlier fit; Auto and the trained models can."
        elif option in _FOR_TRAINING:
            advice = "That is for a model trained in steps, such as LightGCN."
        elif close:
            advice = f"Did you mean {close[0]}?"
        else:
            advice = f"Its options are: {', '.join(sorted(model.options)) or 'none'}."
        raise InputError(f"{name} takes no option {option}. {advice}")


def _check_fits(model: Model, data: Interactions, devices: Any) -> None:
    limit, shares = None, 1
    if devices or accelerated():
        from cfjax._backend.device import device_memory

        limit = device_memory(devices and devices.local[0])
    if devices:
        # Virtual CPU devices share the host's memory, so spreading a table over them saves none.
        shares = devices.count if limit else devices.count // len(devices.local)
    sizes = [name for name in ("effort", "dim", "rank") if name in describe(type(model))]
    check_memory(
        model.resolved(data.matrix).memory(data.matrix, shares),
        f"Fitting {type(model).__name__} to {data.shape[0]:,} users and {data.shape[1]:,} items",
        f"{f'Lower {sizes[0]}, or keep' if sizes else 'Keep'} fewer users and items with k_core.",
        limit,
    )
