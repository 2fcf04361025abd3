"""The low frequencies of the user-item graph."""

import math

import numpy as np

from cfjax.models.auto.columns import VectorColumns
from cfjax.models.auto.term import Past, Term

_BAND_STARTS = (1 / 16, 1 / 4, 1 / 2)  # as shares of the rank, after the band at 0


class Spectrum(Term):
    """r D^-½ V_b V_bᵀ D^½, for four bands b of the leading singular vectors."""

    def fit(self, past: Past) -> VectorColumns:
        degrees, starts = (
            past.view.degrees,
            [math.ceil(share * past.rank) for share in _BAND_STARTS],
        )
        # D^-½ V serves as both factors: D^½ V is D times it.
        encoder = past.spectrum / np.sqrt(np.maximum(degrees, 1))[:, None]
        return VectorColumns.of(past, encoder, scale=degrees, band_starts=starts)
