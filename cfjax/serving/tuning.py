"""`cfjax.tune`: the search of `evaluation.search`, for any source of data and any model's name."""

from collections.abc import Mapping, Sequence
from typing import Any

from cfjax import data as logs
from cfjax.evaluation.search import Tuned, search
from cfjax.models.registry import as_model
from cfjax.scoring.model import Context, Model
from cfjax.serving.catalogue import with_attributes
from cfjax.serving.recommender import devices_of


def tune(
    data: Any,
    model: Model | str,
    space: Mapping[str, Sequence[Any]] | None = None,
    *,
    trials: int = 30,
    holdout: str = "auto",
    items: Any = None,
    seed: int = 0,
    devices: Any = None,
    progress: bool = True,
) -> Tuned:
    """Finds the settings with the best sum of Recall@20 and NDCG@20 on `Auto`'s holdout.

    From the model as given, it tries each value of one setting, keeps the best, and moves to the
    next, until a whole round changes nothing or it has made `trials` fits.

    Args:
      space: the values to try for each setting; by default, the model's own `search_space`.
      items: the items' attributes, as for `cfjax.fit`.
    """
    devices, data, model = devices_of(devices), logs.read(data), as_model(model)
    data, attributes = (data, None) if items is None else with_attributes(data, items)
    context = Context(seed, devices, progress and (not devices or devices.writes), attributes)
    return search(data, model, space, context, trials, holdout)
