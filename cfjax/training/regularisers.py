"""Terms that join a ranking loss. Any function of a `ForwardPass` and a key is one too."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from cfjax import losses
from cfjax.training import objectives
from cfjax.training.forward import ForwardPass


@dataclasses.dataclass(frozen=True)
class SquaredPenalty:
    """weight · ½ ‖row‖² for each occurrence of a table row in the batch, over the pairs."""

    weight: Any
    every_layer: bool = False

    def __call__(self, forward: ForwardPass, key: Array) -> Array:
        tables = forward.layers if self.every_layer else [forward.params["table"]]
        squares = sum(jax.vmap(losses.l2_penalty)(table) for table in tables)
        return self.weight * (forward.batch.exposure * squares).sum()


@dataclasses.dataclass(frozen=True)
class NormPenalty:
    """weight · (‖U‖_F + ‖I⁺‖_F) / B, on the final vectors of the batch's pairs."""

    weight: Any

    def __call__(self, forward: ForwardPass, key: Array) -> Array:
        squares = jnp.stack([(rows**2).sum() for rows in forward.pair_vectors()])
        return self.weight * jnp.sqrt(squares + 1e-24).sum() / forward.batch.users.size


@dataclasses.dataclass(frozen=True)
class Contrast:
    """weight · (InfoNCE over users + InfoNCE over items), between two views of every node.

    Attributes:
      views: gives the two tables.
      size: the pairs in a set, whose distinct users are contrasted, and whose distinct items are.
      groups: such sets, taken from the start of the batch.
    """

    weight: Any
    views: Callable[[ForwardPass, Array], tuple[Array, Array]]
    temperature: Any
    size: int = 2048
    groups: int = 1

    def __call__(self, forward: ForwardPass, key: Array) -> Array:
        # Users and items are separate groups of one call, which gives each core its own.
        ids = jnp.vstack(forward.batch.leading(self.size, self.groups))
        views = self.views(forward, key)
        return 2 * self.weight * objectives.noise_contrast(*views, ids, self.temperature)
