"""The low frequencies of the user-item graph."""

import math

import numpy as np

from cfjax.models.auto.columns import VectorColumns
from cfjax.models.auto.term import Past, Term

_BAND_STARTS = (1 / 16, 1 / 4, 1 / 2)  # as shares of the rank, after the band at 0


def rank_for(past: Past, most: int) -> int:
    """As many vectors as the log can support."""
    rank = min(math.sqrt(past.whole.pairs) / 3, min(past.data.shape) / 4, most)
    return max(round(rank / 16), 1) * 16


class Spectrum(Term):
    """r D^-½ V_b V_bᵀ D^½, for four bands b of the leading singular vectors."""

    def fit(self, past: Past) -> VectorColumns:
        from cfjax.graph.degrees import normalise

        most = 64 if past.whole.huge else {"low": 128, "medium": 256, "high": 512}[past.effort]
        rank, root = rank_for(past, most), np.sqrt(past.view.degrees)
        vectors = past.singular_vectors(self, normalise(past.matrix, 0.5, 0.5, np.float32), rank)
        starts = [math.ceil(share * rank) for share in _BAND_STARTS]
        encoder = vectors / np.maximum(root, 1)[:, None]
        return VectorColumns.of(past, encoder, scale=past.view.degrees, band_starts=starts)
