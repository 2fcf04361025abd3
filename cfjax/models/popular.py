"""The baseline that every model should beat."""

from cfjax.data import Interactions
from cfjax.scoring.model import Context, Model
from cfjax.scoring.popularity import Popularity


class Popular(Model):
    """Ranks items by how many users have them."""

    def fit(self, data: Interactions, context: Context) -> Popularity:
        return Popularity.of(data)
