"""Runs a backtest through the calls that a deployment makes: `fit`, `update` and the lists."""

import collections
import dataclasses
import functools
import logging
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax.data import Attributes
from cfjax.data.reading.columns import NAME, spelling
from cfjax.data.splits import seeded
from cfjax.evaluation.backtest.fold import Fold, Sample, between, on_its_own
from cfjax.evaluation.backtest.periods import Clock, periods_of
from cfjax.evaluation.backtest.results import Backtest
from cfjax.models import as_model, built_in
from cfjax.scoring.model import Model
from cfjax.scoring.ranking import checked_k, top_k
from cfjax.serving.catalogue import with_attributes
from cfjax.serving.fitting import fit
from cfjax.serving.frames import name_finder
from cfjax.serving.recommender import Recommender

_log = logging.getLogger("cfjax")

_BASELINES = {
    "Popular": "the all-time favourites",
    "Trending": "what is popular lately",
    "BuyAgain": "the person's own usual items",
    "ItemKNN": "items often taken with theirs",
    "EASE": "a linear model of which items go together",
}


def baselines(repeats: bool) -> list[str]:
    """The simple models that a backtest runs by default."""
    return [name for name in _BASELINES if repeats or name != "BuyAgain"]


def backtest(
    log: Any,
    models: Any = None,
    horizon: Any = None,
    folds: int = 3,
    k: int = 10,
    repeats: bool = False,
    *,
    cuts: Any = None,
    items: Any = None,
    names: Any = None,
    refit_every: int | Mapping[str, int] = 1,
    samples: int = 3,
    seed: int = 0,
    devices: Any = None,
    progress: bool = True,
) -> Backtest:
    """Fits models to the events before each of some cuts, and scores them on what follows.

    Args:
      log: anything that `cfjax.read` takes, with times.
      models: models or their names, or a mapping of labels to them. By default, `Auto` and the
        simple baselines.
      horizon: how long each fold is: "14d" (the default), "12h", a timedelta, or a number where
        the times are plain counters.
      folds: how many there are. The last ends with the log.
      repeats: items that a user already has may be listed, and count.
      cuts: the dates at which folds start, instead. Without a horizon, each lasts until the next.
      items: the items' attributes. A model gets only those of the items seen before its cut.
      names: a mapping or a table of item names for the report. By default, those in `items`.
      refit_every: refit at every n-th cut only, and `update` at the others; or n for some labels.
      samples: how many users' lists to keep for the report.
    """
    k, chosen = checked_k(k), _labelled(models, repeats)
    folds, samples, random = _count("folds", folds, 1), _count("samples", samples, 0), seeded(seed)
    log = logs.read(log).with_repeats()
    periods, clock = periods_of(log, horizon, folds, cuts), Clock.of(log)
    attributes = None if items is None else with_attributes(log, items)[1]
    read_names = functools.partial(name_finder, items=log.items)
    names = _names_in(attributes) if names is None else read_names(names)
    options = {"seed": seed, "devices": devices, "progress": progress}
    runs = [
        _Run(label, chosen[label], every, attributes, options)
        for label, every in _refits(refit_every, chosen).items()
    ]
    counts, kept = [], []
    for number, period in enumerate(periods, 1):
        fold = Fold(log, period, repeats, number)
        ends = {"cut": clock.moment(period.cut), "end": clock.moment(period.end)}
        if not len(fold.past):
            raise InputError(f"Nothing was liked before the cut {ends['cut']}. Cut later.")
        if not len(fold.users):
            _log.warning(
                "Fold %d, from %s, is left out: it has nothing to find.", number, ends["cut"]
            )
            continue
        if progress:
            _log.info("Fold %d of %d, from %s.", number, len(periods), ends["cut"])
        counts.append({"fold": number, **ends, **fold.counts()})
        kept = fold.samples(samples, random)
        for run in runs:
            run.serve(fold, k, kept, explained=period == periods[-1])
    if not counts:
        advice = "Use a longer horizon" + ("." if repeats else ", or repeats=True / --repeats.")
        raise InputError(f"No fold has anything to find. {advice}")
    lengths = {period.end - period.cut for period in periods}
    return Backtest(
        per_user=pd.concat([part for run in runs for part in run.per_user], ignore_index=True),
        folds=pd.DataFrame(counts),
        spread=pd.DataFrame([row for run in runs for row in run.spread]),
        samples=kept,
        baselines={run.label: run.about for run in runs if run.about},
        updated={run.label: run.every for run in runs if run.every > 1},
        k=k,
        repeats=repeats,
        horizon=clock.length(*lengths) if len(lengths) == 1 else None,
        source=log.report["source"],
        names=names,
        _read_names=read_names,
    )


