"""Tables that go with a log: item names and attributes, pairs, and other tools' ranked lists."""

from __future__ import annotations

import dataclasses
import re
import unicodedata
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.attributes import FLOAT, Attribute, Attributes
from cfjax.data.escapes import unescaped
from cfjax.data.reading.cells import as_lists, flattened, objects, split_at
from cfjax.data.reading.columns import (
    ATTRIBUTE,
    ID,
    ITEM,
    NAME,
    RANK,
    SCORE,
    USER,
    Column,
    Role,
    matches,
    spelling,
)
from cfjax.data.reading.ids import in_use, read_ids
from cfjax.data.reading.layout import NUMBER
from cfjax.data.reading.rows import read_rows, require_rows
from cfjax.data.reading.sources import open_table
from cfjax.data.reading.table import Table
from cfjax.data.reading.values import read_numbers
from cfjax.data.report import count_dropped, notify
from cfjax.data.vocabulary import id_text

if TYPE_CHECKING:
    import pandas as pd

_FEW_NUMBERS = 12
_CODE_NAME = re.compile(
    r".*(id|code|no|key|sku|zip)|.*(category|brand|department|class|group|type).*"
)
_LIST_NAME = re.compile(r".*(genres?|tags|categories|keywords|labels|authors|actors|attributes)")


def read_names(source: Any, id_col: Column = None, name_col: Column = None) -> dict[str, str]:
    """Item id, as text, -> name, from any table that `read` takes.

    An id with several names, as in a log of orders, gets its most frequent one.
    """
    with open_table(source, {ID: id_col, NAME: name_col}, "table") as table:
        (owners, ids, _), (labels, names, _) = (read_ids(table, role) for role in (ID, NAME))
    keep = (owners >= 0) & (labels >= 0)
    count_dropped(table.report, "no id or no name", np.count_nonzero(~keep))
    require_rows(int(keep.sum()), table.report)
    pairs = owners[keep].astype(np.int64) << 32 | labels[keep]
    pairs, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    # Later entries overwrite earlier ones: put the most frequent last, and of equals the first.
    pairs = pairs[np.lexsort((-firsts, counts, pairs >> 32))]
    chosen = zip(ids[pairs >> 32], names[pairs & 0xFFFFFFFF], strict=True)
    return {str(raw_id): str(name).strip() for raw_id, name in chosen}


def read_attributes(source: Any, id_col: Column = None) -> Attributes:
    """Items' attributes, from any table that `read` takes. Every column but the id is one.

    A cell may hold a category, a list (`a|b`, `['a', 'b']` or a real one), a title or a number.
    An item with several rows has the values of them all.
    """
    if isinstance(source, Attributes):
        return source
    owner = dataclasses.replace(ID, usual=(*ID.usual, *ITEM.usual))
    with open_table(source, {owner: id_col, ATTRIBUTE: None}, "table") as table:
        owners, ids, _ = read_ids(table, ID)
        keep = owners >= 0
        count_dropped(table.report, "no id", np.count_nonzero(~keep))
        require_rows(int(keep.sum()), table.report)
        owners[keep], items = in_use(owners[keep], ids)
        columns: dict[str, Attribute] = {}
        for role in table.every(ATTRIBUTE):
            name = re.sub(r":(token|float)(_seq)?$", "", str(table.columns[role]))
            if spelling(name) not in ("", "unnamed0"):  # That is a frame's row numbers.
                name += f"_{len(columns)}" * (name in columns)
                columns[name] = _attribute(table, role, owners, len(items))
    if not any(len(column.values) for column in columns.values()):
        raise InputError(
            f"{table.report['source']} has no attributes beside the {table.describe(ID)}."
        )
    return Attributes(items, columns)


