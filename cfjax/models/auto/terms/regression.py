"""EASE: each item regressed on the others."""

from cfjax._base.settings import setting
from cfjax.graph.rows import Rows
from cfjax.models.auto.columns import GraphColumns
from cfjax.models.auto.term import Past, Term


class Regression(Term):
    """The history times EASE's weights, which discount items that say the same thing."""

    count: int = setting(200, "Weights kept for each item.", at_least=1)

    def fit(self, past: Past) -> GraphColumns:
        from cfjax.graph.ridge import ease_weights

        weights = ease_weights(
            past.matrix,
            penalty=min(500, 20 + 3 * len(past.data) / past.data.shape[1]),
            keep=past.neighbours(self.count),
            neighbours=32
            if past.whole.lean
            else {"low": 32, "medium": 48, "high": 128}[past.effort],
            # Cuts in time are many, and gain nothing from the exact inverse.
            exact_items=1000 if past.holdout == "time" else 4096,
        )
        return GraphColumns.of(past, {"": Rows.of(weights)}, 5, propose_from="all")
