"""Scaling by degrees, on the host."""

from typing import Any

import numpy as np
import scipy.sparse as sp


def degree_power(degrees: np.ndarray, exponent: float) -> np.ndarray:
    """degrees ** exponent in float64, with 0 for a node that has no edge."""
    degrees = np.asarray(degrees, np.float64)
    return np.power(degrees, exponent, out=np.zeros_like(degrees), where=degrees > 0)


def normalise(matrix: sp.csr_array, p: float, q: float, dtype: Any = np.float64) -> sp.csr_array:
    """Each entry times its row's sum to the power −p and its column's sum to the power −q."""
    row_scale, column_scale = (
        degree_power(matrix.sum(axis, dtype=np.float64), -power).astype(dtype)
        for axis, power in ((1, p), (0, q))
    )
    values = np.repeat(row_scale, np.diff(matrix.indptr))
    values *= column_scale[matrix.indices]  # first, so that a symmetric matrix stays exactly so
    values *= matrix.data
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
