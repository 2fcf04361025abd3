"""SimGCL (Yu et al., SIGIR 2022)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import scipy.sparse as sp
from flax import linen as nn
from jax import Array

from cfjax._base.errors import InputError
from cfjax.models.filter_model import FilterEncoder
from cfjax.models.xsimgcl import XSimGCL
from cfjax.training import ForwardPass, signed_noise


class SimGCL(XSimGCL):
    """XSimGCL's forerunner: it ranks by a clean pass, and contrasts two noisy ones."""

    noise: float = 0.1
    temperature: float = 0.2
    learning_rate: float | None = 0.03  # at half this, a run may never leave its opening plateau

    _CONTRAST = 0.25
    _PAPER: ClassVar[dict[str, Any]] = XSimGCL._PAPER | {"contrast": 0.5}

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        views = 4 * 4 * sum(matrix.shape) * -(-self.dim // devices)
        return super().memory(matrix, devices) + views

    def encoder(self) -> nn.Module:
        return FilterEncoder(self, noise=0.0, from_layers=True)

    def views(self, forward: ForwardPass, key: Array) -> tuple[Array, Array]:
        if not self.layers:
            raise InputError("The contrast needs at least one layer.")
        first, second = (self._noisy(forward, each) for each in jax.random.split(key))
        return first, second

    def _noisy(self, forward: ForwardPass, key: Array) -> Array:
        """The filter is linear, so the noise travels alone, and needs no backward pass."""
        weights = self.learned_filter(forward.params["encoder"]).weights
        output, carried = forward.output, jnp.zeros_like(forward.output)
        for order in range(1, self.layers + 1):
            carried = forward.graph @ carried if order > 1 else carried
            direction = signed_noise(
                jax.random.fold_in(key, order), forward.layers[order] + carried
            )
            carried += self.noise * direction
            output += weights[order].astype(output.dtype) * carried
        return output
