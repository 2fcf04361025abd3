"""The two reasons to end a run early: validation has stopped rising, or the loss has blown up."""

import dataclasses
import math

import numpy as np

from cfjax._base.errors import DivergenceError

# Patience starts once a model beats the popularity baseline by this factor. UltraGCN first
# learns popularity alone, and then stays there for most of some published runs.
_PAST_PLATEAU = 1.2


@dataclasses.dataclass
class EarlyStopping:
    """Plain numbers, so that a checkpoint can hold them."""

    best_step: int = 0
    best_score: float = -1.0
    stale_checks: int = 0

    def is_best(self, step: int, score: float, baseline: float) -> bool:
        """Notes a validation score, and says whether it is the best so far."""
        if score > self.best_score and math.isfinite(score):
            self.best_step, self.best_score, self.stale_checks = step, score, 0
            return True
        self.stale_checks += self.best_score > min(_PAST_PLATEAU * baseline, (1 + baseline) / 2)
        return False


def check_losses(losses: np.ndarray, first_loss: float, first_step: int, last_call: bool) -> None:
    """Adam's steps are bounded, so a run can blow up and still never reach NaN."""
    room = max(abs(first_loss), 1.0)
    wild = ~np.isfinite(losses) | (losses > first_loss + 1000 * room)
    wild[-1] |= last_call and losses[-1] > first_loss + 3 * room
    if wild.any():
        at = int(wild.argmax())
        raise diverged(
            f"the loss went from {first_loss:.3g} to {losses[at]:.3g} by step {first_step + at + 1}"
        )


def diverged(sign: str) -> DivergenceError:
    return DivergenceError(f"Training diverged: {sign}. Lower the learning_rate.")
