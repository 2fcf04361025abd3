"""The baseline that a model of the future has to beat."""

from typing import Any

from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.scoring.model import Context, Model
from cfjax.scoring.trends import Trend

_LEAST_HALF_LIFE = 50  # likes; a count of fewer is mostly noise


class Trending(Model):
    """Ranks items by their recent likes. Without times, every like counts in full.

    Age is counted in later likes, so the unit of time does not matter.
    """

    half_life: float = setting(
        0.03, "The share of the log after which a like counts half.", above=0
    )

    def search_space(self) -> dict[str, list[Any]]:
        return {"half_life": [0.003, 0.01, 0.03, 0.1, 0.3, 1.0]}

    def fit(self, data: Interactions, context: Context) -> Trend:
        return Trend.of(data, max(self.half_life * data.events.likes.sum(), _LEAST_HALF_LIFE))
