"""What came next for others, when they had just taken what this person has."""

from typing import Any

import numpy as np

from cfjax._backend.native import moments, scratch
from cfjax._base.cached import cached
from cfjax._base.tree import array, static
from cfjax.data.events import stable_order, starts_of
from cfjax.graph.rows import Rows
from cfjax.models.auto.people import People
from cfjax.models.auto.term import Columns, Past, Term

# For each column: how fast it fades with the place of the person's item, and with the gap after it.
_FADES = {
    "next of all": (1, 1), "next of alike": (0.5, 1), "soon of alike": (3, 5),
    "soon of most alike": (3, 3), "near in time": (2, 3), "alike and near in time": (2, 2),
    "next of alike, lately": (3, 1), "soon of fairly alike": (1, 5),
}  # fmt: skip
_LATEST = 6
_STEPS = np.arange(16, dtype=np.float32)[:, None]
_BY_PLACE, _BY_GAP = (
    np.exp(-_STEPS / np.array(each, "f")) for each in zip(*_FADES.values(), strict=True)
)


class MomentColumns(Columns):
    """`sequences` has each user's likes in order, valued by their time in spans since `origin`."""

    sequences: Rows = array("users", "items")
    origin: int = static()

    def is_sound(self) -> bool:
        return len(self.names) == moments.LANES

    @cached
    def _index(self) -> tuple[np.ndarray, ...]:
        starts, items, times = self.sequences.arrays
        events, owners = stable_order(items).astype(np.int32), self.sequences.owners
        item_starts = starts_of(np.bincount(items, minlength=self.sequences.width))
        before, after = events - starts[owners[events]], starts[owners[events] + 1] - events - 1
        return item_starts, events, before, after, items, times[events]

    def _votes(self, people: People, items: Any, first: int, stop: int) -> np.ndarray:
        out, width = np.empty((moments.LANES, *items.shape), np.float32), 2 * self.sequences.width
        now = ((people.now - self.origin) / people.view.span).astype(np.float32)
        own, items = (scratch.zeros(width)[0, :width], *people.signals[:2], now), items.astype("i4")
        moments.votes(out, *own, *self._index, _BY_PLACE, _BY_GAP, items, first, stop)
        return out

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return self._votes(people, items, 0, _LATEST)

    def by_history(self, person: People, item: int) -> tuple[np.ndarray, np.ndarray]:
        latest = person.signals.items[:_LATEST]
        parts = [self._votes(person, np.array([[item]]), n, n + 1)[:, 0] for n in range(_LATEST)]
        return latest, np.hstack(parts)[:, : len(latest)]


class SimilarMoments(Term):
    """Transitions that heed their context: each counts by how much came before it in common."""

    def fit(self, past: Past) -> MomentColumns | None:
        if not past.view.ordered or past.holdout not in ("last", "order"):
            return None
        likes = past.sampled_likes
        times = np.zeros(likes.size, np.int64) if likes.times is None else likes.times
        spans = ((times - times.min()) / past.view.span).astype(np.float32)
        sequences = Rows(likes.starts, likes.items, spans, past.data.shape[1])
        return MomentColumns(tuple(_FADES), sequences, int(times.min()))
