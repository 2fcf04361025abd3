"""The tables that come with a request: new events, and pairs of ids."""

from typing import Any

import numpy as np

from cfjax import data as logs
from cfjax.data import Interactions


def read_like(source: Any, training: Interactions, **options: Any) -> Interactions:
    """More events, read as the training log was."""
    if isinstance(source, Interactions) and not options:
        return source
    return logs.read(source, **{"weighted": training.weighted} | options)


def read_pairs(source: Any) -> tuple[np.ndarray, np.ndarray]:
    """The raw user and item id of each row."""
    return np.asarray(source["user_id"]), np.asarray(source["item_id"])
