"""Choosing when to stop on a held-out share, and then training that long on everything."""

import logging
import math
from typing import Any

from cfjax._base.errors import InputError
from cfjax.data import Interactions, split
from cfjax.training.loop import Trained, train
from cfjax.training.trainable import Trainable

_log = logging.getLogger("cfjax")


def train_and_refit(model: Trainable, data: Interactions, share: float, **options: Any) -> Trained:
    """Takes the options of `train`."""
    part, held_out = split(data, share, seed=options.get("seed", 0))
    if not len(held_out):
        raise InputError("There are too few pairs to hold out for validation.")
    checkpoint = options.get("checkpoint")
    trial_options: dict[str, Any] = options | {
        "checkpoint": checkpoint and f"{checkpoint}.validation"
    }
    trial = train(model, part, validation=held_out, **trial_options)
    stop_at = math.ceil(trial.step / trial.model.steps * model.resolved(data.matrix).steps)
    _log.info("Validation was best at step %d; refitting on all the data.", trial.step)
    options["stop_at"] = stop_at
    return train(model, data, **options)
