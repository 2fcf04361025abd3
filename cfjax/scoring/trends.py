"""Scores from counts that fade: everyone's recent events, and a person's own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cfjax._base.cached import cached
from cfjax._base.tree import static
from cfjax.graph.rows import Rows
from cfjax.scoring.histories import Histories
from cfjax.scoring.item_graph import Filled
from cfjax.scoring.popularity import Counts
from cfjax.scoring.scorer import Contributions, Scorer
from cfjax.scoring.scores import Shared, SparseProduct

if TYPE_CHECKING:
    from cfjax.data import Interactions

_TREND_SHARE = 1e-3  # the most that a trend adds beside repeats, so that it mostly breaks ties


def _faded_counts(data: Interactions, half_life: float, since: int | None = None) -> np.ndarray:
    """Each item's likes from a time on, halved for every `half_life` likes that came later."""
    events: Any = data.events
    kept = events.likes if since is None else np.flatnonzero(events.times >= since)
    if since is not None and events.weights is not None:
        kept = kept[events.weights[kept] > 0]
    weights = None
    if events.times is not None:
        _, moments, counts = np.unique(events.times[kept], return_inverse=True, return_counts=True)
        weights = (0.5 ** ((len(moments) - counts.cumsum()) / half_life))[moments]
    return np.bincount(events.items[kept], weights, len(data.items)).astype(np.float64)


class Trend(Counts):
    """s_ui = item i's likes, each halved for every `half_life` likes that came after it."""

    half_life: float = static()

    label = "(trend)"

    @classmethod
    def of(cls, data: Interactions, half_life: float) -> Self:
        return cls(_faded_counts(data, half_life), float(half_life))

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        """As a refit at this half-life: only events since the earliest added are counted again."""
        counts, events = super().updated(before, after, added).counts, added.events
        if events.times is None or not events.size:
            return self.replace(counts=counts + _faded_counts(added, self.half_life))
        since = int(events.times.min())
        old, new = (_faded_counts(log, self.half_life, since) for log in (before, after))
        earlier = np.maximum(counts - np.pad(old, (0, len(new) - len(old))), 0)
        return self.replace(counts=earlier * 0.5 ** (events.likes.sum() / self.half_life) + new)

    def without_users(self, data: Interactions, rows: np.ndarray) -> Self:
        return self.of(data.without_users(rows), self.half_life)


class Repeats(Scorer):
    """s_ui = [u likes i] (1 + u's likes of i, halved every `half_life` ticks) + a little trend."""

    trend: Trend
    half_life: float = static()

    scores_cold_users = True

    @cached
    def _rest(self) -> Shared:
        counts = self.trend.counts
        values = (counts * (_TREND_SHARE / max(counts.max(), 1))).astype(np.float32)
        return Shared(values, Shared.order_of(values))

    @cached
    def _identity(self) -> Rows:
        steps = np.arange(len(self.trend.counts) + 1, dtype=np.int32)
        return Rows(steps, steps[:-1], np.ones(len(steps) - 1, np.float32), len(steps) - 1)

    def scores(self, users: np.ndarray, histories: Histories) -> Filled:
        events = histories.events
        faded = events.likes * 0.5 ** np.minimum(histories.ages / self.half_life, 100)
        own = Histories(events._replace(weights=faded), histories.catalogue, weighted=True).likes
        own = own.replace(values=1 + own.values + self._rest.values[own.columns])
        return Filled(SparseProduct(own, self._identity), self._rest)

    def cells(self, users: int, items: int) -> int:
        return 1

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        trend = float(self._rest.values[item])
        repeat = {"(repeat)": self.score(user, history, item) - trend}
        parts = (repeat if item in history.likes.columns else {}) | {"(trend)": trend}
        return Contributions(np.zeros(0, int), np.zeros(0), parts)

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        return self.replace(trend=self.trend.updated(before, after, added))

    def without_users(self, data: Interactions, rows: np.ndarray) -> Self:
        return self.replace(trend=self.trend.without_users(data, rows))
