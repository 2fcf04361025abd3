"""JGCF (Guo et al., KDD 2023)."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from cfjax import filters
from cfjax._backend.mesh import side_by_side
from cfjax._base.settings import setting
from cfjax.models.base import PLAIN_ADAM
from cfjax.models.filter_model import LayeredModel


class JGCF(LayeredModel):
    """Z = [Z_stop ; tanh(α E⁰ − Z_stop)], where Z_stop is the mean of Jacobi orders 0..K."""

    a: float = setting(1.0, "Jacobi's a; a larger one favours low frequencies.", above=-1)
    b: float = setting(1.1, "Jacobi's b; a larger one favours high frequencies.", above=-1)
    alpha: float = setting(0.1, "α, the weight of the table in the band-pass half.")
    order_decay: float = setting(1.0, "Order k is multiplied by this to the power k.", above=0)
    tanh: bool = setting(True, "Pass the band-pass half through tanh.")
    bands: str = setting("both", "Which halves make the output.", choices=("both", "stop", "pass"))

    _L2_SCALE: ClassVar[float] = 0.4
    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "init": "xavier",
        "sample_by": "edge",
        "batch_size": 4096,
        "epochs": 300,
        "l2": 1e-4,
    }

    def search_space(self) -> dict[str, list[Any]]:
        return super().search_space() | {"a": [0.0, 0.5, 1.0, 1.5, 2.0], "b": [0.0, 0.5, 1.1, 2.0]}

    def filter(self) -> filters.Filter:
        mean = filters.jacobi(self.layers, self.a, self.b, self.layer_weights)
        return mean.replace(weights=mean.weights * self.order_decay ** np.arange(self.layers + 1))

    def readout(self, table: Array, filtered: Array) -> Array:
        middle = self.alpha * table - filtered
        halves = {"stop": filtered, "pass": jnp.tanh(middle) if self.tanh else middle}
        if self.bands != "both":
            return halves[self.bands]
        if self.contrast:  # it reads the leading columns, so they must keep their order
            return jnp.concatenate(list(halves.values()), axis=1)
        return side_by_side(*halves.values())
