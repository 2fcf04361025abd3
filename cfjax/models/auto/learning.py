"""Fits the network: several small ones, each without some of the users, which are then averaged."""

import numpy as np

from cfjax._backend.native.descent import UNITS, descend
from cfjax._backend.native.threads import run
from cfjax.models.auto.examples import Examples
from cfjax.models.auto.network import Network, member_of

_MEMBERS = 6
_BATCH, _RATE, _PASSES, _DECAY = 64, 0.01, 7, 3000
_FEWEST_STEPS, _MOST_STEPS = 150, 2500
_STEPS_A_CALL = 250  # Ctrl-C waits for a call to end


def fitted_members(
    start: Network, pieces: list[Examples], seed: int, effort: float
) -> list[Network]:
    """Empties `pieces`, whose memory it needs."""
    examples, names = Examples(*map(np.concatenate, zip(*pieces, strict=True))), len(start.names)
    pieces.clear()
    padded = examples.columns.shape[2]
    prior = np.zeros((padded + 1) * UNITS + padded, np.float32)
    prior[-padded:][:names] = start.linear
    left_out, states = member_of(examples.users, _MEMBERS), np.zeros((_MEMBERS, 3, len(prior)), "f")
    count = len(left_out)
    steps = int(np.clip(_PASSES * count / _BATCH, _FEWEST_STEPS, _MOST_STEPS * effort))
    rates = _RATE * np.minimum(np.arange(1, steps + 1) / 20, 1 - np.arange(steps) / steps)
    # The pull to the starting weights matters less the more examples there are.
    decay, batches = min(_DECAY / count, 10.0), []
    for member, random in enumerate(np.random.default_rng(seed).spawn(_MEMBERS)):
        rows = np.flatnonzero((left_out != member) | (left_out == member).all())
        passes = [random.permutation(rows) for _ in range(steps * _BATCH // len(rows) + 1)]
        batches.append(np.concatenate(passes)[: steps * _BATCH].reshape(steps, _BATCH))
        states[member, 0] = prior
        states[member, 0, : names * UNITS] = random.standard_normal(names * UNITS) / names**0.5

    def advance(member: int, _: int, done: int) -> None:
        some = slice(done, done + _STEPS_A_CALL)
        descend(
            states[member], prior, *examples[1:], batches[member][some], rates[some], decay, done
        )

    for done in range(0, steps, _STEPS_A_CALL):
        run(advance, done, work=1 << 40, most=_MEMBERS)
    return [_network(start, weights, padded) for weights in states[:, 0]]


def _network(start: Network, weights: np.ndarray, padded: int) -> Network:
    table, names = weights[:-padded].reshape(-1, UNITS), len(start.names)
    linear = weights[-padded:][:names]
    return start.replace(linear=linear, inner=table[:names], bias=table[names], outer=table[-1])
