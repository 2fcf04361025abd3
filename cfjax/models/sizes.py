"""What the models' defaults follow."""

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


def effective_count(degrees: np.ndarray) -> float:
    """How many equally popular nodes would repeat in two draws as often as these do.

    >>> effective_count(np.array([5, 5, 0]))
    2.0
    """
    degrees = np.asarray(degrees, np.float64)
    return float(degrees.sum() ** 2 / max(degrees @ degrees, 1))


def effective_items(matrix: sp.csr_array) -> float:
    """The size of the catalogue, with its long tail discounted."""
    return effective_count(np.bincount(matrix.indices))


def breadth(matrix: sp.csr_array) -> float:
    """The geometric mean of the effective numbers of users and of items."""
    return math.sqrt(effective_count(np.diff(matrix.indptr)) * effective_items(matrix))


def rarity(matrix: sp.csr_array) -> float:
    """Near 1 where most items have one user, so that popularity is the best evidence; else 0."""
    return min(max(1 - math.log(typical_degrees(matrix)[1] / 1.5, 4), 0), 1)


def popularity_power(matrix: sp.csr_array) -> float:
    """The power of its degree by which a candidate is held back: more so in a denser log."""
    by_density = min(max(0.1 * math.log(math.prod(typical_degrees(matrix)) / 40), 0), 0.6)
    return by_density - rarity(matrix)


def rounded(value: float, figures: int = 3) -> float:
    """To a few figures, so that a chosen setting reads well."""
    return float(f"{value:.{figures}g}")


def filled(model: Model, **defaults: Any) -> Any:
    """The model with these values for the settings that are None."""
    return model.replace(**{k: v for k, v in defaults.items() if getattr(model, k) is None})
