"""The baseline that every model should beat."""

import scipy.sparse as sp

from cfjax.models.base import DirectModel
from cfjax.scorers import Popularity


class Popular(DirectModel):
    """Ranks items by how many users have them."""

    def scorer(self, matrix: sp.csr_array, seed: int = 0, progress: bool = False) -> Popularity:
        return Popularity.of(matrix)
