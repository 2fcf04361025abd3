"""One short file a paper, over a few base classes that a new model subclasses."""

from typing import Any

from cfjax.errors import InputError
from cfjax.models.auto import Auto
from cfjax.models.base import DirectModel, Model, TrainedModel
from cfjax.models.bspm import BSPM
from cfjax.models.chebycf import ChebyCF
from cfjax.models.filter_model import FilterModel
from cfjax.models.gfcf import GFCF
from cfjax.models.graph_model import GraphModel
from cfjax.models.history_model import HistoryModel, Recipe
from cfjax.models.jgcf import JGCF
from cfjax.models.lightgcn import LightGCN
from cfjax.models.popular import Popular
from cfjax.models.ultragcn import UltraGCN
from cfjax.models.xsimgcl import XSimGCL

MODELS: dict[str, type[Model]] = {
    model.__name__.lower(): model
    for model in (Auto, LightGCN, JGCF, UltraGCN, XSimGCL, GFCF, BSPM, ChebyCF, Popular)
}


def model_class(name: str) -> type[Model]:
    """The built-in model of a name, in any letter case and with or without hyphens."""
    try:
        return MODELS[name.lower().replace("-", "")]
    except KeyError:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.") from None


def as_model(model: Any) -> Model:
    """A model, from itself, its class or its name."""
    model = model_class(model) if isinstance(model, str) else model
    model = model() if isinstance(model, type) and issubclass(model, Model) else model
    if not isinstance(model, DirectModel | TrainedModel | Auto):
        raise InputError(f"Expected a model such as cfjax.LightGCN(), not {model!r}.")
    return model


__all__ = [
    "BSPM",
    "GFCF",
    "JGCF",
    "MODELS",
    "Auto",
    "ChebyCF",
    "DirectModel",
    "FilterModel",
    "GraphModel",
    "HistoryModel",
    "LightGCN",
    "Model",
    "Popular",
    "Recipe",
    "TrainedModel",
    "UltraGCN",
    "XSimGCL",
    "as_model",
    "model_class",
]
