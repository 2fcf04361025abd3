"""JGCF (Guo et al., KDD 2023)."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax import filters
from cfjax._backend.mesh import side_by_side
from cfjax._base.settings import is_on, setting
from cfjax.models.filter_model import LayeredModel
from cfjax.models.sizes import effective_items
from cfjax.models.trained_model import PLAIN_ADAM


class JGCF(LayeredModel):
    """Z = [Z_stop ; tanh(α E⁰ − Z_stop)], where Z_stop is the mean of Jacobi orders 0..K."""

    layers: int | None = setting(  # type: ignore[assignment]
        None, "K, the order of the filter: 3, or by default 2 on a narrow catalogue.", at_least=0
    )
    a: float = setting(1.0, "Jacobi's a; a larger one favours low frequencies.", above=-1)
    b: float = setting(1.1, "Jacobi's b; a larger one favours high frequencies.", above=-1)
    alpha: float = setting(0.1, "α, the weight of the table in the band-pass half.")
    order_decay: float = setting(1.0, "Order k is multiplied by this to the power k.", above=0)
    tanh: bool = setting(True, "Pass the band-pass half through tanh.")
    bands: str = setting("both", "Which halves make the output.", choices=("both", "stop", "pass"))

    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "layers": 3,
        "init": "xavier",
        "sample_by": "edge",
        "batch_size": 4096,
        "epochs": 300,
        "l2": 1e-4,
    }

    @property
    def width(self) -> int:
        return self.dim * (2 if self.bands == "both" else 1)

    def usual_l2(self, matrix: sp.csr_array) -> float:
        return (0.4 if self.filter().basis.order > 2 else 2) * super().usual_l2(matrix)

    def resolved(self, matrix: sp.csr_array) -> Self:
        if self.layers is not None:
            return super().resolved(matrix)
        # Order 3 all but stops eigenvalues under 0.4, where a narrow catalogue's tastes lie.
        narrow = not self.layer_weights and effective_items(matrix) < 4000
        return self.replace(layers=2 if narrow else 3).resolved(matrix)

    def search_space(self) -> dict[str, list[Any]]:
        return super().search_space() | {"a": [0.0, 0.5, 1.0, 1.5, 2.0], "b": [0.0, 0.5, 1.1, 2.0]}

    def filter(self) -> filters.Filter:
        order = 3 if self.layers is None else self.layers
        mean = filters.jacobi(order, self.a, self.b, self.layer_weights)
        return mean.replace(weights=mean.weights * self.order_decay ** np.arange(order + 1))

    def readout(self, table: Array, filtered: Array) -> Array:
        middle = self.alpha * table - filtered
        halves = {"stop": filtered, "pass": jnp.tanh(middle) if self.tanh else middle}
        if self.bands != "both":
            return halves[self.bands]
        if is_on(self.contrast):  # it reads the leading columns, so they must keep their order
            return jnp.concatenate(list(halves.values()), axis=1)
        return side_by_side(*halves.values())
