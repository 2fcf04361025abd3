"""Tunes any model with Optuna on validation data, in a fixed number of fits."""

import math
import numbers
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cfjax import InputError, Model
from experiments import grid
from experiments.protocols import Parts

Space = Mapping[str, Sequence[Any]]


class Tuned(NamedTuple):
    model: Model
    chosen: dict[str, Any]
    trials: int


def require_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise InputError('--trials needs Optuna: pip install ".[experiments]".') from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _distribution(values: Sequence[Any]) -> Any:
    """Over places in the list. Numbers are sorted, so that near places score alike."""
    kinds = require_optuna().distributions
    if _are_numbers(values):
        return kinds.IntDistribution(0, len(values) - 1)
    return kinds.CategoricalDistribution(range(len(values)))


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, numbers.Real) for value in values)


def _values(model: Model, name: str, others: Sequence[Any]) -> list[Any]:
    """The model's own value and the others, checked, and each once."""
    models = [model, *(model.replace(**{name: value}) for value in others)]
    values = list(dict.fromkeys(getattr(each, name) for each in models))
    return sorted(values) if _are_numbers(values) else values


def tuned(
    label: str,
    model: Model,
    parts: Parts,
    space: Space,
    budget: int,
    metrics: Sequence[str],
    cutoffs: tuple[int, ...],
) -> Tuned:
    """The best of `budget` different fits by the mean of the metrics; the first is `model` itself.

    Every trial is a kept run and the sampler is seeded, so running this again replays the trials
    that are done, and a larger budget goes on from them.
    """
    split = grid.Split(0, parts.for_tuning())
    resolved = model.resolved(split.parts.train.matrix)
    own = {name: getattr(resolved, name) for name in space}
    options = {name: _values(resolved, name, space[name]) for name in space}
    budget = min(budget, math.prod(map(len, options.values())))
    if budget < 2:
        return Tuned(model, {}, 0)

    optuna = require_optuna()
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=6)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({name: each.index(own[name]) for name, each in options.items()})
    distributions = {name: _distribution(each) for name, each in options.items()}
    merits: dict[tuple[Any, ...], float] = {}

    def with_values(values: tuple[Any, ...]) -> Model:
        # A default that follows the size of the data goes on following it.
        pairs = zip(options, values, strict=True)
        return model.replace(**{name: value for name, value in pairs if value != own[name]})

    while len(merits) < budget:
        trial = study.ask(distributions)
        values = tuple(each[trial.params[name]] for name, each in options.items())
        if values in merits:  # a repeat teaches nothing: ask again, this time at random
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            study.sampler = optuna.samplers.RandomSampler(seed=trial.number)
            continue
        study.sampler = sampler
        done = grid.run(f"trial {len(merits) + 1} of {label}", with_values(values), split, cutoffs)
        merits[values] = statistics.fmean(done.record.get(name, -1) for name in metrics)
        study.tell(trial, merits[values])
    best = max(merits, key=merits.__getitem__)
    return Tuned(with_values(best), dict(zip(options, best, strict=True)), budget)
