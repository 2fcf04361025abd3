"""Whether one model beats another by more than the luck of users and seeds."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from cfjax._base.errors import InputError

Name = TypeVar("Name", bound=Hashable)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The mean difference between two models, its interval, and the two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def compare(first: Any, second: Any, confidence: float = 0.95) -> Comparison:
    """Compares two models' per-user values; `low` to `high` is the interval of first − second.

    Each is [users], or [seeds, users] with a row for each run. With one run it is a paired t-test
    over users. With more, users and seeds are crossed random effects, so that a lucky seed is no
    evidence however many users there are. A model without randomness may give a single row.
    """
    from scipy import stats

    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    differences = _differences(first, second)
    mean = float(differences.mean())
    variance, freedom = _variance_of_mean(differences)
    if np.ptp(differences) == 0 or variance == 0:
        return Comparison(mean, mean, mean, float(mean == 0))
    low, high = stats.t.interval(confidence, freedom, mean, variance**0.5)
    p_value = 2 * stats.t.sf(abs(mean) / variance**0.5, freedom)
    return Comparison(mean, float(low), float(high), float(p_value))


def compare_many(pairs: Mapping[Name, Sequence[Any]]) -> dict[Name, Comparison]:
    """`compare` for each named pair (first, second), corrected for making them all.

    The p-values are Holm's: the chance that any true tie gets one under 0.05 is at most 5%. The
    intervals are Bonferroni's: all hold together with a chance of at least 95%.
    """
    count, corrected, floor = len(pairs), {}, 0.0
    alone = {name: compare(one, other, 1 - 0.05 / count) for name, (one, other) in pairs.items()}
    for rank, name in enumerate(sorted(alone, key=lambda name: alone[name].p_value)):
        floor = max(floor, min((count - rank) * alone[name].p_value, 1.0))
        corrected[name] = dataclasses.replace(alone[name], p_value=floor)
    return {name: corrected[name] for name in pairs}


def _differences(first: Any, second: Any) -> np.ndarray:
    try:
        first, second = (np.atleast_2d(np.asarray(each, np.float64)) for each in (first, second))
    except (TypeError, ValueError):
        raise InputError("A paired test needs arrays of numbers, one for each user.") from None
    if first.shape[1] != second.shape[1] or first.shape[1] < 2 or max(first.ndim, second.ndim) > 2:
        raise InputError("A paired test needs values for the same users, and at least two of them.")
    if len({len(first), len(second)} - {1}) > 1 or not (len(first) and len(second)):
        raise InputError(f"Give both models the same seeds, not {len(first)} and {len(second)}.")
    if not np.isfinite(differences := first - second).all():
        raise InputError("A paired test needs finite values.")
    return differences


def _variance_of_mean(table: np.ndarray) -> tuple[float, float]:
    """From the mean squares of a seeds × users table, with Satterthwaite's degrees of freedom."""
    (seeds, users), by_user = table.shape, table.mean(0)
    of_users = by_user.var(ddof=1) / users
    if seeds == 1:
        return of_users, users - 1
    of_seeds = table.mean(1).var(ddof=1) / seeds
    # Each run's noise on each user is in both of those, and must count once.
    twice = (table - by_user).var(axis=1, ddof=1).sum() / (seeds - 1) / table.size
    variance = max(of_users + of_seeds - twice, of_users, of_seeds)
    spread = of_users**2 / (users - 1) + (of_seeds**2 + twice**2 / (users - 1)) / (seeds - 1)
    return variance, max(variance**2 / spread if spread else 0, min(seeds, users) - 1)
