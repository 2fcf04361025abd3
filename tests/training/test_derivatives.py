"""The loss and the step under JAX's transformations, through the CPU kernels."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax

import cfjax
from cfjax import losses, training
from tests import oracles
from tests.oracles import assert_close
from tests.training import dense
from tests.training.dense import KEY, MATRIX, PARAMS, TABLE

MODEL = cfjax.LightGCN(layers=1, l2=0.05, **dense.SIZES).resolved(MATRIX)
DIRECTION = oracles.normal(21, 3, seed=1)


def dense_loss(batch, l2=0.05):
    return lambda x: dense.bpr(np.mean(dense.layers(x, 1), 0), batch) + l2 * dense.squares(x, batch)


def dense_gradient(loss, table=TABLE):
    return oracles.numerical_gradient(loss, table, 1e-4)


def curvature(loss):
    """The Hessian times the direction."""
    ahead, behind = (dense_gradient(loss, TABLE + h * DIRECTION) for h in (1e-4, -1e-4))
    return (ahead - behind) / 2e-4


def test_jvp_second_derivatives_and_vmap_of_the_loss():
    @jax.jit
    def transformed(problem, table, direction):
        def loss(table):
            return MODEL.loss(PARAMS | {"table": table}, problem, KEY, 0)

        return MODEL.forward(PARAMS, problem, KEY, 0).batch, (
            jax.jvp(loss, [table], [direction])[1],
            jax.grad(lambda x: jnp.vdot(jax.grad(loss)(x), direction))(table),
            jax.vmap(loss)(jnp.stack([table, direction])),
        )

    arrays = (x.astype(np.float32) for x in (TABLE, DIRECTION))
    batch, found = jax.device_get(transformed(MODEL.problem(MATRIX), *arrays))
    loss = dense_loss(batch)
    slope = np.vdot(dense_gradient(loss), DIRECTION)
    expected = slope, curvature(loss), np.array([loss(TABLE), loss(DIRECTION)])
    chex.assert_trees_all_close(found, expected, rtol=1e-4, atol=1e-6)


def test_a_gradient_through_a_step_in_the_table_and_a_setting():
    sgd = optax.sgd(0.5)

    @jax.jit
    def slopes(problem):
        def after(table, l2):
            state = training.TrainState(0, 0, PARAMS | {"table": table}, sgd.init(PARAMS))
            state, _ = training.step(MODEL.replace(l2=l2), problem, state, sgd)
            return jnp.vdot(state.params["table"], DIRECTION)

        batch = MODEL.forward(PARAMS, problem, KEY, 0).batch
        return batch, jax.grad(after, (0, 1))(PARAMS["table"], 0.0)

    batch, found = jax.device_get(slopes(MODEL.problem(MATRIX)))
    penalty = dense_gradient(lambda x: dense.squares(x, batch))
    expected = DIRECTION - 0.5 * curvature(dense_loss(batch, 0)), -0.5 * np.vdot(penalty, DIRECTION)
    chex.assert_trees_all_close(found, expected, rtol=1e-4, atol=1e-6)


def test_adams_step_has_derivatives_even_where_no_batch_reached():
    model = MODEL.replace(layers=0, l2=0.0, batch_size=4, negatives=1, cooldown=0.0)

    def after(rate, table, problem):
        tuned = model.replace(learning_rate=rate)
        state = training.init_state(tuned, problem, params=PARAMS | {"table": table})
        moved = training.step(tuned, problem, state)[0].params["table"] - table
        return (moved**2).sum(), moved

    slopes = jax.jit(jax.vmap(jax.grad(after, (0, 1), has_aux=True), (0, None, None)))
    rates = np.float32([0.1, 0.3])
    (by_rate, by_table), moved = slopes(rates, PARAMS["table"], model.problem(MATRIX))
    touched = np.count_nonzero(moved[0])
    assert 0 < touched < TABLE.size
    assert_close(by_rate, 2 * rates * touched, 1e-4)  # Adam's first step is ± the rate
    assert np.isfinite(by_table).all()


def test_the_negatives_weights_have_gradients():
    users, items = np.int32([[0, 1, 2]]), np.int32([[13, 15]])
    skip = np.array([[[0, 1], [0, 0], [1, 0]]], bool)

    def loss(by_user):
        negatives = training.Negatives(users, items, by_user, jnp.ones((1, 1, 2)), skip)
        return training.mean_loss(losses.bpr, PARAMS["table"], jnp.zeros((1, 3)), negatives)

    terms = oracles.softplus(TABLE[users] @ TABLE[items].mT) * ~skip
    assert_close(
        jax.jit(jax.grad(loss))(np.ones((1, 3, 1), np.float32)), terms.sum(2)[..., None] / 6
    )
