"""What every model ends as."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from cfjax._base import tree
from cfjax._base.errors import InputError
from cfjax.scoring.histories import Histories
from cfjax.scoring.scores import as_scores

if TYPE_CHECKING:
    from cfjax.data import Interactions

REMAINDER = "(remainder)"
_MOST_LEFT_OUT = 256


class Contributions(NamedTuple):
    """A score as a sum: `values` from distinct history `items`, and `parts` by their labels."""

    items: np.ndarray
    values: np.ndarray
    parts: dict[str, float]


class Scorer(tree.Tree):
    """A tree of arrays and plain settings that scores items. Only `scores` has no default.

    Declare each array's axes, as in `vectors: np.ndarray = cfjax.array("items", "dim")`. Then
    `load` checks its shape, `update` pads it for new ids, and `forget` cuts a user's row.
    """

    # Whether it scores people who like nothing yet. If not, they get the most popular items.
    scores_cold_users: ClassVar[bool] = False
    # Whether `scores` also works with its tables on an accelerator, through `scoring.arrays`.
    runs_on_devices: ClassVar[bool] = False

    def scores(self, users: np.ndarray, histories: Histories) -> Any:
        """An array [items, people], or `Scores`. `users` holds each person's row, or -1."""
        raise NotImplementedError

    def cells(self, users: int, items: int) -> int:
        """How many numbers the largest array of `scores` has for each person. It sizes blocks."""
        return items

    def for_serving(self, data: Interactions) -> Scorer:
        """The same scores, in a form that takes longer to make and less to answer one request."""
        return self

    def for_histories(self, data: Interactions) -> Scorer:
        """The scorer of people who have no row in `data`, which this one was fitted to."""
        return self

    def for_items(self, data: Interactions) -> Scorer:
        """The scorer of similar items. Its `users` are items, each with itself as its history."""
        return self.for_histories(data)

    def for_cold_users(self) -> Scorer | None:
        """Its own stand-in for those popular items, if it has one."""
        return None

    def score(self, user: int, history: Histories, item: int) -> float:
        """One score."""
        scores = as_scores(self.scores(np.array([user], np.int32), history))
        return scores.at(np.array([[item]], np.int32)).item()

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        """Splits one score. By default an item's part is what the score loses without it."""
        whole, own = self.score(user, history, item), history.events.items
        items = np.unique(own[-_MOST_LEFT_OUT:])
        lost = [whole - self.score(user, history.select(own != each), item) for each in items]
        rest = whole - sum(lost)
        exact = len(items) and abs(rest) <= 1e-4 * abs(whole)
        return Contributions(items, np.array(lost), {} if exact else {REMAINDER: rest})

    def vectors(self, data: Interactions, approximate: bool) -> tuple[np.ndarray, np.ndarray]:
        """User and item vectors whose inner products are the scores, or `approximate` them."""
        raise InputError(
            "This model filters a history, so no vectors give its scores. Fit a trained model, "
            "such as lightgcn, or set approximate to take a low-rank term alone, if it has one."
        )

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        """This scorer for `after`, which is `before` with the events `added` and their new ids.

        The default pads its arrays with zeros. Histories come from the data, and need nothing.
        """
        grown = tree.grown(self, "users", len(before.users), len(after.users))
        return tree.grown(grown, "items", len(before.items), len(after.items))

    def without_users(self, data: Interactions, rows: np.ndarray) -> Self:
        """This scorer for `data.without_users(rows)`."""
        return tree.without(self, "users", len(data.users), rows)


def changed_histories(
    before: Interactions, after: Interactions, added: Interactions
) -> tuple[np.ndarray, Histories, Histories]:
    """The users who have added events, with their histories before and after."""
    starts = added.events.starts
    users = np.flatnonzero(starts[1:] != starts[:-1])
    known = np.where(users < len(before.users), users, -1)
    return users, Histories.of(before, known), Histories.of(after, users)
