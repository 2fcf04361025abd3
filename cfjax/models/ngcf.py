"""NGCF (Wang et al., SIGIR 2019)."""

from typing import Any, ClassVar

import jax.numpy as jnp
import scipy.sparse as sp
from flax import linen as nn
from jax import Array

from cfjax._base.settings import is_on, setting
from cfjax.graph import Graph
from cfjax.models.graph_model import GraphModel
from cfjax.models.trained_model import PLAIN_ADAM
from cfjax.training import dropout, unit_rows


class NGCF(GraphModel):
    """E′ = φ(H W₁ + b₁) + φ((E ⊙ H) W₂ + b₂), with H = Ã E, and Z = [E⁰; Ê¹; …; Ê^K]."""

    layers: int = setting(3, "K, the number of layers.", at_least=0)
    dropout: float = setting(0.1, "Share of each layer's entries dropped.", at_least=0, below=1)

    p: float = 1.0
    q: float = 0.0
    self_loops: bool = True
    init: str = "xavier"

    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "learning_rate": 1e-4,
        "batch_size": 1024,
        "l2": 1e-5,
        "epochs": 400,
        "replacement": True,
    }

    @property
    def usual_rate(self) -> float:
        return 0.05

    def usual_l2(self, matrix: sp.csr_array) -> float:
        return 7 * super().usual_l2(matrix)  # it reaches only the table, not the unit rows

    @property
    def width(self) -> int:
        return self.dim * (self.layers + 1)

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        kept = 4 * 3 * self.layers * sum(matrix.shape) * self.dim
        return super().memory(matrix, devices) + kept + 4 * 12 * self.layers * self.dim**2

    def search_space(self) -> dict[str, list[Any]]:
        return super().search_space() | {"layers": [1, 2, 3], "dropout": [0.0, 0.1, 0.3]}

    def encoder(self) -> nn.Module:
        return _Layers(self.layers, self.dropout)


class _Layers(nn.Module):
    count: int
    dropped: Any

    @nn.compact
    def __call__(self, graph: Graph, table: Array, train: bool) -> Array:
        def transform(x: Array) -> Array:
            dense = nn.Dense(x.shape[1], kernel_init=nn.initializers.xavier_uniform())
            return nn.leaky_relu(dense(x), 0.2)

        layer, outputs = table, [table]
        for _ in range(self.count):
            heard = graph @ layer
            layer = transform(heard) + transform(layer * heard)
            if train and is_on(self.dropped):
                layer = dropout(self.make_rng("dropout"), layer, self.dropped)
            outputs.append(unit_rows(layer))
        for output in outputs:
            self.sow("intermediates", "layers", output)
        return jnp.concatenate(outputs, axis=1)