def _attribute(table: Table, role: Role, owners: np.ndarray, size: int) -> Attribute:
    name, (codes, values) = str(table.columns[role]), table.distinct(role)
    is_title = bool(matches([name], NAME, None)) and spelling(name) != "label"
    lists = as_lists(values) or (None if is_title else _joined_lists(name, values))
    if lists is not None:
        rows, codes, values = flattened(codes, lists)
        owners = owners[rows]
    texts = [
        unicodedata.normalize("NFC", id_text(value).strip())
        for value in (values if values.dtype.kind == "f" else values.tolist())
    ]
    if table.from_text:
        texts = [
            unescaped(text).removesuffix(".0" * bool(NUMBER.fullmatch(text))) for text in texts
        ]
    distinct, places = np.unique(objects(["", *texts]), return_inverse=True)
    codes = places[codes + 1]
    keep = (owners >= 0) & (codes > 0)
    found = Attribute.of(owners[keep], codes[keep], distinct, size, "values")
    texts = found.values.ids.tolist()
    if lists is not None:
        return found
    if len(texts) > _FEW_NUMBERS and all(map(FLOAT.fullmatch, texts)):
        return found if _CODE_NAME.fullmatch(spelling(name)) else found._replace(kind="numbers")
    # A category recurs, and a title is its item's own.
    is_own = len(texts) > max(0.8 * len(found.indices), _FEW_NUMBERS)
    is_prose = is_title or (is_own and 2 * sum(" " in text for text in texts) > len(texts))
    return found._replace(kind="words") if is_prose else found


def _joined_lists(name: str, values: np.ndarray) -> list[tuple[str, ...]] | None:
    """Bars always join a list. Commas and semicolons do if the parts recur more than the wholes."""
    if values.dtype != object:
        return None
    if name.endswith("_seq"):
        return split_at(values, " ")
    for separator in "|;,":
        if any(separator in str(value) for value in values) and not all(
            NUMBER.fullmatch(str(value)) for value in values
        ):
            lists = split_at(values, separator)
            parts = {part for entries in lists for part in entries}
            if separator == "|" or _LIST_NAME.fullmatch(spelling(name)) or len(parts) < len(values):
                return lists
    return None


def read_pairs(
    source: Any, *, user_col: Column = None, item_col: Column = None
) -> tuple[np.ndarray, np.ndarray]:
    """The user id and the item id of every row, in order and with any repeats."""
    with open_table(source, {USER: user_col, ITEM: item_col}) as table:
        table.report["quiet"] = True
        found = read_rows(table)
    if not found.keep.all():
        row = found.keep.argmin() + 1
        raise InputError(
            f"Data row {row:,} of {table.report['source']} lacks its user or its item."
        )
    users, items, _ = found.kept()
    return found.users.ids[users], found.items.ids[items]


def read_lists(
    source: Any, *, user_col: Column = None, item_col: Column = None, score_col: Column = None
) -> pd.DataFrame:
    """Ranked lists, as a frame of user_id, item_id and rank, sorted by user and then rank.

    A list's order is that of `score_col` from high to low; else of a rank column, of a score
    column, or of the rows. Ranks are renumbered 1, 2, ...; an item that a list repeats keeps its
    best place.
    """
    import pandas as pd

    wanted: dict[Role, Column] = {USER: user_col, ITEM: item_col}
    wanted |= {RANK: None, SCORE: None} if score_col is None else {SCORE: score_col}
    with open_table(source, wanted) as table:
        found = read_rows(table)
        keep, places = found.keep, np.zeros(len(table))
        if role := next((role for role in (RANK, SCORE) if role in table), None):
            places = read_numbers(table, role, keep) * (1 if role is RANK else -1)
            count_dropped(table.report, f"no {role.name}", int((keep & np.isnan(places)).sum()))
            keep &= ~np.isnan(places)
        if score_col is None and role is not RANK:
            _notice_other_numbers(table, role)
    users, items, rows = found.kept()
    require_rows(len(users), table.report)
    order = np.lexsort((places[rows], users))
    lists = pd.DataFrame({"user": users[order], "item": items[order]}).drop_duplicates()
    count_dropped(table.report, "item already in the list", len(order) - len(lists))
    return pd.DataFrame(
        {
            "user_id": found.users.ids[lists["user"]],
            "item_id": found.items.ids[lists["item"]],
            "rank": lists.groupby("user").cumcount().to_numpy() + 1,
        }
    )


def _notice_other_numbers(table: Table, role: Role | None) -> None:
    others = [
        repr(name)
        for at, name in list(table.unused.items())[:50]
        if (cells := [*filter(None, table.sample(at))])
        and all(FLOAT.fullmatch(cell) or NUMBER.fullmatch(cell) for cell in cells)
    ]
    if others or (role and spelling(str(table.columns[role])) != "score"):
        by = f"the {table.describe(role)}, from high to low" if role else "the order of rows"
        passed = f", and not by {' or '.join(others)}" * bool(others)
        notify(
            table.report, f"The lists are ranked by {by}{passed}. Change that with {SCORE.option}."
        )
