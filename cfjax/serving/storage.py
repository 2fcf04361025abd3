"""The saved model: plain arrays and a JSON header in one .npz file (see docs/format.md)."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax import data as logs
from cfjax import scoring
from cfjax._base import tree
from cfjax._base.errors import InputError
from cfjax._base.files import Archive, PathLike, write_archive
from cfjax._base.importing import collector_paused
from cfjax.data import Interactions
from cfjax.scoring.popularity import Popularity
from cfjax.scoring.scorer import Scorer

if TYPE_CHECKING:
    from cfjax.data import Attributes

_KIND, FORMAT_VERSION = "cfjax model", 2


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """All that a saved file holds.

    Attributes:
      data: the training events and their ids.
      scorer: what scores items.
      model_name: the name of the model's class.
      settings: its settings, with those that follow the data filled in.
      seed: the seed that it was fitted with.
      params: a trained model's parameters, before propagation.
      history: a trained model's loss and validation scores as it trained.
      tuning: what `Auto` or `tune` chose, with its validation scores beside a baseline's.
      attributes: the items' attributes, in the order of `data.items`.
      popularity: what scores the people whom `scorer` cannot; by default, counted from `data`.
    """

    data: Interactions
    scorer: Scorer
    model_name: str
    settings: dict[str, Any]
    seed: int = 0
    params: dict[str, Any] = dataclasses.field(default_factory=dict)
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    tuning: dict[str, Any] = dataclasses.field(default_factory=dict)
    _: dataclasses.KW_ONLY
    attributes: Attributes | None = None
    popularity: Popularity = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if not isinstance(self.data, Interactions):
            raise InputError("A Recommender's data is what cfjax.read gives.")
        if not isinstance(self.scorer, Scorer):
            raise InputError(
                f"{self.model_name} gave a {type(self.scorer).__name__} as its scorer. Subclass "
                "cfjax.Scorer and define scores(users, histories); see docs/extending.md."
            )
        if self.popularity is None:
            object.__setattr__(self, "popularity", Popularity.of(self.data))


class _Parts(tree.Tree):
    """The trees of a file, so that one walk checks them all."""

    scorer: Scorer
    popularity: Popularity
    params: dict[str, Any]


def _check(fitted: Fitted) -> None:
    """The kernels trust shapes and indices."""
    tree.check(_Parts(fitted.scorer, fitted.popularity, fitted.params), *fitted.data.shape)
    nodes = sum(fitted.data.shape)
    if fitted.attributes is not None and fitted.attributes.items != fitted.data.items:
        raise ValueError("the attributes are of other items")
    if "table" in fitted.params and np.shape(fitted.params["table"])[:-1] != (nodes,):
        raise ValueError("the trained table does not have a row for each user and item")


def save(fitted: Fitted, path: PathLike) -> None:
    arrays = fitted.data.to_arrays("data/")
    if fitted.attributes is not None:
        arrays |= fitted.attributes.to_arrays("attributes/")
    header = {"model": fitted.model_name, "settings": fitted.settings, "seed": fitted.seed}
    header |= {"history": fitted.history, "tuning": fitted.tuning}
    for name in ("scorer", "popularity", "params"):
        header[name] = tree.to_arrays(getattr(fitted, name), name, arrays)
    try:
        _check(fitted)
    except ValueError as error:
        raise InputError(f"This model would not load again, so it is not saved: {error}.") from None
    write_archive(path, _KIND, FORMAT_VERSION, header, arrays)


def load(path: PathLike) -> tuple[Fitted, Archive]:
    """The file's content, and the archive whose mapping its arrays may share."""
    archive = Archive(path, _KIND, FORMAT_VERSION, shared=True)
    header, arrays = archive.header, archive.arrays
    try:
        if header["version"] == 1:
            from cfjax.serving.version_1 import migrated

            parts = migrated(header, arrays)
        else:
            parts = _parts(header, arrays)
        about = {name: header[name] for name in ("settings", "seed", "history")}
        about |= {"model_name": header["model"], "tuning": header.get("tuning", {})}
        fitted = Fitted(**parts, **about)
        _check(fitted)
    except InputError as error:
        raise InputError(f"Cannot load {path}. {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}).") from None
    return fitted, archive


@collector_paused()
def _parts(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    parts: dict[str, Any] = {"data": Interactions.from_arrays(arrays, "data/")}
    if any(name.startswith("attributes/") for name in arrays):
        parts["attributes"] = logs.Attributes.from_arrays(arrays, "attributes/")
    parts |= {name: tree.from_arrays(header[name], arrays) for name in ("popularity", "params")}
    for _ in _defining_scorers(header):
        with contextlib.suppress(InputError):
            return parts | {"scorer": tree.from_arrays(header["scorer"], arrays)}
    return parts | {"scorer": tree.from_arrays(header["scorer"], arrays)}


def _defining_scorers(header: dict[str, Any]) -> Iterator[Any]:
    """Imports cfjax's own scorers, the likeliest first, since some models' modules need JAX."""
    described = str(header["scorer"])
    yield [getattr(scoring, name) for name in dir(scoring) if f"cfjax:{name}'" in described]
    from cfjax.models.registry import NAMES, built_in

    yield built_in(header["model"])
    yield importlib.import_module("cfjax.serving.version_1_auto")
    yield from map(built_in, NAMES)
