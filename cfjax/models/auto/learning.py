"""Fits the network: several small ones, each without some of the users, which are then averaged."""

from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from cfjax.models.auto.examples import Examples
from cfjax.models.auto.network import Network, member_of

MEMBERS, UNITS = 4, 32
CANDIDATES_A_STEP = 4096
RATE, PASSES, DECAY, MOST_STEPS = 0.01, 6, 10.0, 3000

Weights = dict[str, Any]

_adam = optax.scale_by_adam(b2=0.99)


def scores(weights: Weights, x: Array) -> Array:
    """Each member's `Network`, along a new last axis."""
    hidden = jax.nn.relu(x @ weights["inner"] + weights["bias"])
    own = np.eye(MEMBERS, dtype=np.float32).repeat(UNITS, 0)
    return x @ weights["linear"] + hidden @ (weights["outer"][:, None] * own)


def loss(scores: Array, gains: Array, logs: Array) -> Array:
    """One shortlist's: each answer against all the wrong items, as a softmax."""
    wrong = jax.nn.logsumexp(scores + logs, axis=-1, keepdims=True)
    return (gains * jax.nn.softplus(wrong - scores)).sum()


@jax.jit
def _step(
    weights: Weights, state: Any, start: Weights, batch: Any, rate: float, decay: float
) -> tuple[Weights, Any]:
    columns, gains, logs, sees = batch

    def mean_loss(weights: Weights) -> Array:
        each = jax.vmap(jax.vmap(loss, (1, None, None)))(
            scores(weights, columns.astype("f")), gains, logs
        )
        return (each * sees).sum() / len(sees)

    updates, state = _adam.update(jax.grad(mean_loss)(weights), state)
    # The pull to the starting weights matters less the more examples there are.
    moved = jax.tree.map(
        lambda w, u, w0: w - rate * (u + decay * (w - w0)), weights, updates, start
    )
    return moved, state


def fitted_members(
    start: Network, pieces: list[Examples], seed: int, effort: float
) -> list[Network]:
    """Empties `pieces`, whose memory it needs."""
    random, names = np.random.default_rng(seed), len(start.names)
    users, gains, logs = (
        np.concatenate([getattr(each, name) for each in pieces])
        for name in ("users", "gains", "logs")
    )
    count, _, width = gains.shape
    padded, done = -(-names // 32) * 32, count  # few shapes, so that many fits share their code
    columns = np.zeros((count, width, padded), np.float16)
    while pieces:
        piece = pieces.pop().columns
        columns[done - len(piece) : done, :, :names], done = piece, done - len(piece)
    sees = (member_of(users, MEMBERS)[:, None] != np.arange(MEMBERS)).astype(np.float32)
    linear = np.pad(start.linear, (0, padded - names))[:, None].repeat(MEMBERS, 1)
    units = np.zeros(MEMBERS * UNITS, np.float32)
    prior = {
        "linear": linear,
        "inner": np.zeros((padded, len(units)), "f"),
        "bias": units,
        "outer": units,
    }
    weights = prior | {"inner": random.standard_normal(prior["inner"].shape, "f") / names**0.5}
    state, size = _adam.init(weights), CANDIDATES_A_STEP // width
    steps = int(np.clip(PASSES * count / size, 200, MOST_STEPS * effort))
    order = np.concatenate([random.permutation(count) for _ in range(steps * size // count + 1)])
    prior, decay = jax.device_put(prior), min(DECAY * 100 / count, 10)
    for step, rows in enumerate(order[: steps * size].reshape(steps, size)):
        batch = (columns[rows], gains[rows], logs[rows], sees[rows])
        rate = RATE * min((step + 1) / 20, 1 - step / steps)
        weights, state = _step(weights, state, prior, batch, rate, decay)
    weights = jax.device_get(weights)
    return [
        start.replace(
            linear=weights["linear"][:names, member].copy(),
            **{
                name: weights[name][..., own][: names if name == "inner" else None].copy()
                for name in ("inner", "bias", "outer")
            },
        )
        for member, own in enumerate(np.split(np.arange(len(units)), MEMBERS))
    ]
