import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy import special

import cfjax
from cfjax.training import objectives
from tests import oracles
from tests.oracles import assert_close, softplus

MATRIX = oracles.random_matrix(12, 9, 0.35, seed=3)
DENSE, TABLE = oracles.adjacency(MATRIX), 0.7 * oracles.normal(21, 3)
PARAMS = {"table": jnp.asarray(TABLE), "encoder": {}}
KEY = jax.random.key(0)


def layers(table, count=3):
    return [np.linalg.matrix_power(DENSE, k) @ table for k in range(count + 1)]


def embed(model):
    return model.embed(PARAMS, model.problem(MATRIX))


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


@pytest.mark.parametrize("by", ["user", "edge"])
@pytest.mark.parametrize(
    "schedule", [{"group_size": 1, "negatives": 1}, {"group_size": 4, "negatives": 5}]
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


def test_the_penalty_of_a_batch_of_one():
    batch = cfjax.training.sampling.Sampler.from_matrix(sp.csr_array([[1.0, 0.0]])).batch(KEY, 0, 1)
    table = jnp.array([[3.0, 4.0], [0, 0], [0, 0]])
    assert objectives.exposure_penalty(table, batch.exposure) == 12.5


def test_the_other_penalties():
    problem = cfjax.LightGCN.paper().problem(MATRIX)
    batch = problem.sampler.batch(KEY, 0, 8, negatives=0)
    rows = np.ravel(batch.users), np.ravel(batch.items)

    def penalty(kind):
        models = (
            cfjax.LightGCN(objective="in_batch", group_size=8, l2_on=kind, l2=l2) for l2 in (1, 0)
        )
        return np.subtract(
            *(model.batch_loss(PARAMS, problem.graph, batch, KEY) for model in models)
        )

    assert_close(penalty("layers"), (np.stack(layers(TABLE))[:, np.hstack(rows)] ** 2).sum() / 16)
    assert_close(
        penalty("output"), sum(np.linalg.norm(np.mean(layers(TABLE), 0)[ids]) for ids in rows) / 8
    )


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
        cfjax.LightGCN(objective="softmax", temperature=0.3),
        cfjax.JGCF(objective="in_batch", kappa=0.9, group_size=64, l2_on="layers"),
        cfjax.JGCF(contrast=0.05, noise=0.1, contrast_size=128),
        cfjax.LightGCN.paper(learning_rate=0.03),
    ],
    ids=["bce", "softmax", "in_batch", "contrast", "paper"],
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
