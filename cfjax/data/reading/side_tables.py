"""Tables that go with a log: item names, and ranked lists from other tools."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax.data.reading.columns import ID, ITEM, NAME, RANK, SCORE, USER, Column
from cfjax.data.reading.ids import read_ids
from cfjax.data.reading.log import require_rows
from cfjax.data.reading.sources import open_table
from cfjax.data.reading.values import read_numbers
from cfjax.data.report import count_dropped

if TYPE_CHECKING:
    import pandas as pd


def read_names(source: Any, id_col: Column = None, name_col: Column = None) -> dict[str, str]:
    """Item id, as text, -> name, from any table that `read` takes.

    An id with several names, as in a log of orders, gets its most frequent one.
    """
    with open_table(source, {ID: id_col, NAME: name_col}, "table") as table:
        keep = np.ones(len(table), bool)
        (owners, ids), (labels, names) = (read_ids(table, role, keep) for role in (ID, NAME))
    require_rows(int(keep.sum()), table.report)
    pairs = owners[keep].astype(np.int64) << 32 | labels[keep]
    pairs, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    # Later entries overwrite earlier ones: put the most frequent last, and of equals the first.
    pairs = pairs[np.lexsort((-firsts, counts, pairs >> 32))]
    chosen = zip(ids[pairs >> 32], names[pairs & 0xFFFFFFFF], strict=True)
    return {str(raw_id): str(name).strip() for raw_id, name in chosen}


def read_lists(source: Any, *, user_col: Column = None, item_col: Column = None) -> pd.DataFrame:
    """Ranked lists, as a frame of user_id, item_id and rank, sorted by user and then rank.

    A list's order is that of a rank column, else of a score column from high to low, else of the
    rows. Ranks are renumbered 1, 2, ...; an item that a list repeats keeps its best place.
    """
    import pandas as pd

    with open_table(source, {USER: user_col, ITEM: item_col, RANK: None, SCORE: None}) as table:
        keep = np.ones(len(table), bool)
        (users, user_ids), (items, item_ids) = (
            read_ids(table, role, keep) for role in (USER, ITEM)
        )
        places = np.zeros(len(keep))
        if role := next((role for role in (RANK, SCORE) if role in table), None):
            places = read_numbers(table, role, keep) * (1 if role is RANK else -1)
            count_dropped(table.report, f"no {role.name}", int((keep & np.isnan(places)).sum()))
            keep &= ~np.isnan(places)
    require_rows(int(keep.sum()), table.report)
    order = np.lexsort((places, users))
    order = order[keep[order]]
    lists = pd.DataFrame({"user": users[order], "item": items[order]}).drop_duplicates()
    count_dropped(table.report, "item already in the list", len(order) - len(lists))
    return pd.DataFrame(
        {
            "user_id": user_ids[lists["user"]],
            "item_id": item_ids[lists["item"]],
            "rank": lists.groupby("user").cumcount().to_numpy() + 1,
        }
    )
