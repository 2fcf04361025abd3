"""The baseline for repeat purchases."""

from typing import Any

import numpy as np

from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.models.trending import Trending
from cfjax.scoring.model import Context, Model
from cfjax.scoring.trends import Repeats


class BuyAgain(Model):
    """A person's own items, the most often and lately taken first, and then what is trending.

    Ask for its lists with `exclude_seen=False`. Without times, every like counts in full.
    """

    half_life: float = setting(
        0.15, "The share of the log's time after which a person's like counts half.", above=0
    )
    trend_half_life: float = setting(Trending.half_life, "`Trending`'s half_life.", above=0)

    def search_space(self) -> dict[str, list[Any]]:
        trends = Trending().search_space()["half_life"]
        return {"half_life": [0.05, 0.15, 0.4, 1.0, 10.0], "trend_half_life": trends}

    def fit(self, data: Interactions, context: Context) -> Repeats:
        times, span = data.events.times, 1.0
        if times is not None:  # a few stray dates must not set the pace
            span = np.ptp(np.quantile(times, [0.05, 0.95])) / 0.9 or max(np.ptp(times), 1)
        trend = Trending(half_life=self.trend_half_life).fit(data, context)
        return Repeats(trend, float(self.half_life * span))
