"""The training state and the pure step that advances it."""

import functools
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax import Array

from cfjax._backend.mesh import Devices, DeviceSpec, keep_layout, mesh_of
from cfjax.models.base import Params, TrainedModel

Optimizer: TypeAlias = optax.GradientTransformation | None

MOST_STEPS_A_CALL = 1024


class TrainState(struct.PyTreeNode):
    """All that a step reads and changes. Its randomness depends only on `seed` and `step`."""

    step: Array
    seed: Array
    params: Params
    opt_state: Any


def init_state(
    model: TrainedModel,
    problem: Any,
    seed: int = 0,
    optimizer: Optimizer = None,
    params: Params | None = None,
    devices: DeviceSpec = None,
) -> TrainState:
    """The state at step 0 of a resolved model, with fresh parameters unless some are given.

    With `devices`, the table and its optimiser state are spread over them by columns.
    """
    params = model.init_params(seed, problem) if params is None else params
    placed = Devices.of(devices).place((np.uint32(seed), params), params["table"].shape)
    return _fresh_state(model, optimizer, *placed)


@jax.jit(static_argnums=(0, 1))
def _fresh_state(
    model: TrainedModel, optimizer: Optimizer, seed: Array, params: Params
) -> TrainState:
    state = TrainState(jnp.int32(0), seed, params, (optimizer or model.optimizer()).init(params))
    return keep_layout(state, params["table"])


def unpadded(model: TrainedModel, tree: Any, table: Array) -> Any:
    """A pytree without the columns of zeros that make a mesh's shares of `table` equal."""
    if mesh_of(table) is None:
        return tree
    return jax.tree.map(lambda a: a[:, : model.dim] if a.shape == table.shape else a, tree)


@functools.partial(jax.jit, static_argnames=("model", "optimizer"))
def step(
    model: TrainedModel, problem: Any, state: TrainState, optimizer: Optimizer = None
) -> tuple[TrainState, Array]:
    """Draws a batch and makes one update. Returns the new state and the batch's loss."""
    table = state.params["table"]

    def loss_of(params: Params) -> Array:
        key = jax.random.key(state.seed)
        return model.loss(unpadded(model, params, table), problem, key, state.step)

    loss, gradients = jax.value_and_grad(loss_of)(state.params)
    # Optimisers with a line search or a Polyak step need these; the others ignore them.
    extras = {"value": loss, "grad": gradients, "value_fn": loss_of}
    updates, opt_state = optax.with_extra_args_support(optimizer or model.optimizer()).update(
        gradients, state.opt_state, state.params, **extras
    )
    params = optax.apply_updates(state.params, updates)
    state = state.replace(step=state.step + 1, params=params, opt_state=opt_state)
    return keep_layout((state, loss), table)


@functools.partial(jax.jit, static_argnames=("model", "optimizer"), donate_argnames="state")
def run_steps(
    model: TrainedModel, problem: Any, state: TrainState, count: int, optimizer: Optimizer = None
) -> tuple[TrainState, Array]:
    """`count` steps in place, with one compilation for any count up to `MOST_STEPS_A_CALL`.

    The losses are the first `count` entries of the second result. `state` is used up.
    """

    def advance(index: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        state, loss = step(model, problem, carry[0], optimizer)
        return state, carry[1].at[index].set(loss.astype(jnp.float32))

    return jax.lax.fori_loop(0, count, advance, (state, jnp.zeros(MOST_STEPS_A_CALL, jnp.float32)))
