"""Combines the terms into one score, for a shortlist of each history's likely items."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from cfjax._backend.device import EXACT
from cfjax.models.auto.terms import Sums, Terms, damped_weights
from cfjax.scoring.histories import Histories
from cfjax.scoring.ranking import Shortlist


class Weights(struct.PyTreeNode):
    """s = x · linear + relu(x inner + bias) · outer, for standardised terms x.

    A term with a `knee` above 0 first passes through asinh(term / knee): it is linear near 0 and
    a logarithm beyond. `low` and `high` then keep it within what the weights were fitted on.
    """

    knee: Array
    low: Array
    high: Array
    mean: Array
    spread: Array
    linear: Array
    inner: Array
    bias: Array
    outer: Array

    def standardised(self, values: Array) -> Array:
        soft = self.knee > 0
        values = jnp.where(soft, jnp.arcsinh(values / jnp.where(soft, self.knee, 1)), values)
        return (values - self.mean) / self.spread

    def __call__(self, x: Array) -> Array:
        dot = functools.partial(jnp.matmul, precision=EXACT)
        # Beyond its data, such as on a user's own items, only the linear part carries on.
        hidden = jax.nn.relu(dot(jnp.clip(x, self.low, self.high), self.inner) + self.bias)
        return dot(x, self.linear) + dot(hidden, self.outer)


class Blend(struct.PyTreeNode):
    terms: Terms
    weights: Weights

    @property
    def height(self) -> int:
        return self.terms.height

    def scores(self, users: np.ndarray, histories: Histories) -> Shortlist:
        sums = self.terms.sums(histories, len(users))
        hops, rough = self.terms.rough(sums)
        return Shortlist(rough, functools.partial(self._rescore, sums, hops))

    @jax.jit
    def _rescore(self, sums: Sums, hops: list[Array], items: Array) -> Array:
        return self.weights(self.weights.standardised(self.terms.values(sums, hops, items)))

    def contributions(self, history: Histories, item: int) -> np.ndarray:
        """Each entry's weight, times the score's slope in it."""
        effects = self._effects(self.terms.sums(history, 1), np.full((1, 1), item, np.int32))
        return np.asarray(effects)[history.items] * damped_weights(history.weights)

    @jax.jit
    def _effects(self, sums: Sums, items: Array) -> Array:
        def score(sums: Sums) -> Any:
            return self._rescore(sums, self.terms.second_hops(sums), items).sum()

        return self.terms.effects(jax.grad(score)(sums))
