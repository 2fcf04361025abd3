"""Scoring the lists of any tool."""

from typing import Any

import numpy as np
import pandas as pd

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax.data import Vocabulary
from cfjax.evaluation.lists import (
    Cutoffs,
    Evaluation,
    checked_cutoffs,
    evaluate_lists,
    held_out_users,
)


def evaluate(
    lists: Any,
    test: Any,
    k: Cutoffs = 20,
    *,
    catalogue: int | None = None,
    repeats: bool = False,
    **columns: Any,
) -> Evaluation:
    """Scores ranked lists from any tool: a frame or file with users, items, and ranks or scores.

    A test user without a list scores 0, and is counted in `users_without_list`. An item repeated
    in a list counts once.

    Args:
      catalogue: the number of items that coverage is over; by default, all that either names.
      repeats: count the repeats of training pairs that `split` set aside in `test`.
      **columns: the lists' `score_col`, `user_col` and `item_col`, where their names do not tell.
    """
    cutoffs, truth = checked_cutoffs(k), logs.read(test)
    truth = truth.with_repeats() if repeats else truth
    frame = logs.read_lists(lists, **columns)
    users = held_out_users(truth.matrix)
    items = truth.items.extended(Vocabulary(frame["item_id"].unique()))
    rows = Vocabulary(truth.users.ids[users]).lookup(frame["user_id"])
    if (rows < 0).all():
        raise InputError(
            "No user of the lists has a test pair. Are the user columns the right ones?"
        )
    entries = pd.DataFrame({"row": rows, "item": items.lookup(frame["item_id"])})[rows >= 0]
    entries["place"] = entries.groupby("row").cumcount()
    entries = entries[entries["place"] < cutoffs[-1]].drop_duplicates(["row", "item"])
    listed = np.full((len(users), entries["place"].max() + 1), -1, np.int32)
    listed[entries["row"], entries["place"]] = entries["item"]
    result = evaluate_lists(listed, truth.matrix, cutoffs, catalogue or len(items))
    result.user_ids = truth.users.ids[users]
    result["users_without_list"] = int((listed[:, 0] < 0).sum())
    return result
