"""What the training-free models' defaults follow."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from cfjax.scoring.model import Model


def typical_degrees(matrix: sp.csr_array) -> tuple[float, float]:
    """The geometric mean, over pairs, of the user's degree and of the item's.

    Unlike plain means, these are not dragged down by ids that hardly occur.
    """
    sides = (np.diff(matrix.indptr), np.bincount(matrix.indices))
    user, item = (np.exp((d * np.log(d.clip(1))).sum() / max(matrix.nnz, 1)) for d in sides)
    return float(user), float(item)


def popularity_power(matrix: sp.csr_array) -> float:
    """The power of its degree by which a candidate is held back: more so in a denser log."""
    return min(max(0.1 * math.log(math.prod(typical_degrees(matrix)) / 40), 0), 0.6)


def rounded(value: float) -> float:
    """To three figures, so that a chosen setting reads well."""
    return float(f"{value:.3g}")


def filled(model: Model, **defaults: Any) -> Any:
    """The model with these values for the settings that are None."""
    return model.replace(**{k: v for k, v in defaults.items() if getattr(model, k) is None})