@dataclasses.dataclass
class _Run:
    """One model's way through the folds."""

    label: str
    model: Model
    every: int
    attributes: Attributes | None
    options: dict[str, Any]
    per_user: list[pd.DataFrame] = dataclasses.field(default_factory=list)
    spread: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    latest: tuple[Recommender, int] | None = None  # with its cut, while an update is due

    @property
    def about(self) -> str | None:
        """What it does, if it is a baseline."""
        name = type(self.model).__name__
        return _BASELINES.get(name) if built_in(name) is type(self.model) else None

    def serve(self, fold: Fold, k: int, samples: list[Sample], explained: bool) -> None:
        fitted, log = self._ready_for(fold), fold.past
        rows, own = fitted.data.users.lookup(log.users.ids[fold.users]), fitted.data
        ranked = top_k(
            fitted.scorer, own, rows, k, exclude_seen=not fold.repeats, devices=fitted.devices
        )
        lists = np.append(log.items.lookup(own.items.ids), -1)[ranked.items]
        keys = {"model": self.label, "fold": fold.number}
        self.per_user.append(pd.DataFrame(keys | fold.per_user(lists, k)))
        self.spread.append(keys | {f"{n}@{k}": share for n, share in fold.spread(lists).items()})
        for sample in samples:
            listed = lists[fold.users.searchsorted(log.users.lookup([sample.user])[0])]
            items = sample.lists[self.label] = log.items.ids[listed[listed >= 0]].tolist()
            if explained and not self.about:
                sample.reasons[self.label] = {i: _reason(fitted, sample.user, i) for i in items}

    def _ready_for(self, fold: Fold) -> Recommender:
        if self.latest:
            fitted, since = self.latest
            fitted = fitted.update(on_its_own(between(fold.past, since, fold.cut)))
        else:
            items = None if self.attributes is None else self.attributes.reindex(fold.train.items)
            fitted = fit(fold.train, self.model, items=items, **self.options)
        self.latest = (fitted, fold.cut) if (len(self.spread) + 1) % self.every else None
        return fitted


def _names_in(attributes: Attributes | None) -> dict[str, str] | None:
    """Item names, if a column of the attributes has a usual name for them."""
    columns = {} if attributes is None else attributes.columns
    found = [name for usual in NAME.usual for name in columns if spelling(name) in usual]
    if attributes is None or not found:
        return None
    starts, indices, values, _ = columns[found[0]]
    named = np.diff(starts) > 0
    ids, names = attributes.items.ids[named], values.ids[indices[starts[:-1][named]]]
    return dict(zip(map(str, ids), names, strict=True))


def _reason(fitted: Recommender, user: Any, item: Any) -> Any:
    rows = fitted.explain(user, item)
    return rows["item_id"][rows["contribution"].idxmax()] if len(rows) else None


def _labelled(models: Any, repeats: bool) -> dict[str, Model]:
    """The models by their labels. Two of one class are told apart by the settings that differ."""
    if models is None:
        models = ["Auto", *baselines(repeats)]
    if isinstance(models, Mapping):
        labelled = [(str(label), as_model(model)) for label, model in models.items()]
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        given = [as_model(model) for model in (models if several else [models])]
        labelled = [(_label(model, given), model) for model in given]
    if not labelled:
        raise InputError("Give at least one model.")
    for label, times in collections.Counter(label for label, _ in labelled).items():
        if times > 1:
            raise InputError(f"{label} is given twice. Drop one, or label them in a mapping.")
    return dict(labelled)


def _label(model: Model, models: list[Model]) -> str:
    siblings = [other.to_dict() for other in models if type(other) is type(model)]
    own = [
        f"{name}={value}"
        for name, value in model.to_dict().items()
        if any(other[name] != value for other in siblings)
    ]
    return type(model).__name__ + f"({', '.join(own)})" * bool(own)


def _refits(every: Any, labels: Mapping[str, Model]) -> dict[str, int]:
    given = every if isinstance(every, Mapping) else dict.fromkeys(labels, every)
    for label in given.keys() - labels.keys():
        raise InputError(f"refit_every names {label!r}, but the models are {', '.join(labels)}.")
    return {label: _count("refit_every", given.get(label, 1), 1) for label in labels}


def _count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
    return int(value)
