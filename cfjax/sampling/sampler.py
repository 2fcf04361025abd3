"""Draws (user, item) pairs, by user or by edge, with negatives that their users lack."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax.errors import InputError
from cfjax.randomness import shuffled
from cfjax.sampling.cohorts import Cohorts
from cfjax.sampling.rows import SortedRows


class Batch(struct.PyTreeNode):
    """G groups of R pairs; the pairs of a group share its M negatives.

    Ids are rows of the one table of users and then items.

    Attributes:
      users: [G, R].
      items: [G, R], each user's positive.
      negatives: [G, M].
      user_weights: [G, R]; 0 if the user has every item.
      negative_weights: [G, M]. A pair's negative counts for the product of the two weights.
      owned: [G, R, M], true where the user has the negative, which then counts for nothing.
      exposure: [nodes], how often a row occurs for each pair, for the penalty.
    """

    users: Array
    items: Array
    negatives: Array
    user_weights: Array
    negative_weights: Array
    owned: Array
    exposure: Array


class Sampler(struct.PyTreeNode):
    """Its methods take the run's key, which is the same at every step, and the step."""

    seen: SortedRows
    owners: Array  # the user behind each draw: every edge's, or every user who has an edge
    positive_exposure: Array
    negative_exposure: Array
    cohorts: Cohorts | None
    by_user: bool = struct.field(pytree_node=False)

    @classmethod
    def from_matrix(cls, matrix: sp.csr_array, by: str = "user", cohort_size: int = 0) -> "Sampler":
        """For a matrix with sorted rows, as `Interactions` has. `shared_batch` needs cohorts."""
        if by not in ("user", "edge"):
            raise InputError(f'Pairs are drawn by "user" or by "edge", not by {by!r}.')
        if matrix.nnz == 0:
            raise InputError("There are no interactions to train on.")
        (num_users, num_items), degrees = matrix.shape, np.diff(matrix.indptr)
        draws = np.minimum(degrees, 1) if by == "user" else degrees
        chance, lacking = draws / draws.sum(), num_items - degrees

        def summed_by_item(by_user: np.ndarray) -> np.ndarray:
            return np.bincount(matrix.indices, np.repeat(by_user, degrees), num_items)

        as_positive = summed_by_item(chance / np.maximum(degrees, 1))
        each_lacking = np.where(lacking > 0, chance / np.maximum(lacking, 1), 0)
        as_negative = np.maximum(each_lacking.sum() - summed_by_item(each_lacking), 0)
        arrays = (
            np.repeat(np.arange(num_users, dtype=np.int32), draws),
            np.concatenate([chance, as_positive]).astype(np.float32),
            np.concatenate([np.zeros(num_users), as_negative]).astype(np.float32),
        )
        cohorts = Cohorts.of(matrix, draws, cohort_size) if cohort_size else None
        return cls(SortedRows.of(matrix), *jax.device_put(arrays), cohorts, by == "user")

    @property
    def num_users(self) -> int:
        return len(self.seen.starts) - 1

    @property
    def num_items(self) -> int:
        return self.seen.num_items

    def _any_item(self, key: Array, users: Array) -> Array:
        offsets = jax.random.randint(key, users.shape, 0, self.seen.lengths(users), jnp.int32)
        return self.seen.items[self.seen.starts[users] + offsets]

    def pairs(self, key: Array, step: Array, count: int, replacement: bool) -> tuple[Array, Array]:
        """Users and one item of each: drawn independently, or the next ones of a shuffled pass."""
        draw_key, item_key = jax.random.split(jax.random.fold_in(key, step))
        if replacement:
            draws = jax.random.randint(draw_key, (count,), 0, len(self.owners), jnp.int32)
        else:
            draws = shuffled(key, step, count, len(self.owners))
        users = self.owners[draws]
        return users, self._any_item(item_key, users) if self.by_user else self.seen.items[draws]

    def batch(
        self, key: Array, step: Array, size: int, negatives: int = 1, replacement: bool = True
    ) -> Batch:
        """The papers' batch: each pair is its own group, with negatives that its user lacks."""
        pair_key, negative_key = jax.random.split(key)
        users, items = (ids[:, None] for ids in self.pairs(pair_key, step, size, replacement))
        everyone = jnp.broadcast_to(users, (size, negatives))
        others = self.seen.lacking(jax.random.fold_in(negative_key, step), everyone)
        items, others = items + self.num_users, others + self.num_users
        weights = (self.seen.lengths(users) < self.num_items).astype(jnp.float32)
        exposure = (
            jnp.zeros_like(self.positive_exposure).at[jnp.hstack([users, items])].add(1 / size)
        )
        exposure = exposure.at[others].add(weights / (size * max(negatives, 1)))
        owned = jnp.zeros((size, 1, negatives), bool)
        return Batch(
            users, items, others, weights, jnp.ones(others.shape, jnp.float32), owned, exposure
        )

    def shared_batch(
        self, key: Array, step: Array, groups: int, size: int, negatives: int
    ) -> Batch:
        """A batch with `batch`'s expected loss and penalty, whose groups share their negatives.

        Negatives that a user has are masked, and the rest weigh more to make up for them.
        """
        assert self.cohorts, "the sampler was built without a cohort_size"
        user_key, item_key, negative_key = jax.random.split(jax.random.fold_in(key, step), 3)
        cohorts, users = self.cohorts.groups(user_key, groups, size)
        others, negative_weights = self.cohorts.negatives(negative_key, cohorts, negatives)
        return Batch(
            users,
            self._any_item(item_key, users) + self.num_users,
            others + self.num_users,
            self.unmasked_weights(users),
            negative_weights,
            self.seen.contains(users, others),
            self.positive_exposure + self.negative_exposure,
        )

    def unmasked_weights(self, users: Array) -> Array:
        """Turns a mean over all items, with a user's own masked, into one over those they lack."""
        missing = (self.num_items - self.seen.lengths(users)).astype(jnp.float32)
        return jnp.where(missing > 0, self.num_items / jnp.maximum(missing, 1), 0)
