"""Lists as pandas frames in the caller's ids."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cfjax import data as logs
from cfjax.data import Interactions, Vocabulary, id_text
from cfjax.evaluation.lists import (
    Cutoffs,
    Evaluation,
    checked_cutoffs,
    evaluate_lists,
    held_out_users,
)
from cfjax.scoring.ranking import Lists

_ROWS_A_FRAME = 1 << 17


def name_finder(names: Any) -> Mapping[str, str] | None:
    """Names by the text of an id, from a mapping, a pandas Series or a table."""
    if isinstance(names, Mapping | pd.Series):
        return {id_text(raw_id): name for raw_id, name in names.items()}
    return None if names is None else logs.read_names(names)


def with_names(frame: pd.DataFrame, names: Mapping[str, str] | None) -> pd.DataFrame:
    if names is not None:
        codes, distinct = pd.factorize(frame["item_id"])
        frame["item_name"] = pd.array([names.get(id_text(raw)) for raw in distinct], "string")[
            codes
        ]
    return frame


def frames(
    blocks: Iterable[Lists], owner: str | None, labels: np.ndarray, items: Vocabulary
) -> Iterator[pd.DataFrame]:
    """One row for each listed item, in frames of bounded size. There is at least one frame."""
    waiting: list[Lists] = []
    first = last = 0
    for block in blocks:
        waiting.append(block)
        last += len(block.items)
        if (last - first) * block.items.shape[1] >= _ROWS_A_FRAME:
            yield _frame(waiting, owner, labels[first:last], items)
            waiting, first = [], last
    if waiting or not last:
        yield _frame(waiting, owner, labels[first:last], items)


def _frame(
    blocks: list[Lists], owner: str | None, labels: np.ndarray, items: Vocabulary
) -> pd.DataFrame:
    listed, scores = Lists.joined(blocks)
    rows, ranks = np.nonzero(listed >= 0)
    columns = {owner: labels[rows]} if owner else {}
    columns.update(
        item_id=items.ids[listed[rows, ranks]], score=scores[rows, ranks], rank=ranks + 1
    )
    return pd.DataFrame(columns, copy=False)


def evaluate(lists: Any, test: Any, k: Cutoffs = 20, *, catalogue: int | None = None) -> Evaluation:
    """Scores ranked lists from any tool: a frame or file with users, items, and ranks or scores.

    A test user without a list scores 0, and is counted in `users_without_list`. An item repeated
    in a list counts once. Coverage is over `catalogue` items; by default, all that either names.
    """
    truth: Interactions = logs.read(test)
    frame = logs.read_lists(lists).sort_values("rank", kind="stable")
    users = held_out_users(truth.matrix)
    items = truth.items.extended(Vocabulary(frame["item_id"].unique()))
    rows = Vocabulary(truth.users.ids[users]).lookup(frame["user_id"])
    entries = pd.DataFrame({"row": rows, "item": items.lookup(frame["item_id"])})[rows >= 0]
    entries["place"] = entries.groupby("row").cumcount()
    entries = entries[entries["place"] < checked_cutoffs(k)[-1]].drop_duplicates(["row", "item"])
    listed = np.full((len(users), entries["place"].to_numpy().max(initial=0) + 1), -1, np.int32)
    listed[entries["row"], entries["place"]] = entries["item"]
    result = evaluate_lists(listed, truth.matrix, k, catalogue or len(items))
    result.user_ids = truth.users.ids[users]
    result["users_without_list"] = int((listed[:, 0] < 0).sum())
    return result
