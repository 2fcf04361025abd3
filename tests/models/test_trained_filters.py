import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy import special

import cfjax
from tests import oracles
from tests.oracles import assert_close, softplus
from tests.training import dense
from tests.training.dense import DENSE, KEY, MATRIX, PARAMS, TABLE, layers


def embed(model):
    return jax.jit(model.embed)(PARAMS, model.problem(MATRIX))


def test_lightgcn_with_any_layer_weights():
    assert_close(embed(cfjax.LightGCN()), np.mean(layers(TABLE), 0))
    assert_close(embed(cfjax.LightGCN(layers=2, layer_weights=(0, 0, 1))), layers(TABLE)[2])
    assert_close(embed(cfjax.LightGCN(layers=0)), TABLE)
    assert_close(embed(cfjax.XSimGCL()), np.mean(layers(TABLE)[1:], 0))


@pytest.mark.parametrize(("decay", "tanh"), [(1.0, True), (0.9, False)])
def test_jgcf_joins_its_two_bands(decay, tanh):
    eigenvalues, vectors = np.linalg.eigh(DENSE)
    response = np.mean(
        [decay**k * special.eval_jacobi(k, 1, 1.1, eigenvalues) for k in range(4)], 0
    )
    stop = (vectors * response) @ vectors.T @ TABLE
    middle = np.tanh(0.1 * TABLE - stop) if tanh else 0.1 * TABLE - stop
    model = cfjax.JGCF() if tanh else cfjax.JGCF(order_decay=decay, tanh=False)
    assert_close(embed(model), np.hstack([stop, middle]))
    assert_close(embed(model.replace(bands="pass")), middle)


def expected_paper_loss(table, by, l2):
    """Every (user, positive, negative) triple, weighted by its chance."""
    r, z, squares = MATRIX.toarray() > 0, np.mean(layers(table), 0), (table**2).sum(1)
    chances = r.any(1) / r.any(1).sum() if by == "user" else r.sum(1) / r.sum()
    total = 0
    for user in np.flatnonzero(chances):
        liked, others = 12 + np.flatnonzero(r[user]), 12 + np.flatnonzero(~r[user])
        ranking = softplus(z[others] @ z[user] - (z[liked] @ z[user])[:, None]).mean()
        penalty = squares[user] + squares[liked].mean() + squares[others].mean()
        total += chances[user] * (ranking + l2 / 2 * penalty)
    return total


@pytest.mark.parametrize(
    ("by", "schedule"),
    [("edge", {"group_size": 1, "negatives": 1}), ("user", {"group_size": 4, "negatives": 5})],
)
def test_both_schedules_estimate_the_papers_loss_and_gradient(by, schedule):
    model = cfjax.LightGCN(l2=0.05, sample_by=by, batch_size=2048, **schedule).resolved(MATRIX)
    problem = model.problem(MATRIX)

    def estimate(step):
        return jax.value_and_grad(model.loss)(PARAMS, problem, KEY, step)

    values, gradients = jax.lax.map(estimate, jnp.arange(400))
    assert_close(values.mean(), expected_paper_loss(TABLE, by, 0.05), 2e-3)
    expected = oracles.numerical_gradient(lambda table: expected_paper_loss(table, by, 0.05), TABLE)
    assert_close(gradients["table"].mean(0), expected, 1e-2)


def test_the_loss_of_xsimgcl_is_the_sum_of_its_parts():
    model = cfjax.XSimGCL(layers=2, noise=0.0, contrast=0.3, l2=0.1)
    value, gradient, batch, _ = dense.evaluated(model)

    def reference(table):
        _, first, second = layers(table, 2)
        z = (first + second) / 2
        contrast = dense.contrast(z, first, batch, 0.15)
        return dense.bpr(z, batch) + 0.1 * dense.norms(z, batch) + 0.3 * contrast

    dense.assert_matches(value, gradient, reference)


def test_in_batch_softmax_with_a_penalty_on_every_layer():
    model = cfjax.LightGCN(layers=1, objective="in_batch", kappa=0.8, l2=0.1, l2_on="layers")
    value, gradient, batch, _ = dense.evaluated(model)
    users, items = batch.users.reshape(2, 4), batch.items.reshape(2, 4)

    def reference(table):
        stack = np.stack(layers(table, 1))
        z = dense.unit(stack.sum(0))
        s = z[users] @ z[items].mT / 0.15
        ranking = 0.8 * special.logsumexp(s, 2, b=1 - np.eye(4)) - s.diagonal(0, 1, 2)
        return ranking.mean() + 0.1 * (stack[:, np.hstack([users, items])] ** 2).sum() / 16

    dense.assert_matches(value, gradient, reference)


def test_noise_has_length_epsilon_and_keeps_signs():
    model = cfjax.XSimGCL(layers=1, noise=0.3)
    noisy = model.encoder().apply(
        {}, model.problem(MATRIX).graph, PARAMS["table"], rngs={"noise": KEY}
    )
    clean = DENSE @ TABLE
    noise = (noisy - clean)[clean.any(1)]
    assert_close(np.linalg.norm(noise, axis=1), np.full(len(noise), 0.3))
    assert (np.sign(noise) == np.sign(clean[clean.any(1)])).all()


@pytest.mark.parametrize(
    "model",
    [
        cfjax.LightGCN(objective="bce", edge_dropout=0.2, self_loops=True),
        cfjax.JGCF(objective="softmax", contrast=0.05, noise=0.1, contrast_size=128),
    ],
    ids=["bce", "softmax and contrast"],
)
def test_every_objective_learns(shop, model):
    train, test = shop
    popular = cfjax.fit(train, cfjax.Popular()).evaluate(test)["ndcg@20"]
    assert (
        cfjax.fit(train, model.replace(steps=80, dim=8)).evaluate(test)["ndcg@20"] > 1.3 * popular
    )


def test_learned_weights_move_keep_their_total_and_make_the_vectors(shop):
    model = cfjax.LightGCN(learn_weights=True, steps=40, dim=8)
    fitted = cfjax.fit(shop[0], model)
    learned = model.learned_filter(fitted.params["encoder"])
    assert abs(learned.weights - 0.25).max() > 0.02
    assert abs(learned.weights).sum() == pytest.approx(1, abs=1e-5)
    vectors = learned(oracles.adjacency(shop[0].matrix), fitted.params["table"])
    assert_close(fitted.scorer.items, vectors[300:])


def test_defaults_follow_the_catalogue_and_not_its_tail():
    """The narrow log is the sparser one, but a hundred items have most of its pairs."""
    users = np.arange(40_000)
    pairs = np.arange(120_000)
    wide = sp.csr_array((np.ones(120_000), (pairs // 120, pairs % 20_000)))
    narrow = sp.csr_array((np.ones(40_000), (users, np.where(users % 4, users % 100, users))))
    found = [
        (
            cfjax.LightGCN().resolved(m).l2,
            cfjax.JGCF().resolved(m).layers,
            cfjax.XSimGCL().resolved(m).contrast,
        )
        for m in (wide, narrow)
    ]
    assert found == [(4.2e-4, 3, 0.2), (1.5e-3, 2, 0.01)]
    few_users = cfjax.UltraGCN().resolved(wide)
    assert few_users.negatives * few_users.user_batch / few_users.group_size >= 20_000 / 3
    assert cfjax.UltraGCN().resolved(narrow).negatives == 128
