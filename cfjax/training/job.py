"""A run on its devices, and its passages to and from the host."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cfjax._backend.mesh import Devices, noticing_lost_workers
from cfjax.models.base import Params, TrainedModel
from cfjax.scoring.embeddings import Embeddings
from cfjax.training import checkpoint as checkpoints
from cfjax.training.update import Optimizer, run_steps, unpadded


@dataclasses.dataclass(frozen=True)
class Job:
    model: TrainedModel
    problem: Any
    devices: Devices
    run: checkpoints.Run

    def advance(self, count: int, optimizer: Optimizer) -> np.ndarray:
        with noticing_lost_workers():
            self.run.state, losses = run_steps(
                self.model, self.problem, self.run.state, count, optimizer
            )
            return np.asarray(losses)[:count]

    def fetch(self, tree: Any) -> Any:
        return unpadded(self.model, self.devices.fetch(tree), self.run.state.params["table"])

    def embeddings(self, params: Params | None = None) -> Embeddings:
        """Whole on one device, from parameters on the host or else the present ones."""
        placed = params and self.devices.place(params, params["table"].shape)
        tables = _embeddings(self.model, placed or self.run.state.params, self.problem)
        return jax.device_put(self.devices.fetch(tables)) if self.devices.members else tables

    def save(self, path: Path, identity: dict[str, Any]) -> None:
        on_host = dataclasses.replace(self.run, state=self.fetch(self.run.state))
        self.devices.write_once(lambda: checkpoints.save(path, on_host, identity))


@jax.jit(static_argnums=0)
def _embeddings(model: TrainedModel, params: Params, problem: Any) -> Embeddings:
    return model.embeddings(unpadded(model, params, params["table"]), problem)
