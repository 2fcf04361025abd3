"""The training state and the pure step that advances it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax import Array

from cfjax._backend.mesh import Devices, DeviceSpec, keep_layout, mesh_of
from cfjax._base.settings import is_traced
from cfjax.training.programs import jit_recent
from cfjax.training.trainable import Optimizer, Params, Trainable, learned

MOST_STEPS_A_CALL = 1024


class TrainState(struct.PyTreeNode):
    """All that a step reads and changes. Its randomness depends only on `seed` and `step`."""

    step: Array
    seed: Array
    params: Params
    opt_state: Any


def init_state(
    model: Trainable,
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


@jit_recent(static=2)
def _fresh_state(model: Trainable, optimizer: Optimizer, seed: Array, params: Params) -> TrainState:
    opt_state = (optimizer or model.optimizer()).init(learned(params))
    return keep_layout(TrainState(jnp.int32(0), seed, params, opt_state), params["table"])


def unpadded(model: Trainable, tree: Any, table: Array) -> Any:
    """A pytree without the columns of zeros that make a mesh's shares of `table` equal."""
    if mesh_of(table) is None:
        return tree
    return jax.tree.map(lambda a: a[:, : model.dim] if a.shape == table.shape else a, tree)


def optimizer_step(
    optimizer: optax.GradientTransformation,
    loss_of: Callable[[Params], Array],
    params: Params,
    opt_state: Any,
) -> tuple[Params, Any, Array]:
    """The new parameters, the optimiser's new state, and the loss before the update."""
    loss, gradients = jax.value_and_grad(loss_of)(params)
    # Optimisers with a line search or a Polyak step need these; the others ignore them.
    extras = {"value": loss, "grad": gradients, "value_fn": loss_of}
    update = optax.with_extra_args_support(optimizer).update
    updates, opt_state = update(gradients, opt_state, params, **extras)
    return optax.apply_updates(params, updates), opt_state, loss


def step(
    model: Trainable, problem: Any, state: TrainState, optimizer: Optimizer = None
) -> tuple[TrainState, Array]:
    """Draws a batch and makes one update. Returns the new state and the batch's loss.

    It is pure and compiled, and differentiable in the state, the graph and the model's settings.
    """
    # Settings that are being traced cannot be a program's constants.
    return (_step if is_traced(model) else _compiled_step)(model, problem, state, optimizer)


def _step(
    model: Trainable, problem: Any, state: TrainState, optimizer: Optimizer
) -> tuple[TrainState, Array]:
    table, key = state.params["table"], jax.random.key(state.seed)

    def loss_of(params: Params) -> Array:
        return model.loss(unpadded(model, state.params | params, table), problem, key, state.step)

    params, opt_state, loss = optimizer_step(
        optimizer or model.optimizer(), loss_of, learned(state.params), state.opt_state
    )
    if "statistics" in state.params:
        before = unpadded(model, state.params, table)
        params["statistics"] = model.statistics(before, problem, key, state.step)
    state = state.replace(step=state.step + 1, params=params, opt_state=opt_state)
    return keep_layout((state, loss), table)


_compiled_step = jax.jit(_step, static_argnums=(0, 3))


def run_steps(
    model: Trainable, problem: Any, state: TrainState, count: int, optimizer: Optimizer = None
) -> tuple[TrainState, Array]:
    """`count` steps in place, with one compilation for any count up to `MOST_STEPS_A_CALL`.

    The losses are the first `count` entries of the second result. `state` is used up.
    """
    return steps_in_place(model, optimizer, None, problem, state, count)


@jit_recent(static=3, donate_argnums=1)
def steps_in_place(
    model: Trainable, optimizer: Optimizer, _code: Any, problem: Any, state: TrainState, count: int
) -> tuple[TrainState, Array]:
    """A new `_code` compiles afresh, as when a loss reads a global that has changed."""

    def advance(index: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        state, loss = _step(model, problem, carry[0], optimizer)
        return state, carry[1].at[index].set(loss.astype(jnp.float32))

    return jax.lax.fori_loop(0, count, advance, (state, jnp.zeros(MOST_STEPS_A_CALL, jnp.float32)))
