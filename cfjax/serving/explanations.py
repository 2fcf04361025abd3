"""Splits a score among the items of the history behind it."""

import numpy as np
import pandas as pd

from cfjax.data import Interactions
from cfjax.models.auto.blend import Blend
from cfjax.scoring import ranking
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorers import HistoryFilter, OrPopular
from cfjax.serving.fold_in import FoldIn

REMAINDER = "(remainder)"


class Explainer:
    """For a model's scorer of known users, and its scorer of any history."""

    def __init__(
        self, data: Interactions, of_users: OrPopular, of_histories: ranking.Scorer
    ) -> None:
        self.data, self.of_users, self.of_histories = data, of_users, of_histories
        linear = of_histories.filter if isinstance(of_histories, FoldIn) else of_histories
        self.transposed = linear.T if isinstance(linear, HistoryFilter) else None

    def explain(self, user: int, item: int) -> pd.DataFrame:
        row = np.array([user], np.int32)
        history = Histories.of(self.data.matrix, row)
        parts = self._contributions(history, item).astype(np.float64)
        order = np.argsort(-parts, kind="stable")
        sources, shares = self.data.items.ids[history.items[order]].tolist(), parts[order].tolist()
        if not (isinstance(self.of_users.scorer, HistoryFilter) and sources):
            scores = self.of_users.scores(row, history)
            sources.append(REMAINDER)
            shares.append(ranking.scores_at(scores, np.array([[item]])).item() - sum(shares))
        return pd.DataFrame({"item_id": sources, "contribution": shares})

    def _contributions(self, history: Histories, item: int) -> np.ndarray:
        if isinstance(self.of_histories, Blend):
            return self.of_histories.contributions(history, item)
        if self.transposed is None:
            return np.zeros(0)
        if isinstance(self.of_histories, FoldIn):
            history = FoldIn.scaled(history)
        items = np.array([item], np.int32)
        effects = self.transposed.scores(
            items, Histories(np.arange(2), items, np.ones(1, np.float32))
        )
        return np.asarray(effects)[history.items, 0] * history.weights
