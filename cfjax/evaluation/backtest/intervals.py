"""95% intervals for means over folds. A user who is in several folds is one draw, not several."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special


class Estimate(NamedTuple):
    """A figure and its 95% interval, whose ends are NaN where too few users allow none."""

    value: float
    low: float
    high: float


def mean(values: np.ndarray, users: np.ndarray, folds: np.ndarray) -> Estimate:
    """The mean of the folds' means of a metric in [0, 1]. NaN values are left out."""
    value, pulls = _with_pulls(values, users, folds)
    low, high = np.clip(value + _margin(pulls) * np.array([-1, 1]), 0, 1)
    return Estimate(value, float(low), float(high))


def lift(first: np.ndarray, second: np.ndarray, users: np.ndarray, folds: np.ndarray) -> Estimate:
    """first / second − 1, for paired values, by the delta method on the ratio's logarithm."""
    (ours, our_pulls), (theirs, their_pulls) = (
        _with_pulls(values, users, folds) for values in (first, second)
    )
    if not (ours > 0 and theirs > 0):
        return Estimate(-1.0 if theirs > 0 else math.nan, math.nan, math.nan)
    ratio, spread = ours / theirs, math.exp(_margin(our_pulls / ours - their_pulls / theirs))
    return Estimate(ratio - 1, ratio / spread - 1, ratio * spread - 1)


def _with_pulls(
    values: np.ndarray, users: np.ndarray, folds: np.ndarray
) -> tuple[float, np.ndarray]:
    """The mean of the folds' means, and how far each user pulls it."""
    kept = ~np.isnan(values)
    if not kept.any():
        return math.nan, np.zeros(0)
    users, folds = (np.unique(each[kept], return_inverse=True)[1] for each in (users, folds))
    sizes = np.bincount(folds)
    means = np.bincount(folds, values[kept]) / sizes
    pulls = (values[kept] - means[folds]) / (sizes[folds] * len(sizes))
    return float(means.mean()), np.bincount(users, pulls)


def _margin(pulls: np.ndarray) -> float:
    if (count := len(pulls)) < 2:
        return math.nan
    return float(special.stdtrit(count - 1, 0.975) * np.sqrt(pulls @ pulls * count / (count - 1)))
