"""Facts about the person, which let the network weigh the other terms to suit them."""

import numpy as np

from cfjax.models.auto.people import People
from cfjax.models.auto.term import Columns, Past, Term

_NAMES = (
    "length",
    "popularity",
    "variety",
    "idle time",
    "last gap",
    "duration",
    "last visit",
    "visits",
)


class HistoryColumns(Columns):
    about = "person"

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        return people.once(self, self._facts)

    def _facts(self, people: People) -> np.ndarray:
        histories, view, owners = people.histories, people.view, people.histories.owners
        (starts, items), facts = histories.events[:2], np.zeros((len(_NAMES), people.size), "f")
        facts[0], sizes = starts[1:] - starts[:-1], np.log1p(view.degrees[items])
        facts[1] = np.bincount(owners, sizes, people.size) / np.maximum(facts[0], 1)
        facts[2] = np.diff(people.signals.starts) / np.clip(facts[0], 1, None)
        if len(self.names) > 3 and len(items):
            times, last, moment = people.times, people.last_times, 5e-5 * view.span
            firsts = np.minimum(starts[:-1], len(items) - 1)
            facts[3] = people.now - last
            facts[4:6] = last - times[[np.maximum(starts[1:] - 2, firsts), firsts],]
            facts[3:6] = np.log(facts[3:6].clip(0) / view.span + 1e-6)
            facts[6] = np.bincount(owners, last[owners] - times <= moment, people.size)
            begins = (times[1:] - times[:-1] > moment) & (owners[1:] == owners[:-1])
            facts[7] = np.bincount(owners[1:], begins, people.size)
        return facts[: len(self.names), :, None]


class History(Term):
    """The history's length and taste for the popular; with times, how lately and fast it grew."""

    def fit(self, past: Past) -> HistoryColumns:
        return HistoryColumns(_NAMES if past.whole.timed else _NAMES[:3])
