"""Any model as a term."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cfjax._base.settings import setting
from cfjax.models.auto.people import People
from cfjax.models.auto.term import Columns, Past, Term
from cfjax.scoring.model import Model
from cfjax.scoring.scorer import Scorer
from cfjax.scoring.scores import Scores, as_scores

if TYPE_CHECKING:
    from cfjax.data import Interactions


class ScorerColumns(Columns):
    """One column: a scorer's score of the history."""

    scorer: Scorer

    def _scores(self, people: People) -> Scores:
        return as_scores(self.scorer.scores(np.full(people.size, -1, np.int32), people.histories))

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return (people.once(self, self._scores).at(np.maximum(items, 0)) * (items >= 0))[None]

    def propose(self, people: People, count: int) -> np.ndarray:
        count = min(count, len(people.view.ones))
        return (
            people.once(self, self._scores)
            .best(count, people.view.ones, people.histories.seen)
            .items
        )

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        return self.replace(scorer=self.scorer.updated(before, after, added))


class OfModel(Term):
    """A model's score of the history. `Auto` wraps a model in its `terms` in one of these."""

    model: Any = setting(None, "The model.")

    @property
    def name(self) -> str:
        return type(self.model).__name__

    def fit(self, past: Past) -> ScorerColumns:
        assert isinstance(self.model, Model)
        scorer = self.model.fit(past.data, past.context.for_part())
        return ScorerColumns(("score",), scorer.for_histories(past.data))
