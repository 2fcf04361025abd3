"""Which items follow which: directed graphs that fade with distance and with the time between."""

from typing import Any

import numpy as np

from cfjax._backend.native import best, scratch, sequences
from cfjax._backend.native.threads import THREADS, run
from cfjax._base.settings import setting
from cfjax.graph.rows import Rows
from cfjax.models.auto.columns import GraphColumns, VectorColumns
from cfjax.models.auto.term import Past, Term
from cfjax.scoring.embeddings import unit_rows

_NEXT, _SOON = np.exp(-np.arange(3)), np.exp(-np.arange(20) / 10)


def transitions(past: Past, by_gap: np.ndarray, step: int, count: int) -> Rows:
    """Row i holds the items that come after i (`step` 1) or before it (-1), scaled by degree."""
    from cfjax.graph.neighbours import by_passes

    likes, (item_starts, events) = past.likes, past.likes_by_item
    lengths, items = np.diff(likes.starts), len(item_starts) - 1
    reach = np.arange(likes.size, dtype=np.int32) - np.repeat(likes.starts[:-1], lengths)
    reach = np.repeat(lengths - 1, lengths) - reach if step > 0 else reach
    times = np.zeros(likes.size, np.int64) if likes.times is None else likes.times
    mass, count = np.diff(item_starts).astype(np.float32) + 1, min(count, items)
    walk = (item_starts, events, reach, likes.items, times, by_gap.astype(np.float32), step)

    def some(first: int, stop: int) -> Any:
        heaps, sums = best.empty_heaps(stop - first, count), scratch.zeros(items, np.float32)
        rest = (1e-3 * past.view.span, mass**-0.4, first)
        run(sequences.transitions, heaps, sums, *walk, *rest, work=100 * likes.size, most=THREADS)
        return best.unpacked(heaps)

    return by_passes(some, (items, items), count).scaled(mass**-0.6)


class Transitions(Term):
    """How often the candidate comes just after the history's items, soon after, or before them."""

    count: int = setting(400, "Items kept after and before each item.", at_least=1)

    def fit(self, past: Past) -> GraphColumns | None:
        if not past.view.ordered:
            return None
        stepwise = past.holdout in ("last", "order")  # otherwise the exact order matters less
        count = past.neighbours(self.count if stepwise else max(self.count // 2, 1))
        kinds = {"soon after": (_SOON, 1), "just after": (_NEXT, 1), "soon before": (_SOON, -1)}
        graphs = {name: transitions(past, *kind, count) for name, kind in kinds.items()}
        if stepwise:  # a concave copy counts how many items agree
            graphs["at all after"] = graphs["soon after"].replace(
                values=graphs["soon after"].values ** 0.4
            )
        past.carried["transitions"] = graphs["soon after"], graphs["soon before"]
        signal = "last few" if past.holdout == "last" else "last dozen"
        return GraphColumns.of(
            past,
            graphs,
            depth=(64 if stepwise else 40) if past.view.fades else 512,
            propose_from=signal,
        )


class TransitionSpectrum(Term):
    """Cosines in the low frequencies of the transitions, which reach pairs that never met."""

    def fit(self, past: Past) -> VectorColumns | None:
        if not past.view.ordered:
            return None
        from cfjax.graph.degrees import normalise

        graphs = past.carried.pop("transitions", None)
        after, before = graphs or (transitions(past, _SOON, step, 400) for step in (1, -1))
        mass = np.diff(past.likes_by_item[0]) + 1.0
        both = after.to_scipy() + before.to_scipy()
        both = Rows.of(both).scaled(mass**0.6, mass**0.4).to_scipy()
        both = both if both.nnz else past.matrix  # nobody has two items
        vectors = past.singular_vectors(
            self, normalise(both, 0.5, 0.5, np.float32), min(past.rank, 128)
        )
        return VectorColumns.of(past, unit_rows(vectors), scale=past.view.degrees > 0)
