"""`Auto`'s scorer: the terms propose a shortlist, and the network scores their columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from cfjax._backend.native import candidates
from cfjax._backend.native.threads import mapped
from cfjax._base.cached import cached
from cfjax._base.tree import Tree, static
from cfjax.graph.rows import Rows
from cfjax.models.auto.network import Network
from cfjax.models.auto.people import People, View
from cfjax.models.auto.term import Columns
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import Contributions, Scorer
from cfjax.scoring.scores import Lists, best_among

if TYPE_CHECKING:
    from cfjax.data import Interactions

PEOPLE_A_PIECE = 32  # whose columns stay in the cache
_CANDIDATES_A_PIECE, _SCORES_A_PASS = 1 << 14, 1 << 20


def in_pieces(histories: Histories, work: Callable[[np.ndarray, Histories], Any]) -> list[Any]:
    """`work(rows, their histories)` for each piece of a block, on all the cores."""
    rows = np.arange(histories.size)
    if len(rows) <= PEOPLE_A_PIECE:
        return [work(rows, histories)]
    pieces = np.split(rows, rows[PEOPLE_A_PIECE::PEOPLE_A_PIECE])
    return mapped(lambda piece: work(piece, histories.take(piece)), pieces)


class Terms(Tree):
    """Fitted terms by name, which give a shortlist and its columns.

    Attributes:
      shortlist: how many unseen items are ranked.
      proposals: how many each term may propose. They take turns, best first.
      own: how many of a person's own items join them.
    """

    columns: dict[str, Columns]
    view: View
    shortlist: int = static()
    proposals: int = static()
    own: int = static()

    @cached
    def names(self) -> tuple[str, ...]:
        return tuple(
            f"{term}: {name}" for term, each in self.columns.items() for name in each.names
        )

    @cached
    def about(self) -> np.ndarray:
        return np.array([each.about for each in self.columns.values() for _ in each.names])

    def proposed(self, people: People) -> dict[str, np.ndarray]:
        lists = {name: each.propose(people, self.proposals) for name, each in self.columns.items()}
        return {name: items for name, items in lists.items() if items is not None}

    def unseen(self, people: People) -> np.ndarray:
        """[people, shortlist], padded with -1."""
        return self._merged(list(self.proposed(people).values()), people, self.shortlist)

    def seen(self, people: People) -> np.ndarray:
        """[people, own]: what terms pick of a person's items, and then the latest."""
        lists = (each.own_items(people, self.own) for each in self.columns.values())
        picked = [items for items in lists if items is not None]
        if not picked:
            starts, items, _ = people.signals
            places = starts[:-1, None] + np.arange(self.own)
            picked = [np.append(items, -1)[np.where(places < starts[1:, None], places, -1)]]
        return self._merged(picked, people, self.own)

    def _merged(self, lists: list[np.ndarray], people: People, count: int) -> np.ndarray:
        if not lists:
            return np.full((people.size, 1), -1, np.int32)
        turns = np.concatenate([np.arange(items.shape[1]) / items.shape[1] for items in lists])
        whole, order = np.concatenate(lists, 1, dtype=np.int32), turns.argsort(kind="stable")
        return candidates.merged(whole, order, count, len(self.view.degrees))

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        """[names, people, candidates]."""
        values, first = np.empty((len(self.names), *items.shape), np.float32), 0
        for each in self.columns.values():
            values[first : first + len(each.names)] = each.values(people, items)
            first += len(each.names)
        return values


