"""Items that share attributes. It alone reaches items that have no events yet."""

import numpy as np

from cfjax._backend.native import best, candidates
from cfjax._base.tree import array
from cfjax.graph.rows import Rows
from cfjax.models.auto.columns import Filtered, reached
from cfjax.models.auto.people import People, Signals
from cfjax.models.auto.term import Past, Term

_TOKENS_A_PERSON, _ITEMS_A_TOKEN = 24, 200


class AttributeColumns(Filtered):
    """The cosines of items' tokens, weighted by rarity.

    `known` and `new` lead from each token to its best items with and without events.
    """

    tokens: Rows = array("items", "tokens")
    known: Rows = array("tokens", "items")
    new: Rows = array("tokens", "items")

    def is_sound(self) -> bool:
        return len(self.names) <= candidates.SIGNALS

    def filtered(self, signals: Signals, items: np.ndarray) -> np.ndarray:
        return candidates.overlaps(*signals, self.tokens, np.asarray(items, "i4"), len(self.names))

    def propose(self, people: People, count: int) -> np.ndarray:
        history = people.signals.rows(int(people.view.fades), self.known.width)
        nothing, ones = Rows.empty(people.size, 0), np.ones(self.tokens.width, np.float32)
        factors = (history.arrays, self.tokens.arrays)
        found = best.strongest(*factors, _TOKENS_A_PERSON, ones, *nothing.arrays[:2])
        tastes = Rows.of_lists(*found, len(ones))
        items = reached(people, tastes, self.known, count)
        if len(self.new.columns):
            items[:, 1::4] = reached(people, tastes, self.new, items[:, 1::4].shape[1])
        return items


class Attributes(Term):
    """How alike the candidate's attributes are to the history's. It needs `fit(items=...)`."""

    def fit(self, past: Past) -> AttributeColumns | None:
        if past.context.attributes is None:
            return None
        from cfjax.graph.ridge import pruned

        has, degrees = Rows.of(past.context.attributes.tokens()), past.view.degrees
        counts = np.bincount(has.columns, minlength=has.width)
        has = has.select(counts[has.columns] > 1).scaled(
            columns=np.log(1 + len(degrees) / (counts + 1))
        )
        if not len(has.columns):
            return None
        tokens = has.scaled((np.bincount(has.owners, has.values**2, len(degrees)) + 1e-9) ** -0.5)

        def leads(weights: np.ndarray) -> Rows:
            weighed = tokens.scaled(weights)
            return Rows.of(
                pruned(weighed.select(weighed.values > 0).transposed().to_scipy(), _ITEMS_A_TOKEN)
            )

        return AttributeColumns(
            past.view.signals, tokens, leads(degrees**0.25), leads(degrees == 0)
        )
