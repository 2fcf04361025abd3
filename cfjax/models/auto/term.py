"""The seam of `Auto`: a `Term` is settings, and fitting it to the `Past` gives `Columns`."""

from __future__ import annotations

import dataclasses
import math
import re
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from cfjax._base.cached import cached
from cfjax._base.settings import Settings
from cfjax._base.tree import Tree, array, static
from cfjax.data.events import stable_order, starts_of
from cfjax.models.auto.people import People, View
from cfjax.scoring.model import Context

if TYPE_CHECKING:
    from cfjax.data import Interactions

_MOST_ENTRIES = 24_000_000  # of one item graph
_FEW_REPEATS = 0.002
_MOST_SAMPLED = 20_000_000  # events


def burden(events: int, items: int) -> int:
    """A log's size in events, for planning. An item's rows cost as much as about twenty."""
    return max(events, 20 * items)


def share_after(times: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """About what share of the times comes after each moment."""
    marks = np.sort(times[:: len(times) // 8192 + 1])
    return (len(marks) - marks.searchsorted(moments, "right")).astype(np.float32) / len(marks)


@dataclasses.dataclass(frozen=True, eq=False)
class Past:
    """What a term is fitted to: the whole log, or what lies before a holdout.

    Attributes:
      data: the events. They have no order or times if the terms may not use them.
      context: the seed, the devices and the items' attributes.
      view: how histories will be read.
      holdout: "time", "last", "order" or "random".
      effort: "low", "medium" or "high".
      whole: facts about the whole log.
      carried: what a term leaves for its next fit, on more of the same log, by a key of its own.
    """

    data: Interactions
    context: Context
    view: View
    holdout: str
    effort: str
    whole: Whole
    carried: dict[Any, Any]

    @cached
    def matrix(self) -> Any:
        """The likes. Counts and hours have long tails, so a weight w counts as log₂(1 + w)."""
        matrix = self.data.matrix
        if not self.data.weighted:
            return matrix
        return type(matrix)(
            (np.log2(1 + matrix.data), *[matrix.indices, matrix.indptr]), matrix.shape
        )

    @cached
    def likes(self) -> Any:
        """The `Events` that are likes."""
        events = self.data.events
        return events if events.weights is None else events.select(events.likes)

    @property
    def stride(self) -> int:
        """A costly term learns from every `stride`-th user alone. It is 1 except on a huge log."""
        return -(-self.whole.events // _MOST_SAMPLED) if self.whole.lean else 1

    @cached
    def sampled_likes(self) -> Any:
        """Those users' `likes`."""
        if self.stride == 1:
            return self.likes
        sampled = np.arange(self.data.shape[0]) % self.stride == 0
        return self.likes.select(sampled.repeat(np.diff(self.likes.starts)))

    @cached
    def lateness(self) -> np.ndarray:
        """For each like, the share of the whole log's events that came after it."""
        times = self.likes.times
        return share_after(times, times) * np.float32(len(times) / self.whole.events)

    @cached
    def likes_by_item(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each item's run starts, and the likes' numbers in order of item."""
        counts = np.bincount(self.likes.items, minlength=self.data.shape[1])
        return starts_of(counts), stable_order(self.likes.items).astype(np.int32)

    def neighbours(self, wanted: int) -> int:
        """As many entries an item as a graph can afford."""
        return min(wanted, max(_MOST_ENTRIES // self.data.shape[1], 32))

    @cached
    def normalised(self) -> Any:
        """N: `matrix` over the roots of its rows' and columns' sums."""
        from cfjax.graph.degrees import normalise

        return normalise(self.matrix, 0.5, 0.5, np.float32)

    @property
    def rank(self) -> int:
        """As many singular vectors as the log can support, and the effort afford."""
        most = 64 if self.whole.lean else {"low": 64, "medium": 256, "high": 512}[self.effort]
        rank = min(math.sqrt(self.whole.pairs) / 3, min(self.data.shape) / 4, most)
        return max(round(rank / 16), 1) * 16

    @cached
    def spectrum(self) -> np.ndarray:
        """N's leading right singular vectors."""
        return self.singular_vectors("spectrum", self.normalised, self.rank)

    def singular_vectors(self, key: Any, matrix: Any, rank: int) -> np.ndarray:
        """A matrix's right vectors, starting from those last found under that key."""
        from cfjax.graph.spectral import truncated_svd

        # A column sums many vectors, so no one of them need be exact.
        found = truncated_svd(matrix, rank, tolerance=0.1, start=self.carried.get(key))
        self.carried[key] = found.vectors
        return found.vectors


class Whole(NamedTuple):
    """Facts about the whole log, by which every holdout gets the same columns.

    Attributes:
      events, pairs: how many likes it has, and distinct pairs among them.
      timed: whether it has times that differ, and terms may read them.
      span: its length in time, without the odd stray.
      repeats: whether enough likes repeat a pair to learn from, and the holdout can show them.
      marked: whether its events have kinds, ratings or dislikes.
      kinds: its kinds of event, the commonest first.
      lean: whether to plan for a huge log, where no list may pass over the catalogue.
    """

    events: int
    pairs: int
    timed: bool
    span: float
    repeats: bool
    marked: bool
    kinds: tuple[int, ...]
    lean: bool

    @classmethod
    def of(cls, data: Interactions, holdout: str, ordered: bool, lean: bool) -> Whole:
        events, span = data.events, 0.0
        if ordered and events.times is not None:
            sample = events.times[:: events.size // 100_000 + 1]
            span = float(np.ptp(np.quantile(sample, [0.01, 0.99])) or np.ptp(events.times))
        likes = int(np.count_nonzero(events.likes))
        repeats = len(data) < (1 - _FEW_REPEATS) * likes and holdout in ("time", "last")
        counts = np.zeros(0) if events.kinds is None else np.bincount(events.kinds)
        kinds = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        values = np.zeros(1) if events.values is None else events.values
        rated = bool(np.fmin.reduce(values) < np.fmax.reduce(values))
        marked = likes < events.size or len(kinds) > 1 or rated
        return cls(likes, len(data), span > 0, span or 1.0, repeats, marked, tuple(kinds), lean)


class Term(Settings):
    """One kind of evidence. Subclass this, and return `Columns` from `fit`."""

    @property
    def name(self) -> str:
        """What its weights are stored under: by default its class's name, in words."""
        return re.sub("(?<=[a-z])(?=[A-Z])", " ", type(self).__name__).lower()

    def fit(self, past: Past) -> Columns | None:
        """Its columns, or None if this log has nothing for it."""
        raise NotImplementedError


class Columns(Tree):
    """A fitted term: named numbers for (person, candidate) pairs. Only `values` has no default."""

    names: tuple[str, ...] = static()

    # What the columns describe: a "pair" (0 is no evidence), an "item" alone, or a "person" alone.
    about: ClassVar[str] = "pair"

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        """[names, people, candidates], or what broadcasts to it. The item -1 is padding."""
        raise NotImplementedError

    def propose(self, people: People, count: int) -> np.ndarray | None:
        """Each person's most promising unseen items [people, count], padded with -1."""
        return None

    def own_items(self, people: People, count: int) -> np.ndarray | None:
        """As `propose`, of the items that each has had."""
        return None

    def by_history(self, person: People, item: int) -> tuple[np.ndarray, np.ndarray] | None:
        """One person's history items, and what each adds to each column [names, those items].

        Without it, an explanation has one row for the whole term.
        """
        return None

    def starting_weights(self) -> Any:
        """The columns' weights before any learning, which a small log falls back to."""
        return np.full(len(self.names), 0.3 / len(self.names) * (self.about == "pair"))

    def vectors(self, data: Interactions) -> tuple[np.ndarray, np.ndarray] | None:
        """User and item vectors that stand for this term, if it has any."""
        return None

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        """After new events. The arrays already have room for new ids."""
        return self


class ItemColumns(Columns):
    """Numbers that depend on the item alone, such as a price or a count."""

    table: np.ndarray = array("columns", "items")

    about = "item"

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return self.table.take(items, 1)

    def is_sound(self) -> bool:
        return len(self.table) == len(self.names)
