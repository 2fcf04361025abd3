"""UltraGCN (Mao et al., CIKM 2021): no propagation, and its fixed point as loss weights."""

import math
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax import losses
from cfjax._base.settings import is_on, setting
from cfjax.graph import degree_power, pair_scores
from cfjax.graph.neighbours import item_neighbours
from cfjax.models.sizes import breadth, rarity, rounded
from cfjax.models.trained_model import PLAIN_ADAM, TrainedModel, around
from cfjax.training.objectives import Negatives, loss_bytes, mean_loss
from cfjax.training.sampling import Sampler, draw
from cfjax.training.trainable import Params


def beta_factors(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The user's and the item's factor of β_ui = (1 / d_u) √((d_u + 1) / (d_i + 1))."""
    users, items = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.sqrt(users + 1) * degree_power(users, -1), degree_power(items + 1, -0.5)


class UltraProblem(struct.PyTreeNode):
    sampler: Sampler
    user_beta: Array
    item_beta: Array
    neighbours: Array
    omega: Array


class UltraGCN(TrainedModel):
    """Binary cross-entropy on a plain table, weighted by β, with a pull to similar items."""

    w1: float = setting(1e-6, "A positive weighs w1 + w2 β.", at_least=0)
    w2: float = setting(1.0, "See w1.", at_least=0)
    w3: float = setting(1e-6, "A negative weighs w3 + w4 β.", at_least=0)
    w4: float = setting(1.0, "See w3.", at_least=0)
    negative_weight: float | None = setting(
        None,
        "What a pair's negatives weigh in all; by default it follows the catalogue.",
        at_least=0,
    )
    item_weight: float = setting(5e-4, "Weight of the item-item loss L_I.", at_least=0)
    neighbours: int = setting(10, "Neighbours of each item in L_I.", at_least=1)
    item_share: float = setting(
        0.05, "Share of a batch's pairs on which L_I is estimated.", above=0, at_most=1
    )
    exclude_own: bool = setting(False, "Never use a user's own item as a negative.")
    l2: float | None = setting(
        None,
        "Weight of ½ ‖table‖² beside l2_pairs pairs; by default it follows the degrees.",
        at_least=0,
    )
    l2_pairs: int = setting(512, "The published batch size, whose loss is summed.", at_least=1)
    user_batch: int | None = setting(
        None, "Users scored against shared negatives in an update; by default all.", at_least=1
    )
    init_offset: bool = setting(
        True, "Start every score at the log-odds of a positive, which skips most of the plateau."
    )

    init_std: float = 0.01
    beta1: float = 0.7
    beta2: float = 0.9
    steps: int = 1000
    group_size: int = 256

    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "init_std": 1e-4,
        "init_offset": False,
        "item_share": 1.0,
        "learning_rate": 1e-4,
        "l2": 1e-4,
        "batch_size": 512,
        "negatives": 1500,
        "negative_weight": 300,
        "epochs": 634,
    }

    @property
    def usual_rate(self) -> float:
        return 0.05

    @classmethod
    def from_lambda(
        cls, constraint: float, gamma: float, negatives: int = 300, **more: Any
    ) -> Self:
        """The paper's form L_O + λ L_C + γ L_I, summed over `negatives` negatives a pair."""
        model = cls(w1=1, w2=constraint, w3=1, w4=constraint, item_weight=gamma, item_share=1)
        return model.replace(**{"negatives": negatives, "negative_weight": negatives} | more)

    def resolved(self, matrix: sp.csr_array) -> Self:
        model, (users, items) = super().resolved(matrix), matrix.shape
        # l2 · edges / l2_pairs acts as a floor on the singular values of N that the table learns.
        # Those of a random graph reach about 2 / √degree.
        floor = min(1.6 / (matrix.nnz / breadth(matrix)) ** 0.5, 0.2) * 2 ** rarity(matrix)
        usual = {
            "l2": rounded(floor * self.l2_pairs / matrix.nnz, 2),
            "negative_weight": min(round(items / 15, 1), 300),
        }
        unset = {name: value for name, value in usual.items() if getattr(self, name) is None}
        return model.replace(user_batch=model._user_rows(users), **unset)

    def _user_rows(self, users: int) -> int:
        return -(-(self.user_batch or min(users, 1 << 19)) // self.group_size) * self.group_size

    def scored_rows(self, matrix: sp.csr_array) -> int:
        alone = self.group_size == 1
        return super().scored_rows(matrix) if alone else self._user_rows(matrix.shape[0])

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "l2": around(self.l2, 0.5, 0.75, 1.3, 2),
            "negative_weight": around(self.negative_weight, 0.3, 3),
            "item_weight": [0.0, 5e-4, 0.03, 1.0],
        }

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        columns, pairs = -(-self.dim // devices), self.batch_size or 0
        users = self.scored_rows(matrix)
        scores = loss_bytes(users, self.group_size, self.negatives or 0, columns, devices == 1)
        near = self.neighbours * (24 * matrix.shape[1] + 48 * math.ceil(self.item_share * pairs))
        table = 4 * sum(matrix.shape) * columns
        return super().memory(matrix, devices) + table + 48 * pairs + scores + near

    def problem(self, matrix: sp.csr_array) -> UltraProblem:
        similar = item_neighbours(matrix, self.neighbours) if is_on(self.item_weight) else (0, 0)
        betas = (factor.astype(np.float32) for factor in beta_factors(matrix))
        return UltraProblem(
            Sampler.from_matrix(matrix, "edge"), *jax.device_put((*betas, *similar))
        )

    def init_params(self, seed: int, problem: UltraProblem) -> Params:
        table, users = super().init_params(seed, problem)["table"], problem.sampler.num_users
        if self.init_offset:
            shift = math.sqrt(math.log(max(self.negative_weight or 1, 1)) / self.dim)
            table[:users] += shift
            table[users:] -= shift
        return {"table": table}

    def loss(self, params: Params, problem: UltraProblem, key: Array, step: Array) -> Array:
        assert self.batch_size, "the model is not resolved"
        pair_key, negative_key = jax.random.split(key)
        users, items = problem.sampler.pairs(pair_key, step, self.batch_size, self.replacement)
        negatives = self._negatives(problem, users, negative_key, step)
        return self.batch_loss(params["table"], problem, users, items, negatives)

    def batch_loss(
        self, table: Array, problem: UltraProblem, users: Array, items: Array, negatives: Negatives
    ) -> Array:
        """The loss of `l2_pairs` pairs like these, summed, plus the penalty."""
        weights = self.w1 + self.w2 * problem.user_beta[users] * problem.item_beta[items]
        first_item = problem.sampler.num_users
        left, right, weights = users, items, weights / len(users)
        if is_on(self.item_weight):
            some = math.ceil(self.item_share * len(users))  # the batch is in random order
            omega = self.item_weight / some * problem.omega[items[:some]]
            left = jnp.concatenate([left, jnp.repeat(users[:some], self.neighbours)])
            right = jnp.concatenate([right, problem.neighbours[items[:some]].ravel()])
            weights = jnp.concatenate([weights, omega.ravel()])
        pull = (weights * jax.nn.softplus(-pair_scores(table, left, right + first_item))).sum()
        assert self.negative_weight is not None and self.l2 is not None, "the model is not resolved"
        push = mean_loss(
            losses.bpr, table, jnp.zeros(negatives.users.shape, table.dtype), negatives
        )
        return self.l2_pairs * (pull + self.negative_weight * push) + self.l2 / 2 * (table**2).sum()

    def _negatives(self, problem: UltraProblem, users: Array, key: Array, step: Array) -> Negatives:
        assert self.negatives, "the model is not resolved"
        sampler, (user_key, item_key) = problem.sampler, jax.random.split(key)
        if self.group_size == 1:
            users, shares = users[:, None], jnp.ones((len(users), 1))
        else:
            # This term depends on a pair only through its user: score each user once, by degree.
            assert self.user_batch
            users = draw(user_key, step, self.user_batch, sampler.num_users, self.replacement)
            users = users.reshape(-1, self.group_size)
            shares = sampler.seen.lengths(users) * (sampler.num_users / len(sampler.owners))
        independent = self.replacement or self.group_size == 1
        items = draw(item_key, step, len(users) * self.negatives, sampler.num_items, independent)
        return self.weighted_negatives(problem, users, items.reshape(len(users), -1), shares)

    def weighted_negatives(
        self, problem: UltraProblem, users: Array, items: Array, shares: Array
    ) -> Negatives:
        """Items [G, M] for users [G, R], each weighing w3 + w4 β times its user's share."""
        sampler, skip = problem.sampler, jnp.zeros((*users.shape, items.shape[1]), bool)
        if self.exclude_own:
            skip, shares = (
                sampler.seen.contains(users, items),
                shares * sampler.unmasked_weights(users),
            )
        by_user = jnp.stack([self.w3 * shares, self.w4 * shares * problem.user_beta[users]], 2)
        by_item = jnp.stack([jnp.ones(items.shape), problem.item_beta[items]], 1)
        return Negatives(users, items + sampler.num_users, by_user, by_item, skip)
