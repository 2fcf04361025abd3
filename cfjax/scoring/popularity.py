"""One list for everyone."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from cfjax._base.cached import cached
from cfjax._base.tree import array
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import Contributions, Scorer, changed_histories
from cfjax.scoring.scores import Shared

if TYPE_CHECKING:
    from cfjax.data import Interactions


class Counts(Scorer):
    """s_ui = counts[i], for everyone. `label` names that part of an explanation."""

    counts: np.ndarray = array("items")

    label: ClassVar[str]
    scores_cold_users = True

    @cached
    def _scores(self) -> Shared:
        values = self.counts.astype(np.float32, copy=False)
        return Shared(values, Shared.order_of(values))

    def scores(self, users: np.ndarray, histories: Histories) -> Shared:
        return self._scores

    def cells(self, users: int, items: int) -> int:
        return 1

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        return Contributions(np.zeros(0, int), np.zeros(0), {self.label: self.counts[item]})

    def vectors(self, data: Interactions, approximate: bool) -> tuple[np.ndarray, np.ndarray]:
        return np.ones((len(data.users), 1), np.float32), self._scores.values[:, None]


class Popularity(Counts):
    """s_ui = the number of users who like item i."""

    label = "(popularity)"

    @classmethod
    def of(cls, data: Interactions) -> Popularity:
        return cls(np.bincount(data.matrix.indices, minlength=len(data.items)).astype(np.float32))

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        _, old, new = changed_histories(before, after, added)
        counts = super().updated(before, after, added).counts.copy()
        np.add.at(counts, new.likes.columns, 1)
        np.subtract.at(counts, old.likes.columns, 1)
        return self.replace(counts=counts)

    def without_users(self, data: Interactions, rows: np.ndarray) -> Self:
        theirs = np.bincount(Histories.of(data, rows).likes.columns, minlength=len(self.counts))
        return self.replace(counts=self.counts - theirs.astype(np.float32))
