"""Fits a blend's weights, by a softmax over each held-out user's shortlist."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse as sp
from jax import Array

from cfjax._backend.randomness import uniform_at
from cfjax.models.auto.blend import Weights
from cfjax.models.auto.terms import Terms
from cfjax.scoring import ranking
from cfjax.scoring.histories import Histories

_HIDDEN, _BATCH, _RATE = 16, 64, 0.02
# Penalties beside the summed loss, so that a few users move the weights little and many a lot.
_PENALTY = {"linear": 5.0, "inner": 10.0, "bias": 0.0, "outer": 10.0}


class Examples(NamedTuple):
    """Each user's shortlist: its items (-1 is padding), their terms, and which are held out."""

    items: np.ndarray
    values: Any
    gains: np.ndarray

    @classmethod
    def of(
        cls, terms: Terms, train: sp.csr_array, truth: sp.csr_array, users: np.ndarray
    ) -> "Examples":
        width, allowed = (
            ranking.block_width(terms.height, len(users)),
            np.ones(train.shape[1], bool),
        )
        shortlists, values = [], []
        for start in range(0, len(users), width):
            histories = Histories.of(train, users[start : start + width])
            sums = terms.sums(histories, width)
            hops, rough = terms.rough(sums)
            items = ranking.shortlisted(rough, histories, allowed, 1)
            padded = np.pad(np.maximum(items, 0), ((0, width - len(items)), (0, 0)))
            shortlists.append(items)
            values.append(np.asarray(_values(terms, sums, hops, padded))[: len(items)])
        items = np.concatenate(shortlists)
        held_out = truth[np.repeat(users, items.shape[1]), np.maximum(items, 0).ravel()]
        hits = (held_out.reshape(items.shape) > 0) & (items >= 0)
        # Recall counts each user once, and a likelihood each item. This lies between the two.
        gains = hits / np.sqrt(np.diff(truth.indptr)[users])[:, None]
        return cls(items, np.concatenate(values), gains.astype(np.float32))


_values = jax.jit(Terms.values)


def starting_weights(terms: Terms, examples: Examples, seed: int) -> Weights:
    """The terms' scales, measured on some shortlists, and no preference among the terms yet."""
    sample = examples.values[:1000][examples.items[:1000] >= 0].astype(np.float64)
    count = sample.shape[1]
    knee = np.where(np.arange(count) < terms.filters, 0.5 * abs(sample).mean(0), 0)
    sample = np.where(knee > 0, np.arcsinh(sample / np.where(knee > 0, knee, 1)), sample)
    mean, spread = sample.mean(0), np.where(sample.std(0) > 1e-6, sample.std(0), 1)
    low, high = ((bound - mean) / spread for bound in (sample.min(0), sample.max(0)))
    inner = np.random.default_rng(seed).standard_normal((count, _HIDDEN)) / count**0.5
    learned = (np.zeros(count), inner, np.zeros(_HIDDEN), np.zeros(_HIDDEN))
    arrays: list[Any] = [
        np.asarray(a, np.float32) for a in (knee, low, high, mean, spread, *learned)
    ]
    return Weights(*arrays)


def fitted_weights(start: Weights, examples: Examples, rows: np.ndarray, seed: int) -> Weights:
    """Trained on some rows of the examples, whose values are already standardised."""
    rows = rows[examples.gains[rows].any(1)]
    if not len(rows):
        return start
    steps = int(np.clip(16 * len(rows) // _BATCH, 300, 3000))
    # Padded to the examples' length, so that any choice of rows reuses one compilation.
    padded = np.resize(rows, len(examples.items))
    return jax.device_get(_descend(start, examples, padded, len(rows), steps, seed))


@jax.jit
def _descend(
    start: Weights, examples: Examples, rows: Array, count: int, steps: int, seed: int
) -> Weights:
    optimizer = optax.adam(lambda step: _RATE * (1 - step / steps))

    def loss(learned: dict[str, Array], batch: Examples) -> Array:
        scores = start.replace(**learned)(batch.values)
        likelihood = jax.nn.log_softmax(jnp.where(batch.items >= 0, scores, -1e9))
        penalty = sum(_PENALTY[name] * (array**2).sum() for name, array in learned.items())
        return -(batch.gains * likelihood).sum() / _BATCH + penalty / (2 * count)

    def update(step: Array, carry: tuple) -> tuple:
        learned, state = carry
        draws = uniform_at(jax.random.key(seed), step, jnp.arange(_BATCH))
        batch = jax.tree.map(lambda array: array[rows[(draws * count).astype(int)]], examples)
        updates, state = optimizer.update(jax.grad(loss)(learned, batch), state)
        return optax.apply_updates(learned, updates), state

    learned = {name: getattr(start, name) for name in _PENALTY}
    learned, _ = jax.lax.fori_loop(0, steps, update, (learned, optimizer.init(learned)))
    return start.replace(**learned)
