import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cfjax
from cfjax.models.ultragcn import beta_factors
from tests import oracles
from tests.oracles import assert_close, softplus

MATRIX = oracles.random_matrix(10, 8, 0.45, seed=1)
R, TABLE = MATRIX.toarray().astype(float), 0.7 * oracles.normal(18, 3)
BETA = np.sqrt(np.outer(R.sum(1) + 1, 1 / (R.sum(0) + 1))) / R.sum(1)[:, None]


def test_beta_is_the_fixed_point_of_self_loop_propagation():
    limit = np.linalg.matrix_power(oracles.adjacency(MATRIX, self_loops=True), 2000) @ TABLE
    assert_close((R * np.outer(*beta_factors(MATRIX))) @ limit[10:], limit[:10], 1e-10)


def expected_loss(table, model):
    """The released code's loss, averaged over every pair and every negative."""
    s, g = table[:10] @ table[10:].T, R.T @ R
    omega = g / g.sum(1)[:, None] * np.sqrt(np.outer(g.sum(1) + 1, 1 / (g.sum(1) + 1)))
    terms = []
    for user, item in zip(*R.nonzero(), strict=True):
        near = np.argsort(-omega[item], kind="stable")[: model.neighbours]
        pushes = (model.w3 + model.w4 * BETA[user]) * softplus(s[user])
        terms.append(
            (model.w1 + model.w2 * BETA[user, item]) * softplus(-s[user, item])
            + model.negative_weight * pushes[(R[user] == 0) | (not model.exclude_own)].mean()
            + model.item_weight * omega[item, near] @ softplus(-s[user, near])
        )
    return model.l2_pairs * np.mean(terms) + model.l2 / 2 * (table**2).sum()


MODEL = cfjax.UltraGCN(
    item_share=1,
    w1=0.1,
    w2=0.9,
    w3=0.2,
    w4=1.3,
    negative_weight=2,
    item_weight=0.7,
    neighbours=3,
    l2=0.3,
    l2_pairs=7,
)


def test_loss_and_gradient_match_the_dense_reference():
    users, items = (ids.astype(np.int32) for ids in R.nonzero())
    everything = np.tile(np.arange(8, dtype=np.int32), (len(users), 1))
    problem = MODEL.problem(MATRIX)
    negatives = MODEL.weighted_negatives(
        problem, users[:, None], everything, np.ones((len(users), 1))
    )
    loss = jax.jit(jax.value_and_grad(MODEL.batch_loss))
    value, gradient = loss(TABLE.astype(np.float32), problem, users, items, negatives)
    assert_close(value, expected_loss(TABLE, MODEL))
    assert_close(gradient, oracles.numerical_gradient(lambda z: expected_loss(z, MODEL), TABLE))


@pytest.mark.parametrize(("group_size", "exclude_own"), [(1, False), (4, True)])
def test_both_schedules_estimate_that_loss(group_size, exclude_own):
    sizes = {
        "batch_size": 1024,
        "user_batch": 1024,
        "group_size": group_size,
        "negatives": 6,
        "item_share": 0.5,
    }
    model = MODEL.replace(exclude_own=exclude_own, **sizes).resolved(MATRIX)
    problem, params = model.problem(MATRIX), {"table": jnp.asarray(TABLE)}

    def estimate(step):
        return jax.value_and_grad(model.loss)(params, problem, jax.random.key(0), step)

    values, gradients = jax.lax.map(estimate, jnp.arange(400))
    assert_close(values.mean(), expected_loss(TABLE, model), 3e-3)
    expected = oracles.numerical_gradient(lambda z: expected_loss(z, model), TABLE)
    assert_close(gradients["table"].mean(0), expected, 1e-2)


def test_the_papers_form_is_a_case_of_the_general_one():
    model = cfjax.UltraGCN.from_lambda(0.6, 0.0, negatives=5, l2=0, l2_pairs=1)
    s = TABLE[:10] @ TABLE[10:].T

    def summed(weights):
        pushes = 5 * (weights * softplus(s)).mean(1, keepdims=True)
        return (R * (weights * softplus(-s) + pushes)).sum() / R.sum()

    assert expected_loss(TABLE, model) == pytest.approx(summed(1.0) + 0.6 * summed(BETA))
