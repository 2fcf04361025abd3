"""Ranking metrics of one list, as trec_eval defines them.

All share the signature `metric(hits [K], relevant []) -> []`, and are batched with `jax.vmap`.
`hits` marks the ranks that hold a held-out item, and `relevant` counts all held-out items.

>>> round(float(ndcg(np.array([False, True, False]), 2)), 4)
0.3869

Each formula works along the last axis, so `of_lists` runs the same lines in NumPy, without JAX.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

Metric = Callable[[Any, Any], Any]


def _of_one_list(formula: Metric) -> Metric:
    @functools.wraps(formula)
    def metric(hits: Any, relevant: Any) -> Any:
        import chex
        import jax.numpy as jnp

        hits, relevant = jnp.asarray(hits), jnp.asarray(relevant)
        chex.assert_rank([hits, relevant], [1, 0])
        return formula(hits, relevant)

    return metric


def _ranks(hits: Any) -> np.ndarray:
    return np.arange(1, hits.shape[-1] + 1)


@_of_one_list
def recall(hits: Any, relevant: Any) -> Any:
    """The share of the held-out items that the list holds."""
    return hits.sum(-1) / relevant.clip(1)


@_of_one_list
def precision(hits: Any, relevant: Any) -> Any:
    """The share of the K ranks that hold a hit, however short the list."""
    return hits.sum(-1) / hits.shape[-1]


@_of_one_list
def hit_rate(hits: Any, relevant: Any) -> Any:
    """1 if the list holds any hit."""
    return hits.any(-1) * 1.0


@_of_one_list
def ndcg(hits: Any, relevant: Any) -> Any:
    """Σ hit_r / log₂(r + 1), over the same sum for the best possible list."""
    gains = 1 / np.log2(_ranks(hits) + 1)
    return (hits * gains).sum(-1) / ((relevant.clip(1)[..., None] >= _ranks(hits)) * gains).sum(-1)


@_of_one_list
def average_precision(hits: Any, relevant: Any) -> Any:
    """The precision at each hit, summed and divided by the number of held-out items."""
    return (hits * hits.cumsum(-1) / _ranks(hits)).sum(-1) / relevant.clip(1)


@_of_one_list
def reciprocal_rank(hits: Any, relevant: Any) -> Any:
    """1 / the rank of the first hit, or 0."""
    return (hits / _ranks(hits)).max(-1)


METRICS: dict[str, Metric] = {
    "recall": recall,
    "ndcg": ndcg,
    "precision": precision,
    "hit_rate": hit_rate,
    "map": average_precision,
    "mrr": reciprocal_rank,
}


def of_lists(hits: np.ndarray, relevant: np.ndarray) -> dict[str, np.ndarray]:
    """Every metric, by name, of each row of `hits [lists, K]` and `relevant [lists]`."""
    return {name: inspect.unwrap(metric)(hits, relevant) for name, metric in METRICS.items()}
