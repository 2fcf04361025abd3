"""Scores from a table of users and a table of items."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cfjax._base.tree import array
from cfjax.graph.rows import Rows
from cfjax.scoring import arrays
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import REMAINDER, Contributions, Scorer, changed_histories
from cfjax.scoring.scores import Product

if TYPE_CHECKING:
    from cfjax.data import Interactions

_MOST_USERS = 100_000  # plenty to fit a dim × dim map


def unit_rows(table: Any) -> Any:
    """Rows scaled to length 1. Zero rows stay zero, with finite derivatives."""
    squares = (table**2).sum(-1, keepdims=True)
    return table * (squares + (squares == 0) + 1e-24) ** -0.5


def _over_root_length(likes: Rows) -> Rows:
    totals = np.bincount(likes.owners, likes.values, likes.shape[0])
    return likes.scaled(np.maximum(totals, 1e-30) ** -0.5)


class FoldIn(Scorer):
    """z = d^-½ Σ_j encoder_j over a history's d items, and s_i = z · items_i."""

    encoder: Any = array("items", "dim")
    items: Any = array("items", "dim")

    runs_on_devices = True

    def people(self, histories: Histories) -> Any:
        return arrays.multiply_add(_over_root_length(histories.likes), 1, self.encoder)

    def scores(self, users: np.ndarray, histories: Histories) -> Product:
        return Product(self.items, self.people(histories))

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        _, items, weights = _over_root_length(history.likes).arrays
        return Contributions(items, weights * (self.encoder[items] @ self.items[item]), {})


class Embeddings(Scorer):
    """s_ui = users[u] · items[i]. `encoder` folds in people who have no row; see `fitted`."""

    users: Any = array("users", "dim")
    items: Any = array("items", "dim")
    encoder: Any = array("items", "dim", default=None)

    runs_on_devices = True

    def fitted(self, data: Interactions) -> Self:
        """On the host, with the encoder d_j^-½ z_j M: one more layer, then a linear map.

        M is the least-squares map from that layer to the trained users' own vectors.
        """
        from cfjax.graph.degrees import degree_power

        users, items = np.asarray(self.users, np.float32), np.asarray(self.items, np.float32)
        sample = slice(None, None, -(-len(users) // _MOST_USERS))
        scaled = degree_power(data.matrix.sum(0), -0.5).astype(np.float32)[:, None] * items
        layer = arrays.multiply_add(_over_root_length(Rows.of(data.matrix[sample])), 1, scaled)
        overlap, target = np.hsplit(arrays.matmul(layer.T, np.hstack([layer, users[sample]])), 2)
        ridge = np.eye(len(overlap)) * (1e-6 * np.trace(overlap) / len(overlap) + 1e-30)
        encoder = arrays.matmul(scaled, np.linalg.solve(overlap + ridge, target))
        return self.replace(users=users, items=items, encoder=encoder)

    def scores(self, users: np.ndarray, histories: Histories) -> Product:
        return Product(self.items, self.users[users])

    def cells(self, users: int, items: int) -> int:
        # A CPU seldom stores these scores, and wider blocks keep its cores evenly busy.
        return items // 4 + 1 if arrays.on_host(self.items) else items

    def for_histories(self, data: Interactions) -> FoldIn:
        whole = self.fitted(data) if self.encoder is None else self
        return FoldIn(whole.encoder, whole.items)

    def for_items(self, data: Interactions) -> Scorer:
        directions = unit_rows(self.items)
        return Embeddings(directions, directions)

    def contributions(
        self, data: Interactions, user: int, history: Histories, item: int
    ) -> Contributions:
        folded = self.for_histories(data).contributions(data, user, history, item)
        own = self.score(user, history, item) - folded.values.sum()
        return folded._replace(parts={REMAINDER: own})

    def vectors(self, data: Interactions, approximate: bool) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(self.users), np.asarray(self.items)

    def updated(self, before: Interactions, after: Interactions, added: Interactions) -> Self:
        """A user's vector moves as their folded-in one does."""
        whole = self.fitted(before) if self.encoder is None else self
        grown = Scorer.updated(whole, before, after, added)
        rows, old, new = changed_histories(before, after, added)
        users, fold_in = np.array(grown.users), grown.for_histories(after)
        users[rows[old.cold]] = 0  # it was never trained
        users[rows] += fold_in.people(new) - fold_in.people(old)
        return grown.replace(users=users)
