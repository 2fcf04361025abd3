"""Which frequencies of the training graph predict other edges: held-out ones, or a model's."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cfjax._base.errors import InputError
from cfjax.data import read
from cfjax.graph import normalise
from cfjax.scoring.ranking import top_k
from cfjax.serving import Recommender
from cfjax.spectrum.fourier import singular_triples

_EDGES = (-1.0, -0.4, 0.4, 1.0)


class Response(NamedTuple):
    """t_k = u_kᵀ B̃ u_k at eigenvalues λ_k of Ã, from the largest down.

    B̃ is the normalised adjacency of some other edges. The graph is bipartite, so t is odd in λ.
    """

    eigenvalues: np.ndarray
    gains: np.ndarray

    def by_band(self, edges: Sequence[float] = _EDGES) -> dict[tuple[float, float], "Response"]:
        """The part in each band of λ. A band that spans 0 is cut there.

        t is odd in λ, so a band pooled with its mirror image would show a correlation that neither
        half has.
        """
        if len(edges) < 2 or (np.diff(edges) <= 0).any():
            raise InputError(f"The edges of bands must rise, and {edges} does not.")
        cuts = sorted({*edges, float(np.clip(0, edges[0], edges[-1]))})
        band = np.digitize(self.eigenvalues, cuts[1:-1])
        inside = abs(self.eigenvalues - np.clip(self.eigenvalues, cuts[0], cuts[-1])) < 1e-5
        return {
            ends: Response(*(array[inside & (band == number)] for array in self))
            for number, ends in enumerate(itertools.pairwise(cuts))
        }

    @property
    def correlation(self) -> float:
        """Pearson's r between λ and t; NaN where there is too little to go on."""
        varied = len(self.gains) > 2 and np.ptp(self.eigenvalues) > 1e-5 and np.ptp(self.gains) > 0
        return np.corrcoef(*self)[0, 1] if varied else np.nan

    def bands(self, edges: Sequence[float] = _EDGES) -> pd.DataFrame:
        """For each of `by_band`: its eigenvalues, their mean t, and their correlation."""
        rows = [
            (
                *ends,
                len(part.gains),
                part.gains.mean() if len(part.gains) else np.nan,
                part.correlation,
            )
            for ends, part in self.by_band(edges).items()
        ]
        return pd.DataFrame(
            rows, columns=["low", "high", "eigenvalues", "mean_gain", "correlation"]
        )


def _response(train: sp.csr_array, other: sp.csr_array, rank: int, seed: int) -> Response:
    sigma, left, right = singular_triples(train, rank, seed)
    gains = (left * (normalise(other, 0.5, 0.5) @ right)).sum(0)
    return Response(np.concatenate([sigma, -sigma[::-1]]), np.concatenate([gains, -gains[::-1]]))


def ideal_response(train: Any, test: Any, rank: int = 256, seed: int = 0) -> Response:
    """JGCF's diagnostic: the f that brings f(Ã) closest to the held-out edges' own Ã.

    It covers the `rank` lowest frequencies and their mirror images.
    """
    train = read(train)
    users, items = train.shape
    held_out = read(test).reindex(train.users, train.items).matrix[:users, :items]
    if not held_out.nnz:
        raise InputError("No test pair has both a user and an item of the training data.")
    return _response(train.matrix, held_out, rank, seed)


def measured_response(fitted: Recommender, k: int = 20, rank: int = 256, seed: int = 0) -> Response:
    """The same diagnostic with every user's top k in place of the held-out edges.

    So it applies to any model, linear or not, and is on the scale of `ideal_response`.
    """
    train = fitted.data.matrix
    items = top_k(fitted.scorer, fitted.data, k=k, devices=fitted.devices).items
    users, ranks = np.nonzero((items >= 0) & (np.diff(train.indptr) > 0)[:, None])
    listed = sp.csr_array((np.ones(len(users)), (users, items[users, ranks])), train.shape)
    return _response(train, listed, rank, seed)
