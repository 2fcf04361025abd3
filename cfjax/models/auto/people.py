"""A block of people as `Auto`'s terms see them: histories, and several weightings of each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cfjax._backend.native import scratch, sequences
from cfjax._backend.native.candidates import SIGNALS, graph_sums
from cfjax._base.cached import cached
from cfjax._base.tree import Tree, array, static
from cfjax.graph.rows import Rows
from cfjax.scoring.histories import Histories

FADING = ("all", "last few", "last dozen", "last", "recent", "visit")
BY_DEGREE = ("all", "rare", "popular")

_PLACES = np.arange(256)
_BY_PLACE = np.array([np.exp(-_PLACES / 2.5), np.exp(-_PLACES / 12), _PLACES == 0])
_BY_PLACE = np.where(_BY_PLACE > 1e-6, _BY_PLACE, 0).astype(np.float32)


class Signals(NamedTuple):
    """Each person's distinct liked items, newest first, and `weights` [entries, 8] for them."""

    starts: np.ndarray
    items: np.ndarray
    weights: np.ndarray

    def rows(self, signal: int, catalogue: int) -> Rows:
        return Rows(
            self.starts, self.items, np.ascontiguousarray(self.weights[:, signal]), catalogue
        )

    def through(
        self, graph: Rows, items: np.ndarray, count: int, depth: int = 1 << 30
    ) -> np.ndarray:
        """The first `count` signals times a graph, at each person's items."""
        return graph_sums(self.starts, self.items, self.weights, graph, items, count, depth)

    def apart(self) -> "Signals":
        """Each entry as a history of its own."""
        return self._replace(starts=np.arange(len(self.items) + 1, dtype=np.int32))


class View(Tree):
    """How histories are read, fixed when the terms are fitted.

    Attributes:
      degrees: each item's, by which some signals weigh it.
      lift: how much more than usual each item is liked lately. It favours them in proposals.
      ordered: whether terms may read order and times.
      span: the length of the log, in its own ticks. All fading by time is in shares of it.
      end: "now" in the log's ticks; None if it is each person's own last event.
      fades: whether signals favour the latest items, and not the rare or the popular ones.
      depth: only this many of a person's latest distinct items count.
    """

    degrees: np.ndarray = array("items")
    lift: np.ndarray = array("items")
    ordered: bool = static()
    span: float = static()
    end: int | None = static()
    depth: int = static()
    fades: bool = static(default=False)

    @property
    def signals(self) -> tuple[str, ...]:
        return FADING if self.fades else BY_DEGREE

    def is_sound(self) -> bool:
        return self.span > 0 and self.depth > 0

    @cached
    def ones(self) -> np.ndarray:
        return np.ones(len(self.degrees), np.float32)

    @cached
    def by_degree(self) -> np.ndarray:
        return np.maximum(self.degrees, 1)[:, None] ** np.array([-0.5, 0.5], "f")


def without_order(histories: Histories) -> Histories:
    """The same events by item, with no times."""
    order = np.lexsort((histories.events.items, histories.owners))
    events = histories.events._replace(times=None)
    events = events._replace(**{name: column[order] for name, column in events.columns.items()})
    return Histories(events, histories.catalogue, histories.weighted)


class People:
    """What a term scores for.

    Attributes:
      histories: their events; by item and without times, unless `view.ordered`.
      view: the `View`.
    """

    def __init__(self, histories: Histories, view: View) -> None:
        self.histories = histories if view.ordered else without_order(histories)
        self.view, self.size = view, histories.size
        self._kept: dict[int, Any] = {}

    def once(self, owner: Any, compute: Callable[["People"], Any]) -> Any:
        """Keeps what a term's proposals and its values both need."""
        if id(owner) not in self._kept:
            self._kept[id(owner)] = compute(self)
        return self._kept[id(owner)]

    @cached
    def weights(self) -> np.ndarray:
        """Each event's; 0 if it is no like."""
        events = self.histories.events
        return np.ones(len(events.items), np.float32) if events.weights is None else events.weights

    @cached
    def times(self) -> np.ndarray:
        """Each event's. A history without times is one visit, which is going on now."""
        events = self.histories.events
        return (
            np.full(len(events.items), self.view.end or 0) if events.times is None else events.times
        )

    @cached
    def last_times(self) -> np.ndarray:
        times = self.times if len(self.times) else np.zeros(1, np.int64)
        return times[self.histories.events.starts[1:] - 1]

    @cached
    def now(self) -> np.ndarray:
        end = self.view.end
        return self.last_times if end is None else np.maximum(self.last_times, end)

    @cached
    def signals(self) -> Signals:
        """The weightings that `view.signals` names."""
        return self.signals_of(self.weights)

    def signals_of(self, weights: np.ndarray) -> Signals:
        """The same for other weights of the events."""
        view, events = self.view, self.histories.events
        room = min(len(events.items), self.size * view.depth)
        starts, items = np.zeros(self.size + 1, np.int32), np.empty(room, np.int32)
        values, slots = np.zeros((room, SIGNALS), np.float32), scratch.zeros(len(view.degrees))[0]
        walked = (events.starts, events.items, weights, self.times)
        fading = (_BY_PLACE if view.fades else _BY_PLACE[:0], 5e-5 * view.span, view.depth)
        used = sequences.merge_events(starts, items, values, slots, *walked, *fading)
        items, values = items[:used], values[:used]
        if not view.fades:
            values[:, 1:3] = values[:, :1] * view.by_degree[items]
        return Signals(starts, items, values)
