"""`Auto`'s scorer: several filters of a history, combined by learned weights."""

from cfjax.blend.scorer import Blend, Weights
from cfjax.blend.terms import Terms, damped

__all__ = ["Blend", "Terms", "Weights", "damped"]
