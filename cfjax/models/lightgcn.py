"""LightGCN (He et al., SIGIR 2020)."""

from typing import Any, ClassVar

from cfjax import filters
from cfjax.models.filter_model import LayeredModel
from cfjax.models.trained_model import PLAIN_ADAM


class LightGCN(LayeredModel):
    """Z = Σ_k α_k Ã^k E⁰. With no layers it is matrix factorisation."""

    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "batch_size": 2048,
        "l2": 1e-4,
        "epochs": 900,
        "replacement": True,
    }

    def filter(self) -> filters.Filter:
        return filters.monomial(self.layers, self.layer_weights)
