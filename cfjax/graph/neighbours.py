"""Each item's strongest co-occurring items."""

import numpy as np
import scipy.sparse as sp


def item_neighbours(matrix: sp.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """UltraGCN's k neighbours of each item [items, k], and their weights ω, largest first.

    With G = RᵀR for the binary R and g_i = Σ_j G_ij, ω_ij = (G_ij / g_i) √((g_i + 1) / (g_j + 1)).
    An item may be its own neighbour. One with fewer than k is padded with item 0 at weight 0.
    """
    from cfjax.native.best import cooccurring

    degrees, by_item = np.diff(matrix.indptr), matrix.tocsc()
    totals = np.bincount(matrix.indices, np.repeat(degrees, degrees), matrix.shape[1])
    by_user = matrix.indptr, matrix.indices
    scores, items = cooccurring(k, (totals + 1) ** -0.5, by_item.indptr, by_item.indices, *by_user)
    weights = np.maximum(scores, 0) * (np.sqrt(totals + 1) / np.maximum(totals, 1))[:, None]
    return np.maximum(items, 0), weights.astype(np.float32)
