import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from absl.testing import parameterized
from scipy.special import logsumexp

from cfjax import losses
from cfjax.training import objectives
from cfjax.training.sampling import Batch
from tests import oracles
from tests.oracles import assert_close, softplus

pytestmark = pytest.mark.usefixtures("unoptimised")

FORMULAS = {
    "bpr": lambda s, others, w: np.mean(w * softplus(others - s)),
    "bce": lambda s, others, w: softplus(-s) + np.mean(w * softplus(others)),
    "softmax": lambda s, others, w: logsumexp([s, *others], b=[1, *w]) - s,
    "decoupled_softmax": lambda s, others, w: logsumexp(others, b=w) - s,
}


class FamilyTest(parameterized.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    @parameterized.parameters(*FORMULAS)
    def test_formula_mask_and_extremes(self, name):
        loss = self.variant(getattr(losses, name))
        weights = np.array([1.0, 0.0, 2.5])
        for positive, negatives in [(0.3, [1.0, 500.0, -2.0]), (-200.0, [300.0, 0.0, -300.0])]:
            arrays = jnp.array(positive), jnp.array(negatives), jnp.array(weights)
            assert_close(loss(*arrays), FORMULAS[name](positive, np.array(negatives), weights))
            for mask in (1, 0):
                slopes = jax.grad(loss, 1)(*arrays[:2], arrays[2] * mask)
                assert np.isfinite(slopes).all()
                assert slopes[1] == 0
        with pytest.raises(AssertionError):
            loss(jnp.zeros(2), jnp.zeros(2), jnp.ones(2))


@pytest.mark.parametrize("name", FORMULAS)
def test_derivatives_in_scores_and_weights_match_differences(name):
    points, direction = np.array([[0.3, 1, -2, 0.5, 2.5], [-1, 0.2, 3, 1, 0.1]]), oracles.normal(5)

    def loss(v):
        return getattr(losses, name)(v[0], v[1:3], v[3:])

    def slopes(v):
        return oracles.numerical_gradient(lambda v: FORMULAS[name](v[0], v[1:3], v[3:]), v, 1e-4)

    with jax.enable_x64():
        found = jax.jit(jax.vmap(lambda v: jax.jvp(jax.grad(loss), (v,), (direction,))))(points)
    second = [(slopes(v + 1e-4 * direction) - slopes(v - 1e-4 * direction)) / 2e-4 for v in points]
    expected = np.array([slopes(v) for v in points]), np.array(second)
    chex.assert_trees_all_close(found, expected, atol=1e-6)


def random_batch(groups, size, count, nodes):
    random = np.random.default_rng(0)
    shapes = [(groups, size), (groups, size), (groups, count)]
    ids = [random.integers(nodes, size=shape, dtype=np.int32) for shape in shapes]
    weights = random.random((groups, size), np.float32)
    return Batch(*ids, weights, random.random((groups, size, count)) < 0.2, np.zeros(nodes))


@pytest.mark.parametrize("name", ["bpr", "bce", "softmax"])
@pytest.mark.parametrize("shape", [(6, 1, 3), (2, 3, 4)])
def test_batch_loss_and_gradient_match_a_float64_loop(name, shape):
    batch, table = random_batch(*shape, nodes=8), oracles.normal(8, 3)

    def reference(z):
        terms = []
        for g, r in np.ndindex(batch.users.shape):
            user = z[batch.users[g, r]]
            weights = batch.weights[g, r] * ~batch.owned[g, r]
            terms.append(
                FORMULAS[name](user @ z[batch.items[g, r]], z[batch.negatives[g]] @ user, weights)
            )
        return np.mean(terms)

    loss = jax.jit(jax.value_and_grad(objectives.sampled_loss, 1), static_argnums=0)
    value, gradient = loss(getattr(losses, name), table.astype(np.float32), batch)
    assert_close(value, reference(table))
    assert_close(gradient, oracles.numerical_gradient(reference, table))


@pytest.mark.parametrize(
    ("shape", "width", "scale"), [((5, 70, 300), 64, 0.3), ((3, 33, 17), 37, 4)]
)
@pytest.mark.parametrize("name", ["bpr", "softmax", "decoupled_softmax"])
def test_the_tuned_loss_equals_the_vmapped_one(name, shape, width, scale):
    batch, table = (
        random_batch(*shape, nodes=500),
        scale * oracles.normal(500, width, dtype=np.float32),
    )
    loss = jax.jit(jax.value_and_grad(objectives.sampled_loss, 1), static_argnums=0)
    built_in, batch = (
        getattr(losses, name),
        batch.replace(weights=batch.weights * (batch.weights > 0.1)),
    )
    tuned, plain = (loss(f, table, batch) for f in (built_in, lambda *args: built_in(*args)))
    assert_close(tuned[0], plain[0], 3e-6)
    assert_close(tuned[1], plain[1], 1e-4)


@pytest.mark.parametrize("repeats", [1, 3])
def test_equal_scores_give_log_two_whatever_the_batch(repeats):
    scores = jnp.ones(4 * repeats)
    assert jax.vmap(losses.bpr)(scores, scores[:, None]).mean() == pytest.approx(0.6931, abs=1e-4)


def cosines(left, right):
    left, right = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (left, right))
    return left @ right.T


def test_in_batch_softmax_matches_its_formula():
    batch, table = random_batch(10, 1, 0, nodes=9), oracles.normal(9, 4)

    def reference(z):
        terms = []
        for users, items in zip(batch.users.reshape(2, 5), batch.items.reshape(2, 5), strict=True):
            s = cosines(z[users], z[items]) / 0.2
            terms.append(0.84 * logsumexp(s, 1, b=1 - np.eye(5)) - np.diag(s))
        return np.mean(terms)

    loss = jax.value_and_grad(
        lambda z: objectives.in_batch_softmax(objectives.cosine_table(z, 0.2), batch, 5, 0.84)
    )
    value, gradient = jax.jit(loss)(table.astype(np.float32))
    assert_close(value, reference(table))
    assert_close(gradient, oracles.numerical_gradient(reference, table))


def test_the_contrast_counts_each_row_once():
    views, ids = oracles.normal(2, 9, 4), np.array([3, 1, 3, 7, 1, 0], np.int32)

    def reference(z):
        s = cosines(z[0, [0, 1, 3, 7]], z[1, [0, 1, 3, 7]]) / 0.2
        return np.mean(logsumexp(s, 1) - np.diag(s))

    loss = jax.value_and_grad(lambda z: objectives.noise_contrast(z[0], z[1], ids[None], 0.2))
    value, gradient = jax.jit(loss)(views.astype(np.float32))
    assert_close(value, reference(views))
    assert_close(gradient, oracles.numerical_gradient(reference, views))
