"""How many people like the candidate."""

from typing import Self

import numpy as np

from cfjax._backend.native import best
from cfjax._base.cached import cached
from cfjax.data import Interactions
from cfjax.models.auto.people import People
from cfjax.models.auto.term import ItemColumns, Past, Term
from cfjax.scoring import popularity as counting
from cfjax.scoring.scores import Shared


class PopularityColumns(ItemColumns):
    """All but the count are centred, so that a new item's zeros are ordinary."""

    @cached
    def _order(self) -> np.ndarray:
        return Shared.order_of(self.table[0])

    def starting_weights(self) -> np.ndarray:
        return np.array([0.1] + [0] * (len(self.names) - 1))

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        counts = counting.Popularity(self.table[0]).updated(before, after, added).counts
        return self.replace(table=np.vstack([counts, self.table[1:]]))

    def propose(self, people: People, count: int) -> np.ndarray:
        return best.leading(self._order, count, people.view.ones, *people.histories.seen.arrays[:2])


class Popularity(Term):
    """The candidate's degree, how long its users' histories are, and where in them it comes."""

    def fit(self, past: Past) -> ItemColumns:
        matrix, degrees = past.matrix, past.view.degrees
        lengths = np.log1p(np.diff(matrix.indptr), dtype=np.float32)
        activity = (
            (lengths - lengths @ np.diff(matrix.indptr) / matrix.nnz) @ matrix / (degrees + 1)
        )
        # In the whole log's measure, so that a holdout's columns mean what the final ones do.
        columns = {"users": degrees * past.whole.pairs / matrix.nnz, "their activity": activity}
        if past.whole.timed:
            columns |= _stages(past)
        return PopularityColumns(tuple(columns), np.array(list(columns.values()), np.float32))


def _stages(past: Past) -> dict[str, np.ndarray]:
    """How many likes usually come before an item and after it, leaving out those of its time."""
    likes, items = past.sampled_likes, past.data.shape[1]
    users = likes.users
    begins = np.append(True, (np.diff(likes.times) != 0) | (np.diff(users) != 0))
    bounds, visits = np.append(np.flatnonzero(begins), likes.size), begins.cumsum() - 1
    sides = {"likes before it": bounds[visits] - likes.starts[users]}
    sides["likes after it"] = likes.starts[users + 1] - bounds[visits + 1]
    counts = np.bincount(likes.items, minlength=items) + 3
    logs = {name: np.log1p(each) for name, each in sides.items()}
    return {
        name: np.bincount(likes.items, x - x.mean(), items) / counts for name, x in logs.items()
    }
