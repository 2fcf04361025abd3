"""Each item's strongest co-occurring items, from one row of G = RᵀR at a time for the binary R."""

import numpy as np
import scipy.sparse as sp

_SHRINKAGE = 3  # added to each degree, so that one shared user is not a perfect match
_MOST_COOCCURRENCES = 2e9


def _strongest(matrix: sp.csr_array, k: int, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The k largest G_ij · scale_j of each row, with their j. Padding is item 0 at weight 0."""
    from cfjax._backend.native.best import cooccurring

    by_item, by_user = matrix.tocsc(), (matrix.indptr, matrix.indices)
    scores, items = cooccurring(k, scale, by_item.indptr, by_item.indices, *by_user)
    return np.maximum(items, 0), np.maximum(scores, 0)


def item_neighbours(matrix: sp.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """UltraGCN's k neighbours of each item [items, k], and their weights ω, largest first.

    With g_i = Σ_j G_ij, ω_ij = (G_ij / g_i) √((g_i + 1) / (g_j + 1)). An item may be its own
    neighbour.
    """
    degrees = np.diff(matrix.indptr)
    totals = np.bincount(matrix.indices, np.repeat(degrees, degrees), matrix.shape[1])
    items, scores = _strongest(matrix, k, (totals + 1) ** -0.5)
    weights = scores * (np.sqrt(totals + 1) / np.maximum(totals, 1))[:, None]
    return items, weights.astype(np.float32)


def cosine_neighbours(matrix: sp.csr_array, k: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The k other items with the largest shrunk cosine to each item, and those cosines."""
    matrix = _thinned(matrix, seed)
    scale = (np.bincount(matrix.indices, minlength=matrix.shape[1]) + _SHRINKAGE) ** -0.5
    items, scores = _strongest(matrix, k + 1, scale)
    scores[items == np.arange(len(items))[:, None]] = 0
    order = np.argsort(scores == 0, axis=1, kind="stable")[:, :k]
    items, scores = (np.take_along_axis(array, order, 1) for array in (items, scores))
    return items, scores * scale.astype(np.float32)[:, None]


def _thinned(matrix: sp.csr_array, seed: int) -> sp.csr_array:
    """A history costs the square of its length, so in a large log the longest are sampled."""
    degrees = np.diff(matrix.indptr)
    longest, budget = float(degrees.max()), max(_MOST_COOCCURRENCES, 60 * matrix.nnz)
    while (np.minimum(degrees, longest) ** 2).sum() > budget:
        longest *= 0.9
    if longest == degrees.max():
        return matrix
    draws = np.random.default_rng(seed).random(matrix.nnz, np.float32)
    kept = draws * np.repeat(degrees.astype(np.float32), degrees) < longest
    thinned = sp.csr_array((kept, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    thinned.eliminate_zeros()
    return thinned
