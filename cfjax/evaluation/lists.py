"""Scoring lists against held-out items."""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax._backend.mesh import ONE_DEVICE, Devices
from cfjax._base.errors import InputError
from cfjax.metrics import METRICS
from cfjax.scoring.popularity import Popularity
from cfjax.scoring.ranking import checked_k, top_k
from cfjax.scoring.scorer import Scorer

Cutoffs = int | Iterable[int]


class Evaluation(dict[str, Any]):
    """Mean metrics by name, such as `recall@20`, and counts of users.

    Attributes:
      user_ids: the users who were evaluated: all who have a held-out item.
      per_user: each metric's value for each of them.
    """

    user_ids: np.ndarray
    per_user: dict[str, np.ndarray]

    def to_frame(self) -> Any:
        """The per-user values as a pandas frame."""
        import pandas as pd

        return pd.DataFrame({"user_id": self.user_ids, **self.per_user})


def checked_cutoffs(k: Cutoffs) -> list[int]:
    cutoffs = sorted({checked_k(each) for each in (k if isinstance(k, Iterable) else [k])})
    if not cutoffs:
        raise InputError("Give at least one k.")
    return cutoffs


@functools.partial(jax.jit, static_argnames="k")
def _per_user(hits: Array, relevant: Array, k: int) -> dict[str, Array]:
    return {name: jax.vmap(metric)(hits[:, :k], relevant) for name, metric in METRICS.items()}


def held_out_users(test: sp.csr_array) -> np.ndarray:
    users = np.flatnonzero(np.diff(test.indptr))
    if not len(users):
        raise InputError("The test data holds no interaction.")
    return users


def found_in_lists(items: np.ndarray, test: sp.csr_array) -> np.ndarray:
    """Whether each entry is held out, in one list for each of `held_out_users(test)`."""
    truth = (np.repeat(np.arange(test.shape[0]), np.diff(test.indptr)) << 32) + test.indices
    asked = (held_out_users(test)[:, None] << 32) + items
    return (truth[np.minimum(truth.searchsorted(asked), len(truth) - 1)] == asked) & (items >= 0)


def lists_for(
    scorer: Scorer, train: sp.csr_array, users: np.ndarray, k: int, **options: Any
) -> np.ndarray:
    """The top k of test users. One without a training history gets the most popular items."""
    known = np.where(users < train.shape[0], users, -1)
    return top_k(OrPopular(scorer, Popularity.of(train)), train, known, k, **options).items


def evaluate_lists(items: np.ndarray, test: sp.csr_array, k: Cutoffs, catalogue: int) -> Evaluation:
    """Scores one list of item indices, padded with -1, for each of `held_out_users(test)`.

    Coverage is the share of a catalogue of that many items that appears in any list.
    """
    users, cutoffs, degrees = held_out_users(test), checked_cutoffs(k), np.diff(test.indptr)
    hits = found_in_lists(items, test)
    # Ranks past every list and every ideal list change nothing but precision's divisor.
    depth = min(cutoffs[-1], max(hits.shape[1], degrees.max()))
    hits = np.pad(hits, ((0, 0), (0, max(depth - hits.shape[1], 0))))
    result = Evaluation()
    result.user_ids, result.per_user = users, {}
    for cutoff in cutoffs:
        values = _per_user(hits, degrees[users], min(cutoff, depth))
        for name in METRICS:
            each = np.array(values[name], np.float64)
            each *= min(cutoff, depth) / cutoff if name == "precision" else 1
            result.per_user[f"{name}@{cutoff}"], result[f"{name}@{cutoff}"] = (
                each,
                each.mean().item(),
            )
        listed = np.bincount(items[:, :cutoff].ravel() + 1)[1:]
        result[f"coverage@{cutoff}"] = int(np.count_nonzero(listed)) / catalogue
    result.update(users=len(users), skipped_users=len(degrees) - len(users))
    return result


def evaluate(
    scorer: Scorer,
    train: sp.csr_array,
    test: sp.csr_array,
    k: Cutoffs = 20,
    *,
    mask: sp.csr_array | None = None,
    progress: bool = False,
    devices: Devices = ONE_DEVICE,
) -> Evaluation:
    """Ranks every item that a user did not train on, and scores the lists against `test`.

    `test` may have extra users and items after the training ones. A user without a training
    history gets the most popular items, and counts. `mask` holds further items to leave out.
    """
    if test.shape[0] < train.shape[0] or test.shape[1] < train.shape[1]:
        raise InputError(f"The test matrix is {test.shape}, but the training one is {train.shape}.")
    users = held_out_users(test)
    options = {"hidden": mask, "progress": progress, "devices": devices}
    lists = lists_for(scorer, train, users, checked_cutoffs(k)[-1], **options)
    result = evaluate_lists(lists, test, k, train.shape[1])
    result["cold_users"] = int(
        np.isin(users, np.flatnonzero(np.diff(train.indptr)), invert=True).sum()
    )
    return result
