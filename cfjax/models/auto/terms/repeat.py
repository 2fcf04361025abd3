"""What a person takes again."""

import numpy as np

from cfjax._backend.native import scratch, sequences
from cfjax._base.tree import array
from cfjax.models.auto.people import People
from cfjax.models.auto.term import Columns, Past, Term
from cfjax.scoring.histories import Histories
from cfjax.scoring.ranking import as_table

_OWN = (
    "count", "count, fading slowly", "count, fading fast", "share of the last visits",
    "share of recent visits", "share of many visits", "nearness in visits", "nearness in time",
    "share of all visits", "usual gap against the wait",
)  # fmt: skip


class RepeatColumns(Columns):
    """A person's own counts of the candidate, how often others take it again, and how soon."""

    again: np.ndarray = array("items")
    gaps: np.ndarray = array("items")

    def is_sound(self) -> bool:
        return len(self.names) == len(_OWN) + 1

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        out, events = np.zeros((len(self.names), *items.shape), np.float32), people.histories.events
        walked = (events.starts, events.items, people.weights, people.times, people.now)
        slots, items = scratch.zeros(len(self.gaps))[0], np.ascontiguousarray(items, np.int32)
        sequences.repeats(out, slots, *walked, people.view.span, self.gaps, items)
        out[-1] = self.again[items] * (out[0] > 0)
        return out

    def own_items(self, people: People, count: int) -> np.ndarray:
        own = as_table(people.histories.likes)
        if own.shape[1] <= count:
            return own
        values = self.values(people, own)
        strength = np.where(own >= 0, values[4] + values[5], -1)
        return np.take_along_axis(own, np.argsort(-strength, 1, kind="stable")[:, :count], 1)


class Repeat(Term):
    """How often and how lately the person has had the candidate, and whether it is due."""

    def fit(self, past: Past) -> RepeatColumns | None:
        if not past.whole.repeats:
            return None
        likes, items = past.likes, past.data.shape[1]
        order = past.likes_by_item[1]
        users, of = Histories(likes, items).owners[order], likes.items[order]
        repeated = np.flatnonzero((users[1:] == users[:-1]) & (of[1:] == of[:-1]))
        waits = np.zeros(len(repeated))
        if likes.times is not None:
            waits = (
                likes.times[order[repeated + 1]] - likes.times[order[repeated]]
            ) / past.view.span
        repeats, usual = (
            np.bincount(of[repeated], minlength=items),
            waits.sum() / max(len(waits), 1),
        )
        gaps = (np.bincount(of[repeated], waits, items) + 3 * usual) / (repeats + 3)
        again = (repeats + 1) / (np.bincount(of, minlength=items) + 4)
        return RepeatColumns((*_OWN, "taken again by others"), again.astype("f"), gaps.astype("f"))
