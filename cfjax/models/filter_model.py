"""Models whose encoder is a polynomial filter."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
import scipy.sparse as sp
from flax import linen as nn
from jax import Array

from cfjax._base.errors import InputError
from cfjax._base.settings import is_on, setting
from cfjax.filters import Filter
from cfjax.graph import Graph
from cfjax.models.graph_model import GraphModel
from cfjax.models.sizes import effective_items, rarity, rounded
from cfjax.models.trained_model import around
from cfjax.training import objectives
from cfjax.training.encoders import signed_noise
from cfjax.training.forward import ForwardPass, Regulariser
from cfjax.training.regularisers import Contrast


class FilterModel(GraphModel):
    """Subclass this and return any `Filter` from `filter`."""

    learn_weights: bool = setting(False, "Learn the filter's weights along with the table.")
    noise: float = setting(
        0.0, "ε, the length of XSimGCL's noise on each layer in training.", at_least=0
    )
    contrast: float | None = setting(
        0.0,
        "Weight of the contrast between two views of a node; None follows the catalogue.",
        at_least=0,
    )
    contrast_size: int = setting(
        2048, "Pairs whose rows are contrasted with each other.", at_least=2
    )
    contrast_groups: int = setting(1, "Such sets of pairs in each update.", at_least=1)

    _CONTRAST: ClassVar[float] = 0.2  # what None stands for on a wide catalogue

    def __post_init__(self) -> None:
        super().__post_init__()
        self.filter()  # so that bad filter settings fail now

    def filter(self) -> Filter:
        raise NotImplementedError

    def readout(self, table: Array, filtered: Array) -> Array:
        """The final vectors, from the table and its filtered form."""
        return filtered

    def encoder(self) -> nn.Module:
        return FilterEncoder(self, self.noise, self.reads_layers)

    @property
    def reads_layers(self) -> bool:
        """Whether the loss uses the layers, so that the output may as well be their sum."""
        return is_on(self.contrast) or self.l2_on == "layers"

    def views(self, forward: ForwardPass, key: Array) -> tuple[Array, Array]:
        """The two tables that `contrast` compares: XSimGCL's output and layer 1."""
        if len(forward.layers) < 2:
            raise InputError("The contrast needs at least one layer.")
        # A readout may widen its output; the columns that continue layer 1 come first.
        return forward.output[:, : self.dim], forward.layers[1]

    def regularisers(self) -> list[Regulariser]:
        sizes = self.contrast_size, self.contrast_groups
        contrast = Contrast(self.contrast, self.views, self.temperature, *sizes)
        return [self.penalty(), contrast] if is_on(self.contrast) else [self.penalty()]

    @property
    def on_cosines(self) -> bool:
        return super().on_cosines or (self.contrast is None or is_on(self.contrast))

    def resolved(self, matrix: sp.csr_array) -> Self:
        if self.contrast is not None:
            return super().resolved(matrix)
        # A contrast spreads vectors apart, which works against the popular items.
        share = min(effective_items(matrix) / 9000, 1) ** 0.7 / 30 ** rarity(matrix)
        return self.replace(contrast=rounded(self._CONTRAST * share, 2)).resolved(matrix)

    def search_space(self) -> dict[str, list[Any]]:
        contrast = {"contrast": around(self.contrast, 0.1, 0.3, 2)} if self.contrast else {}
        return contrast | super().search_space()

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        columns, extra = -(-self.dim // devices), 0
        if self.noise or self.reads_layers or self.learn_weights:  # every layer is kept
            extra += 4 * 2 * (self.filter().basis.order + 1) * sum(matrix.shape) * columns
        if self.contrast:
            size = min(self.contrast_size, self.batch_size or 0)
            rows = 2 * min(size * self.contrast_groups, self.batch_size or 0)
            extra += objectives.loss_bytes(rows, size, size, columns, devices == 1)
            extra += 4 * 8 * rows * columns
        return super().memory(matrix, devices) + extra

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
    noise: Any = 0.0
    from_layers: bool = False

    @nn.compact
    def __call__(self, graph: Graph, table: Array) -> Array:
        model, params = self.model, {}
        if model.learn_weights:
            params["change"] = self.param(
                "change", nn.initializers.zeros, model.filter().weights.shape
            )
        graph_filter = model.learned_filter(params)
        if not self.has_rng("noise"):
            return model.readout(table, graph_filter(graph, table))

        def perturb(_: int, layer: Array) -> Array:
            return layer + self.noise * signed_noise(self.make_rng("noise"), layer)

        layers = graph_filter.basis.terms(graph, table, perturb if is_on(self.noise) else None)
        for layer in layers:
            self.sow("intermediates", "layers", layer)
        if not (is_on(self.noise) or self.from_layers):
            # This form is quicker, and XLA drops the layers unless a regulariser reads them.
            return model.readout(table, graph_filter(graph, table))
        weights = jnp.asarray(graph_filter.weights, table.dtype)
        terms = [weight * layer for weight, layer in zip(weights, layers, strict=True)]
        return model.readout(table, sum(terms[1:], terms[0]))
