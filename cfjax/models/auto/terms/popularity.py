"""How many people like the candidate."""

import numpy as np

from cfjax._backend.native import best
from cfjax._base.cached import cached
from cfjax.models.auto.people import People
from cfjax.models.auto.term import ItemColumns, Past, Term
from cfjax.scoring.scores import Shared

_FEW_USERS = 5  # an item; with fewer, the graph cannot reach even the popular ones


class PopularityColumns(ItemColumns):
    """It proposes a share of the popular items, so that a short history fills its shortlist."""

    @cached
    def _order(self) -> np.ndarray:
        return Shared.order_of(self.table[0])

    def starting_weights(self) -> np.ndarray:
        return np.array([0.1] + [0] * (len(self.names) - 1))

    def propose(self, people: People, count: int) -> np.ndarray:
        return best.leading(self._order, count, people.view.ones, *people.histories.seen.arrays[:2])


class Popularity(Term):
    """The candidate's degree, and how long its users' histories are."""

    def fit(self, past: Past) -> ItemColumns:
        matrix, degrees = past.matrix, past.view.degrees
        lengths = np.log1p(np.diff(matrix.indptr), dtype=np.float32)
        activity = (lengths @ matrix + lengths.mean()) / (degrees + 1)
        # In the whole log's measure, so that a holdout's columns mean what the final ones do.
        table = np.array([degrees * past.whole.pairs / matrix.nnz, activity], np.float32)
        return PopularityColumns(("users", "their activity"), table)
