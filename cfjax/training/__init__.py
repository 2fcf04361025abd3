"""Training: a pure `step`, and the loop around it."""

from cfjax.training.loop import Trained, train
from cfjax.training.update import TrainState, init_state, run_steps, step

__all__ = ["TrainState", "Trained", "init_state", "run_steps", "step", "train"]
