"""Groups of similar users, and the negatives that matter to them.

Nearly all of a ranking loss's gradient comes from the few items near a user, which uniform draws
seldom meet. Users who are alike can share negatives drawn from near them. Importance weights
keep the expectation that of uniform draws, so a poor grouping costs variance but never bias.
"""

import os

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax.graph import degree_power, normalise
from cfjax.randomness import uniform_table
from cfjax.sampling.rows import SortedRows

_SIGNALS, _SMOOTHINGS = 32, 3
_NEAR_SHARE = float(os.environ.get("NEAR", 0.75))
_POWER = float(os.environ.get("POWER", 0.75))
_TICKS = 1 << 30  # a cohort's chances are whole numbers of these, so that they are exact


def similar_order(matrix: sp.csr_array, leaf: int) -> np.ndarray:
    """The users with an edge, ordered so that each run of about `leaf` has similar tastes.

    Random signals are smoothed over the graph, and the users are split again and again at a
    2-means boundary among their signals.
    """
    smoother = normalise(matrix, 0.5, 0.5).astype(np.float32)
    signals = np.random.default_rng(0).standard_normal((matrix.shape[0], _SIGNALS), np.float32)
    for _ in range(_SMOOTHINGS):
        signals = smoother @ (smoother.T @ signals)
    signals /= np.maximum(np.linalg.norm(signals, axis=1, keepdims=True), 1e-30)
    ordered, waiting = [], [np.flatnonzero(np.diff(matrix.indptr))]
    while waiting:
        users = waiting.pop()
        if len(users) <= max(leaf, 8):
            ordered.append(users)
            continue
        points = signals[users] - signals[users].mean(0)
        along = points @ np.linalg.eigh(points.T @ points)[1][:, -1]
        order = np.argsort(along, kind="stable")
        sizes = np.arange(1, len(users))
        separation = np.cumsum(along[order], dtype=float)[:-1] ** 2 / (sizes * (len(users) - sizes))
        margin = len(users) // 8  # bounds the depth
        cut = margin + int(separation[margin - 1 : len(users) - margin].argmax())
        waiting += [users[order[cut:]], users[order[:cut]]]
    return np.concatenate(ordered).astype(np.int32)


class Cohorts(struct.PyTreeNode):
    """A list of draws in which similar users are adjacent, cut into equal cohorts."""

    owners: Array  # the user behind each draw
    bounds: Array
    near: SortedRows  # the items of each cohort's users
    ticks: Array  # each near item's chance
    ticks_before: Array  # the sum of those before it in its row

    @classmethod
    def of(cls, matrix: sp.csr_array, draws: np.ndarray, size: int) -> "Cohorts":
        """Cohorts of about `size` users, of whom each stands `draws[user]` times in the list."""
        order = similar_order(matrix, size // 4)
        owners, count = np.repeat(order, draws[order]), max(len(order) // size, 1)
        bounds = np.arange(count + 1) * len(owners) // count
        weights = degree_power(np.diff(matrix.indptr), -0.5) / np.maximum(draws, 1)
        members = sp.csr_array((weights[owners], owners.copy(), bounds), (count, matrix.shape[0]))
        members.sum_duplicates()
        near = members @ matrix
        near.sort_indices()
        near.data **= _POWER  # flattened, since items just outside the favourites matter too
        lengths = np.diff(near.indptr)
        ticks = (near.data * np.repeat(_TICKS / near.sum(1), lengths)).astype(np.int64)
        ticks[near.indptr[1:] - 1] += _TICKS - np.add.reduceat(ticks, near.indptr[:-1])
        before = (np.cumsum(ticks) - ticks) % _TICKS
        arrays = (jax.device_put(a.astype(np.int32)) for a in (owners, bounds, ticks, before))
        return cls(next(arrays), next(arrays), SortedRows.of(near), *arrays)

    def groups(self, key: Array, groups: int, size: int) -> tuple[Array, Array]:
        """Each group's cohort [G], and its users [G, R]. Every draw is equally likely."""
        cohort_key, member_key = jax.random.split(key)
        anchors = _spread(cohort_key, jnp.array([len(self.owners)], jnp.int32), groups)[0]
        cohorts = jnp.searchsorted(self.bounds, anchors, "right", method="scan_unrolled") - 1
        starts = self.bounds[cohorts]
        members = _spread(member_key, self.bounds[cohorts + 1] - starts, size)
        return cohorts, self.owners[starts[:, None] + members]

    def negatives(self, key: Array, cohorts: Array, count: int) -> tuple[Array, Array]:
        """Items [G, M], and weights that make a mean over them estimate the mean over all items."""
        near_key, far_key = jax.random.split(key)
        near, nearby = self.near, min(int(count * _NEAR_SHARE), count - 1)
        everything = jnp.full(len(cohorts), near.num_items, jnp.int32)
        items = _spread(far_key, everything, count - nearby)
        if nearby:
            points = _spread(near_key, jnp.full(len(cohorts), _TICKS, jnp.int32), nearby)
            rows = jnp.broadcast_to(cohorts[:, None], points.shape)
            passed = near.count_while(rows, lambda at: self.ticks_before[at] <= points)
            items = jnp.hstack([near.items[near.starts[rows] + passed - 1], items])
        found, entries = near.find(cohorts[:, None], items)
        chances = jnp.where(found, self.ticks[entries], 0).astype(jnp.float32) / _TICKS
        return items, count / (nearby * near.num_items * chances + (count - nearby))


def _spread(key: Array, sizes: Array, count: int) -> Array:
    """[len(sizes), count] numbers below each size: one from each of `count` equal strata.

    A random rotation makes each one exactly uniform, whatever the rounding.
    """
    turn_key, jitter_key = jax.random.split(key)
    turns = jax.random.randint(turn_key, sizes.shape, 0, sizes, jnp.int32)
    strides = (sizes / count)[:, None]
    # With a draw or more for each number, jitter would only make some be missed.
    jitter = jnp.where(strides > 2, uniform_table(jitter_key, len(sizes), count), 0)
    places = ((jnp.arange(count) + jitter) * strides).astype(jnp.uint32)
    wrapped = (places + turns[:, None].astype(jnp.uint32)) % sizes[:, None].astype(jnp.uint32)
    return wrapped.astype(jnp.int32)
