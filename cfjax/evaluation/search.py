"""Searches any model's settings on held-out training data, one setting at a time."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cfjax._base.errors import DivergenceError, InputError
from cfjax._base.limits import check_memory
from cfjax._base.progress import progress_bar
from cfjax.data import Interactions
from cfjax.evaluation.holdout import METRICS, Holdout
from cfjax.scoring.model import Context, Model

_MOST_USERS = 10_000


class Tuned(NamedTuple):
    """The best model, not yet fitted, and a report with every trial."""

    model: Model
    report: dict[str, Any]


def search(
    data: Interactions,
    model: Model,
    space: Mapping[str, Sequence[Any]] | None,
    context: Context,
    trials: int = 30,
    holdout: str = "auto",
) -> Tuned:
    """See `cfjax.tune`. A model needs only its `fit`."""
    if not isinstance(trials, int) or trials < 1:
        raise InputError(f"trials must be a whole number from 1, not {trials!r}.")
    split = Holdout.of(data, holdout, _MOST_USERS, context.seed)
    if not len(split.users):
        raise InputError("There are too few pairs to hold out for tuning.")
    matrix = split.train.matrix
    space = _checked(model, model.resolved(matrix).search_space() if space is None else space)
    results: dict[Model, dict[str, Any]] = {}

    def merit(candidate: Model) -> float:
        resolved = candidate.resolved(matrix)
        if resolved not in results and len(results) < trials:
            check_memory(resolved.memory(matrix), f"A trial of {candidate}", "Narrow the space.")
            scores = _trial(resolved, split, context)
            results[resolved] = {name: resolved.to_dict()[name] for name in space} | scores
            bar.update()
        return sum(results.get(resolved, {}).get(name, -math.inf) for name in METRICS)

    with progress_bar("Tuning", None, "fits", shown=context.progress) as bar:
        best, before = model, None
        while best != before:
            before = best
            for name, values in space.items():
                best = max([best, *(best.replace(**{name: value}) for value in values)], key=merit)
        if merit(best) == -math.inf:
            raise DivergenceError("Training diverged in every trial. Lower the learning_rate.")
    found = results[best.resolved(matrix)]
    report = {
        "chosen": ", ".join(f"{name}={found[name]}" for name in space),
        **split.report({name: found[name] for name in METRICS}, split.users),
        "trials": list(results.values()),
    }
    return Tuned(best, report)


def _checked(model: Model, space: Any) -> dict[str, list[Any]]:
    if not isinstance(space, Mapping):
        raise InputError(
            f'The space maps settings to values, as in {{"dim": [32]}}, not {space!r}.'
        )
    if not space:
        raise InputError(f"{type(model).__name__} has no settings to search.")
    for name, values in space.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"The space needs a list of values for {name}, not {values!r}.")
        for value in values:
            model.replace(**{name: value})  # a bad one fails before any fit
    return {name: list(values) for name, values in space.items()}


def _trial(model: Model, split: Holdout, context: Context) -> dict[str, float]:
    """No scores for a run that diverges."""
    try:
        scorer = model.fit(split.train, dataclasses.replace(context.for_part(), progress=False))
    except DivergenceError:
        return {}
    return split.score(scorer, split.users, devices=context.devices)
