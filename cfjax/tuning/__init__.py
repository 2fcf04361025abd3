"""Choosing on held-out training data: `Auto`'s weights, and any model's settings."""

from cfjax.tuning.auto import fit_auto
from cfjax.tuning.holdout import summary
from cfjax.tuning.search import Tuned, tune

__all__ = ["Tuned", "fit_auto", "summary", "tune"]
