"""Scoring lists against held-out items. It is all NumPy, so nothing waits for a compiler."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax import metrics
from cfjax._base.errors import InputError
from cfjax.data.events import owners_of
from cfjax.graph.rows import Rows
from cfjax.scoring.ranking import checked_k, top_k
from cfjax.scoring.scorer import Scorer

if TYPE_CHECKING:
    import scipy.sparse as sp

    from cfjax.data import Interactions

_log = logging.getLogger("cfjax")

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
    several = isinstance(k, Iterable) and not isinstance(k, str)
    cutoffs = sorted({checked_k(each) for each in (k if several else [k])})  # type: ignore[union-attr]
    if not cutoffs:
        raise InputError("Give at least one k.")
    return cutoffs


def held_out_users(test: sp.csr_array) -> np.ndarray:
    users = np.flatnonzero(np.diff(test.indptr))
    if not len(users):
        raise InputError("The test data holds no interaction.")
    return users


def holds(matrix: sp.csr_array, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Whether a matrix with sorted indices has each (user, item). It lacks the item -1."""
    held = (owners_of(matrix.indptr).astype(np.int64) << 32) + matrix.indices
    asked = (users.astype(np.int64) << 32) + items
    return (np.append(held, -1)[held.searchsorted(asked)] == asked) & (items >= 0)


def found_in_lists(items: np.ndarray, test: sp.csr_array) -> np.ndarray:
    """Whether each entry is held out, in one list for each of `held_out_users(test)`."""
    return holds(test, held_out_users(test)[:, None], items)


def lists_for(
    scorer: Scorer, train: Interactions, users: np.ndarray, k: int, **options: Any
) -> np.ndarray:
    """The top k of test users, of whom those past the training ones have no history."""
    return top_k(scorer, train, np.where(users < len(train.users), users, -1), k, **options).items


def of_hits(hits: np.ndarray, relevant: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """Each metric at k, such as `recall@20`, for lists of any length."""
    # Ranks past every list and every ideal list change nothing but precision's divisor.
    depth = min(k, max(hits.shape[1], int(relevant.max(initial=1))))
    hits = np.pad(hits[:, :depth], ((0, 0), (0, max(depth - hits.shape[1], 0))))
    values = metrics.of_lists(hits, relevant)
    values["precision"] *= depth / k
    return {f"{name}@{k}": each for name, each in values.items()}


def coverage(items: np.ndarray, catalogue: int) -> float:
    """The share of a catalogue of that many items that appears in any list."""
    return int(np.count_nonzero(np.bincount(items[items >= 0]))) / catalogue


def evaluate_lists(items: np.ndarray, test: sp.csr_array, k: Cutoffs, catalogue: int) -> Evaluation:
    """Scores one list of item indices, padded with -1, for each of `held_out_users(test)`."""
    users, degrees, hits = held_out_users(test), np.diff(test.indptr), found_in_lists(items, test)
    result = Evaluation()
    result.user_ids, result.per_user = users, {}
    for cutoff in checked_cutoffs(k):
        values = of_hits(hits, degrees[users], cutoff)
        result.per_user |= values
        result.update({name: each.mean().item() for name, each in values.items()})
        result[f"coverage@{cutoff}"] = coverage(items[:, :cutoff], catalogue)
    result.update(users=len(users), skipped_users=len(degrees) - len(users))
    return result


def truth_of(train: Interactions, test: Interactions, repeats: bool) -> tuple[Interactions, int]:
    """The pairs to find, numbered like `train`, and how many of `test`'s repeat its pairs."""
    truth = test.reindex(train.users, train.items).with_repeats()
    rows, items = truth.rows, truth.matrix.indices
    if len(truth) and not ((rows < len(train.users)) & (items < len(train.items))).any():
        raise InputError(
            "No test pair has both a user and an item of the training data. Are the user and "
            "item columns the right ones?"
        )
    again = holds(train.seen, rows, items)
    count = int(again.sum())
    if repeats or not count:
        return truth, count
    advice = "They count only with repeats=True / --repeats."
    if again.all():
        raise InputError(f"Every test pair is also a training pair. {advice}")
    if test.repeats is None:  # a split has already set its repeats aside
        _log.warning("%s test pairs are also training pairs. %s", f"{count:,}", advice)
    return truth.select(~again), count


def evaluate(
    scorer: Scorer,
    train: Interactions,
    test: Interactions,
    k: Cutoffs = 20,
    *,
    mask: Interactions | None = None,
    repeats: bool = False,
    **options: Any,
) -> Evaluation:
    """Ranks every item that is new to a user, and scores the lists against `test`.

    `test` may have users and items that `train` lacks. A user without a history counts.

    Args:
      mask: further pairs to leave out of the lists.
      repeats: the items that a user already has are ranked too, and count.
      **options: `progress`, `devices` and the rest of `ranking.top_k_blocks`.
    """
    cutoffs, (truth, repeated) = checked_cutoffs(k), truth_of(train, test, repeats)
    users = held_out_users(truth.matrix)
    if mask is not None:
        ids = train if mask.bare else truth
        masked = mask.reindex(ids.users, ids.items).seen
        rows = Rows.of(masked[:, : len(train.items)])
        options["hidden"] = rows.take(np.where(users < masked.shape[0], users, -1))
    lists = lists_for(scorer, train, users, cutoffs[-1], exclude_seen=not repeats, **options)
    result = evaluate_lists(lists, truth.matrix, cutoffs, len(train.items))
    result.user_ids = truth.users.ids[users]
    known = np.flatnonzero(np.diff(train.matrix.indptr))
    result.update(cold_users=int(np.isin(users, known, invert=True).sum()), repeat_pairs=repeated)
    return result
