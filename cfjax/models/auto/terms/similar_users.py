"""What the most similar people like."""

import numpy as np

from cfjax._backend.native import best, candidates
from cfjax._base.settings import setting
from cfjax._base.tree import array, static
from cfjax.graph.rows import Rows
from cfjax.models.auto.columns import reached
from cfjax.models.auto.people import People, Signals
from cfjax.models.auto.term import Columns, Past, Term

_POWERS = (1, 2, 4)
_MOST_FANS = 500  # of one item; a more popular one says little about who is alike


class UserColumns(Columns):
    """Σ_v cos(r, v)^p [v likes the candidate], over the `count` users v nearest to the history."""

    fans: Rows = array("items", "users")
    likes: Rows = array("users", "items")
    scale: np.ndarray = array("users")
    count: int = static()

    def is_sound(self) -> bool:
        return len(self.names) == len(_POWERS) and self.count > 0

    def _alike(self, people: People) -> Signals:
        history, nobody = people.signals.rows(0, self.likes.width), Rows.empty(people.size, 0)
        factors = (history.arrays, self.fans.arrays)
        found = best.strongest(*factors, self.count, self.scale, *nobody.arrays[:2])
        starts, users, cosines = Rows.of_lists(*found, len(self.scale)).arrays
        weights = np.zeros((len(users), candidates.SIGNALS), np.float32)
        weights[:, : len(_POWERS)] = cosines[:, None] ** np.array(_POWERS, "f")
        return Signals(starts, users, weights)

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        alike = people.once(self, self._alike)
        return alike.through(self.likes, items, len(_POWERS))

    def propose(self, people: People, count: int) -> np.ndarray:
        return reached(
            people, people.once(self, self._alike).rows(1, len(self.scale)), self.likes, count
        )

    def by_history(self, person: People, item: int) -> tuple[np.ndarray, np.ndarray]:
        """Each similar user's part goes to the items that the two share."""
        alike, own = person.once(self, self._alike), person.signals.apart()
        users = np.tile(alike.items, (len(own.items), 1))
        shared = own.through(self.fans, users, 1)[0]
        votes = alike.apart().through(
            self.likes, np.full((len(alike.items), 1), item), len(_POWERS)
        )
        return own.items, votes[..., 0] @ (shared / shared.sum(0)).T


class SimilarUsers(Term):
    """The likes of the users whose histories are nearest."""

    count: int = setting(100, "Similar users for each history.", at_least=1)

    def fit(self, past: Past) -> UserColumns:
        likes, degrees = Rows.of(past.matrix), np.maximum(past.view.degrees, 1)
        fans = likes.transposed()
        # Fans are sampled by a hash of the pair, so that a refit keeps the same ones.
        draws = fans.columns.view(np.uint32) * np.uint32(0x9E3779B1)
        draws += fans.owners.view(np.uint32) * np.uint32(0xC13FA9A9)
        bars = np.minimum(_MOST_FANS / degrees.astype(float) * 2**32, 2**32 - 1).astype(np.uint32)
        fans = fans.select(draws <= bars.repeat(fans.lengths))
        fans = fans.scaled((degrees / degrees.mean()) ** -0.25)
        scale = (np.maximum(likes.lengths, 1) ** -0.5).astype(np.float32)
        names = tuple(f"cosine to the power {power}" for power in _POWERS)
        return UserColumns(names, fans, likes, scale, self.count)
