import jax
import jax.numpy as jnp
import numpy as np

from cfjax._backend.native import descent
from cfjax.models.auto.examples import _sample
from cfjax.models.auto.network import Network
from tests.oracles import assert_close, normal


def network(seed):
    scales = [[0, 0.5, 2, 1e-3, 1], normal(5), abs(normal(5)) + 0.3, [-1.5] * 5, [2] * 5]
    weights = (normal(*shape, seed=seed + n) for n, shape in enumerate([[5], [5, 8], [8], [8]]))
    return Network(tuple("abcde"), *(np.float32(part) for part in (scales, *weights)))


def dense(net, values):
    unit, mean, spread, low, high = net.scales.astype(float)
    x = (np.where(unit > 0, np.arcsinh(values / np.where(unit, unit, 1)), values) - mean) / spread
    return x @ net.linear + np.maximum(x.clip(low, high) @ net.inner + net.bias, 0) @ net.outer


def test_scores_and_the_mean_of_members():
    values, members = (normal(5, 150) ** 3).astype("f"), [network(0), network(9)]
    scores = Network.mean_of(members)(values)
    assert_close(scores, sum(dense(each, values.T) for each in members) / 2, 1e-5)
    assert Network.mean_of(members)(values[:, 77:80].copy()).tolist() == scores[77:80].tolist()


def test_shares_are_integrated_slopes():
    net = network(0).replace(scales=np.float32([[0] * 5, [0] * 5, [1] * 5, [-9] * 5, [9] * 5]))
    there, back = normal(2, 5, seed=3).astype("f")
    path = back + np.linspace(0, 1, 4001)[:, None] * (there - back)
    slopes = [
        (dense(net, path + step) - dense(net, path - step)).mean() / 2e-6
        for step in 1e-6 * np.eye(5)
    ]
    assert_close(net.shares(there, back), slopes * (there - back), 1e-3)


def test_the_kernels_gradient_is_jaxs():
    random, (rows, width, names) = np.random.default_rng(0), (3, 8, 16)
    columns = random.integers(-40, 40, (rows, width, names)).astype(np.int8)
    gains = (random.random((rows, 2, width)) * (random.random((rows, 2, width)) < 0.3)).astype("f")
    logs = np.where(gains > 0, -1e4, random.random(gains.shape)).astype("f")
    weights = 0.2 * normal((names + 1) * descent.UNITS + names, dtype="f")

    def loss(weights):
        x, table = columns * descent.QUANTUM, weights[:-names].reshape(-1, descent.UNITS)
        scores = (x @ weights[-names:] + jax.nn.relu(x @ table[:-1]) @ table[-1])[:, None]
        wrong = jax.nn.logsumexp(scores + logs, 2, keepdims=True)
        return (gains * jnp.logaddexp(0, wrong - scores)).sum()

    slopes = np.zeros_like(weights)
    descent.gradient(slopes, weights, columns, gains, logs, np.arange(rows))
    assert_close(slopes, jax.jit(jax.grad(loss))(weights))


def test_a_sample_of_a_shortlist_is_unbiased():
    ranks, hits = np.arange(200), np.tile(np.arange(200) % 50 == 49, (4000, 1))
    places, logs = _sample(np.ones_like(hits), hits, ranks, 64, np.random.default_rng(0))
    stands_for = np.bincount(places.ravel(), np.exp(logs).ravel()) / len(hits)
    np.testing.assert_allclose(stands_for, 1, atol=0.13)
    assert (stands_for[hits[0]] == 1).all()
