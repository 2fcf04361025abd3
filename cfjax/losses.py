"""Ranking losses of one example: a positive's score against the scores of its negatives.

All share the signature `loss(positive [], negatives [M], weights [M] | None) -> []`, and are
batched with `jax.vmap`. A weight says how many negatives that one counts as; 0 masks it.

>>> round(float(bpr(jnp.array(1.0), jnp.array([1.0, 1.0]))), 4)
0.6931
"""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array

Loss = Callable[[Array, Array, Array], Array]


def _checked(positive: Array, negatives: Array, weights: Array | None) -> Array:
    chex.assert_rank([positive, negatives], [0, 1])
    weights = jnp.ones_like(negatives) if weights is None else weights
    chex.assert_equal_shape([negatives, weights])
    return weights


def _log_sum_exp(scores: Array, weights: Array) -> Array:
    """log Σ w exp(s), or 0 if every weight is 0."""
    counted = weights > 0
    peak = jax.lax.stop_gradient(jnp.where(counted, scores, scores.min()).max())
    total = (weights * jnp.exp(jnp.where(counted, scores - peak, 0))).sum()
    return jnp.where(total > 0, peak + jnp.log(jnp.where(total > 0, total, 1)), 0)


def bpr(positive: Array, negatives: Array, weights: Array | None = None) -> Array:
    """Bayesian personalised ranking: mean_j w_j softplus(s_j − s_+)."""
    weights = _checked(positive, negatives, weights)
    return (weights * jax.nn.softplus(negatives - positive)).mean()


def bce(positive: Array, negatives: Array, weights: Array | None = None) -> Array:
    """Binary cross-entropy: softplus(−s_+) + mean_j w_j softplus(s_j)."""
    return jax.nn.softplus(-positive) + bpr(jnp.zeros_like(positive), negatives, weights)


def softmax(positive: Array, negatives: Array, weights: Array | None = None) -> Array:
    """Sampled softmax: −s_+ + log(exp s_+ + Σ_j w_j exp s_j)."""
    weights = _checked(positive, negatives, weights)
    return jnp.where(weights.any(), jax.nn.softplus(_log_sum_exp(negatives, weights) - positive), 0)


def decoupled_softmax(
    positive: Array, negatives: Array, weights: Array | None = None, kappa: float = 1.0
) -> Array:
    """Softmax without the positive in its sum, with BSL's κ: −s_+ + κ log Σ_j w_j exp s_j."""
    return kappa * _log_sum_exp(negatives, _checked(positive, negatives, weights)) - positive


def l2_penalty(vector: Array) -> Array:
    """½ ‖vector‖²."""
    chex.assert_rank(vector, 1)
    return 0.5 * (vector**2).sum()
