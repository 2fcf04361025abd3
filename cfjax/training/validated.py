"""Training that held-out pairs stop."""

import logging
import math
from typing import Any

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax.data import Interactions
from cfjax.models.base import TrainedModel
from cfjax.training.loop import Trained, train

_log = logging.getLogger("cfjax")


def train_validated(
    model: TrainedModel, data: Interactions, validation: Any, **options: Any
) -> Trained:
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