class Blend(Scorer):
    """A score is the network's, less that of an ordinary item with no tie to the person.

    An item off the shortlist is held below all the unseen items on it, so that a list never
    depends on its length or its filters.

    Attributes:
      cold: the scorer of people who like nothing yet.
      centred: whether the ordinary item's score is taken off.
    """

    terms: Terms
    network: Network
    cold: Scorer | None = None
    centred: bool = static(default=True)

    def is_sound(self) -> bool:
        return self.network.names == self.terms.names

    def scores(self, users: np.ndarray, histories: Histories) -> Shortlisted:
        return Shortlisted(self, histories)

    def cells(self, users: int, items: int) -> int:
        return 1  # it works through a block in pieces

    def for_cold_users(self) -> Scorer | None:
        return self.cold

    @cached
    def _ordinary(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns that are not about the person, and the ordinary item's values in them."""
        rows = np.flatnonzero(self.terms.about != "person")
        return rows, (self.network.typical * (self.terms.about == "item"))[rows, None]

    def columns(self, people: People, items: np.ndarray) -> np.ndarray:
        """The items' columns, and last the ordinary item's."""
        padded = np.full((len(items), items.shape[1] + 1), -1, np.int32)
        padded[:, :-1] = items
        values, (rows, ordinary) = self.terms.values(people, padded), self._ordinary
        values[rows, :, -1] = ordinary
        return values

    def weighed(self, people: People, items: np.ndarray) -> np.ndarray:
        """The scores before the shortlist has a say."""
        step = max(_CANDIDATES_A_PIECE // len(items), 256)
        if items.shape[1] > step:
            pieces = (items[:, at : at + step] for at in range(0, items.shape[1], step))
            return np.hstack([self.weighed(people, piece) for piece in pieces])
        scores = self.network(self.columns(people, items))
        return scores[:, :-1] - scores[:, -1:] if self.centred else scores[:, :-1]

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        """Each column's share, divided among the history's items as they make up the column."""
        person = People(history, self.terms.view)
        values, ordinary = self.columns(person, np.array([[item]]))[:, 0].T
        shares, first = self.network.shares(values, ordinary), 0
        parts = (
            {} if self.centred else {"(any item)": self.network(ordinary[:, None].copy()).item()}
        )
        sources, amounts = [np.zeros(0, np.int32)], [np.zeros(0)]
        for name, each in self.terms.columns.items():
            own, first = shares[first : first + len(each.names)], first + len(each.names)
            if split := each.by_history(person, item):
                totals = split[1].sum(1, dtype=np.float64)
                sources.append(split[0])
                amounts.append(own / np.where(totals, totals, np.inf) @ split[1])
            elif own.any():
                parts[f"({name})"] = own.sum()
        held_back = (
            self.score(user, history, item) - self.weighed(person, np.array([[item]])).item()
        )
        if held_back:
            parts["(not shortlisted)"] = held_back
        items, places = np.unique(np.concatenate(sources), return_inverse=True)
        return Contributions(items, np.bincount(places, np.concatenate(amounts), len(items)), parts)

    def vectors(self, data: Interactions, approximate: bool) -> tuple[np.ndarray, np.ndarray]:
        found = [each.vectors(data) for each in self.terms.columns.values() if approximate]
        return next(filter(None, found[::-1]), None) or super().vectors(data, approximate)

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        grown = super().updated(before, after, added)
        terms, times = grown.terms, added.events.times
        columns = {name: each.updated(before, after, added) for name, each in terms.columns.items()}
        if terms.view.end is not None and times is not None:
            terms = terms.replace(
                view=terms.view.replace(end=int(times.max(initial=terms.view.end)))
            )
        cold = self.cold and self.cold.updated(before, after, added)
        return grown.replace(terms=terms.replace(columns=columns), cold=cold)


class _Shortlist(NamedTuple):
    """Some people's shortlisted items and scores, and the least score of an unseen one."""

    blend: Blend
    people: People
    items: np.ndarray
    scores: np.ndarray
    floor: np.ndarray

    @classmethod
    def of(cls, blend: Blend, histories: Histories, with_own: bool) -> _Shortlist:
        people = People(histories, blend.terms.view)
        items = unseen = blend.terms.unseen(people)
        if with_own:
            items = np.hstack([unseen, blend.terms.seen(people)])
        scores = blend.weighed(people, items)
        floor = scores[:, : unseen.shape[1]].min(1, where=unseen >= 0, initial=1e4, keepdims=True)
        return cls(blend, people, items, scores, floor)

    def at(self, items: np.ndarray) -> np.ndarray:
        scores = self.blend.weighed(self.people, items)
        over = np.maximum(scores - self.floor + 1, 0)
        held = np.where(over > 0, self.floor - 1 / (1 + over), scores)
        rows = np.arange(len(items))[:, None] << 32
        return np.where(np.isin(rows + items, rows + self.items), scores, held)


class Shortlisted(NamedTuple):
    """A `Blend`'s `Scores`."""

    blend: Blend
    histories: Histories

    def best(self, k: int, allowed: np.ndarray, hidden: Rows) -> Lists:
        with_own = hidden is not self.histories.seen

        def lists(rows: Any, histories: Histories) -> Lists:
            barred = hidden if histories is self.histories else hidden.take(rows)
            shortlist = _Shortlist.of(self.blend, histories, with_own)
            found = best_among(shortlist.items, shortlist.scores, k, allowed, barred)
            short = np.flatnonzero(found.scores[:, -1] < shortlist.floor[:, 0])
            if len(short):  # a long list or a narrow filter: these people get every item scored
                short, everything = short[~histories.cold[short]], np.flatnonzero(allowed)
                step = _SCORES_A_PASS // (len(everything) + 1) + 1
                for some in (short[at : at + step] for at in range(0, len(short), step)):
                    if len(some) < histories.size:
                        shortlist = _Shortlist.of(self.blend, histories.take(some), with_own)
                    items = np.tile(everything, (len(some), 1))
                    found.put(
                        some, best_among(items, shortlist.at(items), k, allowed, barred.take(some))
                    )
            return found

        pieces = in_pieces(self.histories, lists)
        return pieces[0] if len(pieces) == 1 else Lists.joined(pieces)

    def at(self, items: np.ndarray) -> np.ndarray:
        def scores(rows: Any, histories: Histories) -> np.ndarray:
            return _Shortlist.of(self.blend, histories, True).at(items[rows])

        return np.concatenate(in_pieces(self.histories, scores))
