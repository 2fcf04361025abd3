"""Models whose encoder is a polynomial filter."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from cfjax._backend.randomness import uniform_table
from cfjax._base.settings import setting
from cfjax.filters import Filter
from cfjax.graph import Graph
from cfjax.models.graph_model import GraphModel
from cfjax.training.objectives import unit_rows


class FilterModel(GraphModel):
    """Subclass this and return any `Filter` from `filter`."""

    learn_weights: bool = setting(False, "Learn the filter's weights along with the table.")
    noise: float = setting(
        0.0, "ε, the length of XSimGCL's noise on each layer in training.", at_least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.filter()  # so that bad filter settings fail now

    def filter(self) -> Filter:
        raise NotImplementedError

    def readout(self, table: Array, filtered: Array) -> Array:
        """The final vectors, from the table and its filtered form."""
        return filtered

    def encoder(self) -> nn.Module:
        return FilterEncoder(self)

    def learned_filter(self, encoder_params: dict[str, Array]) -> Filter:
        """The filter with the weights that training gave it (`params["encoder"]`)."""
        start = self.filter()
        if not self.learn_weights:
            return start
        # The table's learning rate is too large for a few weights. Their total size is fixed,
        # or they would grow to let the table escape its penalty.
        weights = start.weights + 0.1 * encoder_params["change"]
        return start.replace(weights=weights * abs(start.weights).sum() / abs(weights).sum())


class LayeredModel(FilterModel):
    """A filter model with a choice of order and weights."""

    layers: int = setting(3, "K, the order of the filter.", at_least=0)
    layer_weights: tuple[float, ...] | None = setting(
        None, "The weights of orders 0..K; uniform by default."
    )

    def search_space(self) -> dict[str, list[Any]]:
        return super().search_space() | ({} if self.layer_weights else {"layers": [1, 2, 3, 4]})


class FilterEncoder(nn.Module):
    model: FilterModel

    @nn.compact
    def __call__(self, graph: Graph, table: Array) -> Array:
        model, params = self.model, {}
        if model.learn_weights:
            params["change"] = self.param(
                "change", nn.initializers.zeros, model.filter().weights.shape
            )
        graph_filter = model.learned_filter(params)
        training = self.has_rng("noise")
        if not (training and (model.noise or model.contrast or model.l2_on == "layers")):
            return model.readout(table, graph_filter(graph, table))

        def perturb(_: int, layer: Array) -> Array:
            direction = unit_rows(uniform_table(self.make_rng("noise"), *layer.shape))
            return layer + model.noise * jnp.sign(jax.lax.stop_gradient(layer)) * direction

        layers = graph_filter.basis.terms(graph, table, perturb if model.noise else None)
        for layer in layers:
            self.sow("intermediates", "layers", layer)
        weights = jnp.asarray(graph_filter.weights, table.dtype)
        terms = [weight * layer for weight, layer in zip(weights, layers, strict=True)]
        return model.readout(table, sum(terms[1:], terms[0]))
