"""LightGCN++ (Lee et al., RecSys 2024)."""

from typing import Any, ClassVar

import scipy.sparse as sp
from flax import linen as nn
from jax import Array

from cfjax._base.settings import setting
from cfjax.graph import Graph
from cfjax.models.graph_model import GraphModel
from cfjax.models.lightgcn import LightGCN
from cfjax.training import unit_rows


class LightGCNPP(GraphModel):
    """E^(k+1) = D^-p A D^-q Ê^(k), on unit rows, and Z = γ E⁰ + (1 − γ) mean_{k≥1} E^(k)."""

    layers: int = setting(2, "K, the number of layers.", at_least=1)
    gamma: float = setting(0.2, "γ, the table's share of the output.", at_least=0, at_most=1)

    p: float = 0.6
    q: float = -0.1

    _PAPER: ClassVar[dict[str, Any]] = LightGCN._PAPER

    @property
    def usual_rate(self) -> float:
        return 0.1

    def usual_l2(self, matrix: sp.csr_array) -> float:
        return 0.6 * super().usual_l2(matrix)

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        kept = 4 * 2 * self.layers * sum(matrix.shape) * -(-self.dim // devices)
        return super().memory(matrix, devices) + kept

    def search_space(self) -> dict[str, list[Any]]:
        exponents = {"p": [0.4, 0.5, 0.6, 0.7], "q": [-0.1, 0.0, 0.1, 0.3]}
        return super().search_space() | exponents | {"gamma": [0.0, 0.1, 0.2, 0.4]}

    def encoder(self) -> nn.Module:
        return _UnitLayers(self.layers, self.gamma)


class _UnitLayers(nn.Module):
    count: int
    gamma: Any

    def __call__(self, graph: Graph, table: Array) -> Array:
        layers = [table]
        for _ in range(self.count):
            layers.append(graph @ unit_rows(layers[-1]))
        for layer in layers:
            self.sow("intermediates", "layers", layer)
        return self.gamma * table + (1 - self.gamma) / self.count * sum(layers[2:], layers[1])
