"""Finding a model by its name. A model's module is imported only when it is asked for."""

import importlib
from typing import Any

from cfjax._base.errors import InputError
from cfjax.scoring.model import Model

# One name a line, so that a new model is a line here and a line in `__init__.pyi`.
_CLASSES = (
    "Auto",
    "LightGCN",
    "JGCF",
    "UltraGCN",
    "XSimGCL",
    "GFCF",
    "BSPM",
    "ChebyCF",
    "Popular",
)
NAMES = {name.lower(): name for name in _CLASSES}


def model_class(name: str) -> type[Model]:
    """The built-in model of a name, in any letter case and with or without hyphens."""
    if (known := NAMES.get(name.lower().replace("-", ""))) is None:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(NAMES)}.")
    return getattr(importlib.import_module("cfjax.models"), known)


def as_model(model: Any) -> Model:
    """A model, from itself, its class or its name."""
    model = model_class(model) if isinstance(model, str) else model
    model = model() if isinstance(model, type) and issubclass(model, Model) else model
    if not isinstance(model, Model):
        raise InputError(f"Expected a model such as cfjax.LightGCN(), not {model!r}.")
    return model
