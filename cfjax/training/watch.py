"""What the loop keeps an eye on: divergence, and the best validation score so far."""

import dataclasses
import math

import numpy as np

from cfjax._base.errors import DivergenceError

# Patience starts once a model beats the popularity baseline by this factor. UltraGCN first
# learns popularity alone, and then stays there for up to a sixth of its run.
_PAST_PLATEAU = 1.2


@dataclasses.dataclass
class Watch:
    """Plain numbers, so that a checkpoint can hold them."""

    first_loss: float | None = None
    best_step: int = 0
    best_score: float = -1.0
    stale_checks: int = 0

    def check_losses(self, losses: np.ndarray, first_step: int, last_call: bool) -> None:
        """Adam's steps are bounded, so a run can blow up and still never reach NaN."""
        if self.first_loss is None:
            self.first_loss = float(losses[0])
        room = max(abs(self.first_loss), 1.0)
        wild = ~np.isfinite(losses) | (losses > self.first_loss + 1000 * room)
        wild[-1] |= last_call and losses[-1] > self.first_loss + 3 * room
        if wild.any():
            at = int(wild.argmax())
            raise diverged(
                f"the loss went from {self.first_loss:.3g} to {losses[at]:.3g} "
                f"by step {first_step + at + 1}"
            )

    def record(self, step: int, score: float, baseline: float) -> bool:
        """Notes a validation score; true if it is the best so far."""
        if score > self.best_score and math.isfinite(score):
            self.best_step, self.best_score, self.stale_checks = step, score, 0
            return True
        self.stale_checks += self.best_score > min(_PAST_PLATEAU * baseline, (1 + baseline) / 2)
        return False


def diverged(sign: str) -> DivergenceError:
    return DivergenceError(f"Training diverged: {sign}. Lower the learning_rate.")
