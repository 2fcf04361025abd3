"""A small graph, and its losses in dense float64."""

import jax
import numpy as np
from scipy.special import logsumexp

from tests import oracles

USERS = 12
MATRIX = oracles.random_matrix(USERS, 9, 0.35, seed=3)
DENSE, TABLE = oracles.adjacency(MATRIX), 0.7 * oracles.normal(21, 3)
PARAMS = {"table": TABLE.astype(np.float32), "encoder": {}}
KEY = jax.random.key(0)
SIZES = {"dim": 3, "batch_size": 8, "group_size": 4, "negatives": 5}


def layers(table, count=3, graph=DENSE):
    return [np.linalg.matrix_power(graph, k) @ table for k in range(count + 1)]


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-300)


def bpr(z, batch):
    users = z[batch.users]
    gaps = users @ z[batch.negatives].mT - (users * z[batch.items]).sum(-1, keepdims=True)
    return (batch.weights[..., None] * ~batch.owned * oracles.softplus(gaps)).mean()


def squares(table, batch):
    return batch.exposure.astype(float) @ (table**2).sum(1) / 2


def norms(z, batch):
    return sum(np.linalg.norm(z[ids.ravel()]) for ids in (batch.users, batch.items)) / 8


def nce(left, right, ids, among, temperature):
    scores = unit(left[ids]) @ unit(right).T / temperature
    return np.mean(logsumexp(scores[:, among], 1) - scores[np.arange(len(ids)), ids])


def contrast(left, right, batch, temperature):
    distinct = map(np.unique, (batch.users, batch.items))
    return sum(nce(left, right, ids, ids, temperature) for ids in distinct)


def evaluated(model, params=PARAMS, also=lambda forward: None):
    """One step's loss, its gradient in the table, its batch, and `also` of its forward pass."""
    model = model.replace(**SIZES).resolved(MATRIX)

    def run(params, problem):
        value, gradient = jax.value_and_grad(model.loss)(params, problem, KEY, 1)
        forward = model.forward(params, problem, KEY, 1)
        return value, gradient["table"], forward.batch, also(forward)

    return jax.device_get(jax.jit(run)(params, model.problem(MATRIX)))


def assert_matches(value, gradient, reference):
    oracles.assert_close(value, reference(TABLE))
    oracles.assert_close(gradient, oracles.numerical_gradient(reference, TABLE), 1e-4)
