"""Ranking metrics of one list, as trec_eval defines them.

All share the signature `metric(hits [K], relevant []) -> []`, and are batched with `jax.vmap`.
`hits` marks the ranks that hold a held-out item, and `relevant` counts all held-out items.

>>> round(float(ndcg(jnp.array([False, True, False]), jnp.array(2))), 4)
0.3869
"""

from collections.abc import Callable

import chex
import jax.numpy as jnp
from jax import Array


def _ranks(hits: Array, relevant: Array) -> Array:
    chex.assert_rank([hits, relevant], [1, 0])
    return jnp.arange(1, len(hits) + 1)


def recall(hits: Array, relevant: Array) -> Array:
    """The share of the held-out items that the list holds."""
    _ranks(hits, relevant)
    return hits.sum() / jnp.maximum(relevant, 1)


def precision(hits: Array, relevant: Array) -> Array:
    """The share of the K ranks that hold a hit, however short the list."""
    return hits.sum() / len(_ranks(hits, relevant))


def hit_rate(hits: Array, relevant: Array) -> Array:
    """1 if the list holds any hit."""
    _ranks(hits, relevant)
    return hits.any() * 1.0


def ndcg(hits: Array, relevant: Array) -> Array:
    """Σ hit_r / log₂(r + 1), over the same sum for the best possible list."""
    ranks = _ranks(hits, relevant)
    gains = 1 / jnp.log2(ranks + 1)
    return (gains * hits).sum() / (gains * (ranks <= jnp.maximum(relevant, 1))).sum()


def average_precision(hits: Array, relevant: Array) -> Array:
    """The precision at each hit, summed and divided by the number of held-out items."""
    return (hits * hits.cumsum() / _ranks(hits, relevant)).sum() / jnp.maximum(relevant, 1)


def reciprocal_rank(hits: Array, relevant: Array) -> Array:
    """1 / the rank of the first hit, or 0."""
    return (hits / _ranks(hits, relevant)).max()


METRICS: dict[str, Callable[[Array, Array], Array]] = {
    "recall": recall,
    "ndcg": ndcg,
    "precision": precision,
    "hit_rate": hit_rate,
    "map": average_precision,
    "mrr": reciprocal_rank,
}
