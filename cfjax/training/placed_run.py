"""A run on its devices, and its passages to and from the host."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from jax import Array

from cfjax._backend.device import device_memory
from cfjax._backend.mesh import Devices, noticing_lost_workers
from cfjax._base.limits import check_memory
from cfjax.scoring.embeddings import Embeddings
from cfjax.training import checkpoint as checkpoints
from cfjax.training.identity import OwnCode
from cfjax.training.programs import jit_recent
from cfjax.training.trainable import Optimizer, Params, Trainable
from cfjax.training.update import steps_in_place, unpadded


@dataclasses.dataclass(frozen=True)
class PlacedRun:
    model: Trainable
    problem: Any
    optimizer: Optimizer
    code: OwnCode
    devices: Devices
    run: checkpoints.Run

    @property
    def _arguments(self) -> tuple[Any, ...]:
        return self.model, self.optimizer, self.code, self.problem, self.run.state

    def check_memory(self) -> None:
        """By XLA's own count, which also covers a loss or a module that the caller wrote."""
        needed = steps_in_place.memory(*self._arguments, 1)
        work, advice = f"A step of {type(self.model).__name__}", "Lower batch_size or dim."
        check_memory(needed, work, advice, device_memory(self.devices.local[0]))

    def advance(self, count: int) -> np.ndarray:
        with noticing_lost_workers():
            self.run.state, losses = steps_in_place(*self._arguments, count)
            return np.asarray(losses)[:count]

    def fetch(self, tree: Any) -> Any:
        return unpadded(self.model, self.devices.fetch(tree), self.run.state.params["table"])

    def embeddings(self, params: Params | None = None) -> Embeddings:
        """On the host, from parameters on the host or else the present ones."""
        placed = params and self.devices.place(params, params["table"].shape)
        table = self.devices.fetch(
            _embed(self.model, self.code, placed or self.run.state.params, self.problem)
        )
        return Embeddings(*np.split(table, [self.problem.sampler.num_users]))

    def save(self, path: Path, identity: dict[str, Any]) -> None:
        on_host = dataclasses.replace(self.run, state=self.fetch(self.run.state))
        self.devices.write_once(lambda: checkpoints.save(path, on_host, identity))


@jit_recent(static=2)
def _embed(model: Trainable, _code: OwnCode, params: Params, problem: Any) -> Array:
    return model.embed(unpadded(model, params, params["table"]), problem)
