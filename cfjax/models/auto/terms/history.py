"""Facts about the person, which let the network weigh the other terms to suit them."""

import numpy as np

from cfjax.models.auto.people import People
from cfjax.models.auto.term import Columns, Past, Term

_NAMES = ("length", "popularity", "idle time", "last gap", "duration", "last visit's size")


class HistoryColumns(Columns):
    about = "person"

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return people.once(self, self._facts)

    def _facts(self, people: People) -> np.ndarray:
        histories, view = people.histories, people.view
        (starts, items), facts = histories.events[:2], np.zeros((len(_NAMES), people.size), "f")
        facts[0], sizes = starts[1:] - starts[:-1], np.log1p(view.degrees[items])
        facts[1] = np.bincount(histories.owners, sizes, people.size) / np.maximum(facts[0], 1)
        if len(self.names) > 2 and len(items):
            last, firsts = people.last_times, np.minimum(starts[:-1], len(items) - 1)
            earlier = people.times[[np.maximum(starts[1:] - 2, firsts), firsts],]
            facts[2] = (people.now - last) / view.span
            facts[3:5] = (last - earlier) / view.span
            facts[2:5] = np.log(facts[2:5].clip(0) + 1e-6)
            recent = last[histories.owners] - people.times <= 5e-5 * view.span
            facts[5] = np.bincount(histories.owners, recent, people.size)
        return facts[: len(self.names), :, None]


class History(Term):
    """The history's length and taste for the popular; with times, how lately and fast it grew."""

    def fit(self, past: Past) -> HistoryColumns:
        return HistoryColumns(_NAMES if past.whole.timed else _NAMES[:2])
