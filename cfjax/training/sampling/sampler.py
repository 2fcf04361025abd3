"""Draws (user, item) pairs, by user or by edge, with negatives that their users lack."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax._backend.randomness import shuffled
from cfjax._base.errors import InputError
from cfjax.training.sampling.rows import SortedRows


class Batch(struct.PyTreeNode):
    """G groups of R pairs; the pairs of a group share its M negatives.

    Ids are rows of the one table of users and then items.

    Attributes:
      users: [G, R].
      items: [G, R], each user's positive.
      negatives: [G, M].
      weights: [G, R], what each of a pair's negatives counts for; 0 if its user has every item.
      owned: [G, R, M], true where the user has the negative, which then counts for nothing.
      exposure: [nodes], how often a row occurs for each pair, for the penalty.
    """

    users: Array
    items: Array
    negatives: Array
    weights: Array
    owned: Array
    exposure: Array

    def leading(self, size: int, groups: int) -> list[Array]:
        """The users and the items of the first pairs, each [groups, size], or as near as fits."""
        size = min(size, self.users.size)
        count = size * min(groups, self.users.size // size)
        return [ids.ravel()[:count].reshape(-1, size) for ids in (self.users, self.items)]


def draw(key: Array, step: Array, count: int, size: int, replacement: bool) -> Array:
    """`count` numbers below `size` for a step: independent, or the next ones of a shuffled pass."""
    if replacement:
        return jax.random.randint(jax.random.fold_in(key, step), (count,), 0, size, jnp.int32)
    return shuffled(key, jnp.asarray(step), count, size)


class Sampler(struct.PyTreeNode):
    """Its methods take the run's key, which is the same at every step, and the step."""

    seen: SortedRows
    owners: Array  # the user behind each draw: every edge's, or every user who has an edge
    positive_exposure: Array
    negative_exposure: Array
    by_user: bool = struct.field(pytree_node=False)

    @classmethod
    def from_matrix(cls, matrix: sp.csr_array, by: str = "user") -> "Sampler":
        """For a matrix with sorted rows, as `Interactions` has. Its values are not used."""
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
        owners, positive, negative = jax.device_put(arrays)
        return cls(SortedRows.of(matrix), owners, positive, negative, by == "user")

    @property
    def num_users(self) -> int:
        return len(self.seen.starts) - 1

    @property
    def num_items(self) -> int:
        return self.seen.num_items

    def pairs(self, key: Array, step: Array, count: int, replacement: bool) -> tuple[Array, Array]:
        """Users, and one item of each."""
        draw_key, item_key = jax.random.split(key)
        edges = draw(draw_key, step, count, len(self.owners), replacement)
        users = self.owners[edges]
        if self.by_user:
            item_key, degrees = jax.random.fold_in(item_key, step), self.seen.lengths(users)
            offsets = jax.random.randint(item_key, (count,), 0, degrees, jnp.int32)
            edges = self.seen.starts[users] + offsets
        return users, self.seen.items[edges]

    def batch(
        self,
        key: Array,
        step: Array,
        size: int,
        *,
        group_size: int = 1,
        negatives: int = 1,
        replacement: bool = True,
    ) -> Batch:
        """A step's batch. Every choice of sizes has the same expected loss and penalty.

        Alone in its group, a pair gets negatives from the items its user lacks, as in the papers.
        Shared negatives come from all items; the owned ones are masked and the rest weigh more.
        """
        pair_key, negative_key = jax.random.split(key)
        groups = size // group_size
        users, items = (
            ids.reshape(groups, -1) for ids in self.pairs(pair_key, step, size, replacement)
        )
        if group_size == 1:
            everyone = jnp.broadcast_to(users, (size, negatives))
            others = self.seen.lacking(jax.random.fold_in(negative_key, step), everyone)
            weights = jnp.sign(self.unmasked_weights(users))
            return self._counted(
                users, items, others, weights, jnp.zeros((size, 1, negatives), bool)
            )
        others = draw(negative_key, step, groups * negatives, self.num_items, replacement)
        others, first_item = others.reshape(groups, negatives), self.num_users
        weights, owned = self.unmasked_weights(users), self.seen.contains(users, others)
        exposure = self.positive_exposure + self.negative_exposure
        return Batch(users, items + first_item, others + first_item, weights, owned, exposure)

    def batch_of(self, users: Array, items: Array, negatives: Array | None = None) -> Batch:
        """The batch of pairs [G, R] and negatives [G, M] that you drew, with items from 0.

        A negative that its user has is masked. The penalty counts each row as it occurs.
        """
        negatives = items[:, :0] if negatives is None else negatives
        chex.assert_rank([users, items, negatives], 2)
        chex.assert_equal_shape([users, items])
        chex.assert_equal_shape_prefix([users, negatives], 1)
        owned = self.seen.contains(users, negatives)
        return self._counted(users, items, negatives, jnp.ones(users.shape, jnp.float32), owned)

    def _counted(
        self, users: Array, items: Array, negatives: Array, weights: Array, owned: Array
    ) -> Batch:
        items, negatives = items + self.num_users, negatives + self.num_users
        exposure = jnp.zeros_like(self.positive_exposure).at[jnp.hstack([users, items])].add(1)
        uses = jnp.where(owned, 0, weights[..., None]).sum(1) / max(negatives.shape[1], 1)
        exposure = exposure.at[negatives].add(uses) / users.size
        return Batch(users, items, negatives, weights, owned, exposure)

    def unmasked_weights(self, users: Array) -> Array:
        """Turns a mean over all items, with a user's own masked, into one over those they lack."""
        missing = (self.num_items - self.seen.lengths(users)).astype(jnp.float32)
        return jnp.where(missing > 0, self.num_items / jnp.maximum(missing, 1), 0)
