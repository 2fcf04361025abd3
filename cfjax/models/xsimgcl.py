"""XSimGCL (Yu et al., TKDE 2023)."""

from typing import Any, ClassVar, Self

import scipy.sparse as sp

from cfjax import filters
from cfjax.models.filter_model import LayeredModel
from cfjax.models.sizes import rounded, typical_degrees
from cfjax.models.trained_model import PLAIN_ADAM


class XSimGCL(LayeredModel):
    """LightGCN without layer 0, with noise on each layer and a contrast against layer 1."""

    noise: float = 0.2
    contrast: float | None = None
    sample_by: str = "edge"
    l2: float | None = 1e-4
    l2_on: str = "output"
    init: str = "xavier"
    steps: int = 300
    contrast_groups: int = 2

    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "batch_size": 2048,
        "epochs": 20,
        "contrast": 0.2,
        "contrast_groups": 1,
    }

    @property
    def on_cosines(self) -> bool:
        return True

    def resolved(self, matrix: sp.csr_array) -> Self:
        # Items with few users are soon learned by heart.
        share = min(max(typical_degrees(matrix)[1] / 80, 0.16), 1) ** 0.5
        rate = self.learning_rate or rounded(self.usual_rate * share)
        return super().resolved(matrix).replace(learning_rate=rate)

    def filter(self) -> filters.Filter:
        without_table = [0] + [1 / max(self.layers, 1)] * self.layers
        return filters.monomial(self.layers, self.layer_weights or without_table)
