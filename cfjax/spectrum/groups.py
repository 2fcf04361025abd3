"""Where a model's accuracy comes from: which users, and which items."""

from typing import Any

import numpy as np
import pandas as pd

from cfjax._base.errors import InputError
from cfjax.data import read
from cfjax.evaluation.lists import found_in_lists, held_out_users, lists_for
from cfjax.serving import Recommender


def accuracy_by_degree(
    fitted: Recommender, test: Any, k: int = 20, groups: int = 5
) -> pd.DataFrame:
    """Recall@k by `side`, "user" or "item", in groups from `low` to `high` training degree.

    A side's groups hold about equal `count`s: of users, whose recalls are averaged, or of held-out
    pairs, of which the recall is the share found.
    """
    if groups < 1:
        raise InputError(f"groups must be at least 1, not {groups}.")
    train = fitted.data.matrix
    truth = read(test).reindex(fitted.data.users, fitted.data.items)
    users = held_out_users(truth.matrix)
    lists = lists_for(fitted.scorer, fitted.data, users, k, devices=fitted.devices)
    hits = found_in_lists(lists, truth.matrix)
    activity = np.bincount(fitted.data.rows, minlength=truth.shape[0])
    popularity, found, wanted = (
        np.bincount(items, minlength=truth.shape[1])
        for items in (train.indices, lists[hits], truth.matrix.indices)
    )
    recalls = hits.sum(1) / np.diff(truth.matrix.indptr)[users]
    asked = wanted > 0
    sides = {
        "user": _grouped(activity[users], recalls, np.ones(len(users), int), groups),
        "item": _grouped(popularity[asked], found[asked], wanted[asked], groups),
    }
    return pd.concat(sides, names=["side", None]).reset_index("side").reset_index(drop=True)


def _grouped(degrees: np.ndarray, found: Any, counts: np.ndarray, groups: int) -> pd.DataFrame:
    cuts = np.quantile(np.repeat(degrees, counts), np.arange(1, groups) / groups)
    frame = pd.DataFrame({"degree": degrees, "found": found, "count": counts})
    totals = frame.groupby(np.searchsorted(cuts, degrees)).agg(
        low=("degree", "min"),
        high=("degree", "max"),
        count=("count", "sum"),
        found=("found", "sum"),
    )
    return totals.assign(recall=totals.pop("found") / totals["count"])
