"""Finding a model by its name. A model's module is imported only when it is asked for."""

import importlib
import pkgutil
import sys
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
    "NGCF",
    "SGL",
    "SimGCL",
    "DirectAU",
    "LightGCNPP",
    "GFCF",
    "BSPM",
    "ChebyCF",
    "ItemKNN",
    "RP3beta",
    "EASE",
    "IALS",
    "Trending",
    "BuyAgain",
    "Popular",
)
NAMES = {name.lower(): name for name in _CLASSES}


def built_in(name: str) -> type[Model] | None:
    """The built-in model of a name, in any letter case and with or without hyphens.

    It imports nothing but cfjax, so it is the one to call with a name read from a file.
    """
    known = NAMES.get(name.lower().replace("-", ""))
    return getattr(importlib.import_module("cfjax.models"), known) if known else None


def model_class(name: str) -> type[Model]:
    """A built-in model by its name, or your own as `package.module:Class`, which is imported."""
    if ":" in name:
        return _own_model(name)
    if (kind := built_in(name)) is None:
        raise InputError(
            f"There is no model {name!r}. Choose from {', '.join(NAMES)}, or name your own as "
            "package.module:Class."
        )
    return kind


def imported(name: str) -> Any:
    """A module of your own, or `package.module:name` in one."""
    if "" not in sys.path:  # an installed command does not look in the working folder
        sys.path.append("")
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # the module is the user's, and may raise anything
        raise InputError(f"Cannot import {name}: {type(error).__name__}: {error}") from error


def _own_model(name: str) -> type[Model]:
    if not (isinstance(kind := imported(name), type) and issubclass(kind, Model)):
        raise InputError(f"{name} is not a subclass of cfjax.Model.")
    return kind


def as_model(model: Any) -> Model:
    """A model, from itself, its class or its name."""
    model = model_class(model) if isinstance(model, str) else model
    model = model() if isinstance(model, type) and issubclass(model, Model) else model
    if not isinstance(model, Model):
        raise InputError(f"Expected a model such as cfjax.LightGCN(), not {model!r}.")
    return model
