"""The columns that most terms give: weightings of the history × a filter on an item graph."""

from typing import Any

import numpy as np

from cfjax._backend.native import candidates
from cfjax._base.cached import cached
from cfjax._base.tree import array, static
from cfjax.graph.rows import Rows
from cfjax.models.auto.people import People, Signals
from cfjax.models.auto.term import Columns, Past
from cfjax.scoring.embeddings import unit_rows
from cfjax.scoring.scores import Product, SparseProduct


class Filtered(Columns):
    """Columns that are linear in the history, and so split exactly among its items."""

    def filtered(self, signals: Signals, items: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return self.filtered(people.signals, items)

    def by_history(self, person: People, item: int) -> tuple[np.ndarray, np.ndarray]:
        apart = person.signals.apart()
        return apart.items, self.filtered(apart, np.full((len(apart.items), 1), item, "i4"))[..., 0]


class GraphColumns(Filtered):
    """The first `signals` weightings of the history, times each of some sparse item graphs.

    Attributes:
      depth: how many of the latest items are used.
      proposer: the graph and the signal whose product proposes candidates, if any does.
    """

    graphs: tuple[Rows, ...] = array("items", "items")
    signals: int = static()
    depth: int = static()
    proposer: tuple[int, int] | None = static()

    @classmethod
    def of(
        cls, past: Past, graphs: dict[str, Rows], signals: int = 8, depth: int = 1 << 30,
        propose_from: str | None = None,
    ) -> "GraphColumns":  # fmt: skip
        """Proposals come from the first graph and the signal named, or "all" if there is none."""
        known = past.view.signals[:signals]
        names = tuple(f"{graph}, {signal}".lstrip(", ") for graph in graphs for signal in known)
        proposer = (0, known.index(propose_from) if propose_from in known else 0)
        return cls(
            names, tuple(graphs.values()), len(known), depth, proposer if propose_from else None
        )

    def is_sound(self) -> bool:
        graph, signal = self.proposer or (0, 0)
        fits = len(self.names) == len(self.graphs) * self.signals
        return fits and 0 <= graph < len(self.graphs) and 0 <= signal < self.signals <= 8

    def filtered(self, signals: Signals, items: np.ndarray) -> np.ndarray:
        sizes = (self.signals, self.depth)
        each = [signals.through(graph, items, *sizes) for graph in self.graphs]
        return np.concatenate(each) if len(each) > 1 else each[0]

    def by_history(self, person: People, item: int) -> tuple[np.ndarray, np.ndarray]:
        items, parts = super().by_history(person, item)
        return items[: self.depth], parts[:, : self.depth]

    def propose(self, people: People, count: int) -> np.ndarray | None:
        if self.proposer is None:
            return None
        graph = self.graphs[self.proposer[0]]
        return reached(people, people.signals.rows(self.proposer[1], graph.width), graph, count)


def reached(people: People, signal: Rows, graph: Rows, count: int) -> np.ndarray:
    """The unseen items that a signal reaches most strongly through a graph."""
    product, seen = SparseProduct(signal, graph), people.histories.seen
    return product.reached(count, people.view.lift, seen).items


class VectorColumns(Filtered):
    """Inner products of an item's vector with the weighted sums of a history's vectors.

    Attributes:
      encoder: the vectors that a history sums.
      decoder: the candidates' vectors; None if they are the encoder's.
      scale: multiplies a candidate's columns.
      bands: the band of each of the vectors' columns. Each band and signal gives one column.
      cosine: whether the sums are scaled to length 1.
      proposing: how many leading columns propose candidates, which costs a pass over the items.
    """

    encoder: np.ndarray = array("items", "rank")
    decoder: np.ndarray | None = array("items", "rank")
    scale: np.ndarray = array("items")
    bands: np.ndarray = array("rank")
    signals: int = static()
    cosine: bool = static()
    proposing: int = static()

    @classmethod
    def of(
        cls, past: Past, encoder: Any, decoder: Any = None, scale: Any = None, *,
        band_starts: Any = (), signals: int = 8, cosine: bool = False, proposing: int = 0,
    ) -> "VectorColumns":  # fmt: skip
        known = past.view.signals[: min(signals, 16 // (len(band_starts) + 1))]
        labels = [f"band {n + 1}, " for n in range(len(band_starts) + 1)] if band_starts else [""]
        extra = max(-encoder.shape[1] % 16, max(band_starts, default=0) + 1 - encoder.shape[1])
        padding = ((0, 0), (0, extra + -(encoder.shape[1] + extra) % 16))
        encoder, decoder = (
            a if a is None else np.pad(a.astype("f"), padding) for a in (encoder, decoder)
        )
        bands = np.searchsorted(band_starts, np.arange(encoder.shape[1]), "right").astype(np.int32)
        scale = np.ones(len(encoder), "f") if scale is None else scale.astype("f")
        names = tuple(label + signal for label in labels for signal in known)
        return cls(names, encoder, decoder, scale, bands, len(known), cosine, proposing)

    def is_sound(self) -> bool:
        ascending = self.bands[0] == 0 and (np.diff(self.bands) >= 0).all()
        fits = len(self.names) == (self.bands[-1] + 1) * self.signals <= 16
        return bool(ascending and fits and 0 < self.signals <= 8 and len(self.bands) % 16 == 0)

    def _codes(self, people: People) -> np.ndarray:
        codes = candidates.codes(*people.signals, self.encoder, self.signals)
        return unit_rows(codes) if self.cosine else codes

    def _dots(self, codes: np.ndarray, items: np.ndarray) -> np.ndarray:
        table = self.encoder if self.decoder is None else self.decoder
        dots = candidates.dots(table, codes, items, self.bands)
        dots *= self.scale[items]
        return dots

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return self._dots(people.once(self, self._codes), items)

    def filtered(self, signals: Signals, items: np.ndarray) -> np.ndarray:
        return self._dots(candidates.codes(*signals, self.encoder, self.signals), items)

    def vectors(self, data: Any) -> tuple[np.ndarray, np.ndarray]:
        table = self.encoder if self.decoder is None else self.decoder
        return data.matrix.log1p() @ self.encoder, table * self.scale[:, None]

    @cached
    def proposal_vectors(self) -> np.ndarray:
        table = self.encoder if self.decoder is None else self.decoder
        return table[:, : self.proposing] * self.scale[:, None]

    def propose(self, people: People, count: int) -> np.ndarray | None:
        if not self.proposing:
            return None
        signal = 2 * (people.view.fades and self.signals > 2)
        scores = Product(
            self.proposal_vectors, people.once(self, self._codes)[:, signal, : self.proposing]
        )
        return scores.best(count, self.scale > 0, people.histories.seen).items
