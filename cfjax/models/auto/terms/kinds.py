"""What sort of event each was: a dislike, a high rating, a view or a purchase."""

import numpy as np

from cfjax._backend.native import candidates
from cfjax._base.tree import array, static
from cfjax.graph.rows import Rows
from cfjax.models.auto.people import People, Signals
from cfjax.models.auto.term import Columns, Past, Term
from cfjax.models.auto.terms.neighbours import cosines

_DISLIKED, _HIGH = "disliked", "above usual"


class KindColumns(Columns):
    """For each mark, the events that bear it times the item graph, and the candidate's own.

    `kinds` holds the kind that each of the marks after the first two stands for.
    """

    graph: Rows = array("items", "items")
    kinds: tuple[int, ...] = static()

    def is_sound(self) -> bool:
        return len(self.names) == 2 + len(self.kinds) <= candidates.SIGNALS

    def starting_weights(self) -> np.ndarray:
        return np.array([-0.1] + [0] * (len(self.names) - 1))

    def _signals(self, people: People) -> Signals:
        histories, events = people.histories, people.histories.events
        marks = np.zeros((len(events.items), candidates.SIGNALS), np.float32)
        marks[:, 0], lengths = people.weights == 0, np.diff(events.starts)[histories.owners]
        if events.values is not None:
            rated = np.isfinite(events.values)
            values = np.where(rated, events.values, 0)
            counts = np.maximum(np.bincount(histories.owners, rated), 1)
            usual = np.bincount(histories.owners, values) / counts
            marks[:, 1] = np.sign(np.round(values - usual[histories.owners], 4)) * rated
        if events.kinds is not None:
            marks[:, 2 : 2 + len(self.kinds)] = events.kinds[:, None] == self.kinds
        faded = np.exp(-histories.places / 40) if people.view.fades else 1
        return Signals(
            events.starts, events.items, marks * (faded / lengths**0.5).astype("f")[:, None]
        )

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        signals = people.once(self, self._signals)
        return signals.through(self.graph, items, len(self.names))

    def by_history(self, person: People, item: int) -> tuple[np.ndarray, np.ndarray]:
        apart = person.once(self, self._signals).apart()
        items = np.full((len(apart.items), 1), item)
        return apart.items, apart.through(self.graph, items, len(self.names))[..., 0]


class Kinds(Term):
    """The candidate's nearness to what was disliked, valued above usual, or of each kind."""

    def fit(self, past: Past) -> KindColumns | None:
        if not past.whole.marked:
            return None
        import scipy.sparse as sp

        kinds = past.whole.kinds[: candidates.SIGNALS - 2]
        near = cosines(past.data.seen.sign(), past.neighbours(50)).to_scipy()
        graph = Rows.of(near + sp.eye_array(near.shape[0]))  # a cart item is a candidate itself
        names = (_DISLIKED, _HIGH, *(f"kind {past.data.kinds[kind]}" for kind in kinds))
        return KindColumns(names, graph, kinds)
