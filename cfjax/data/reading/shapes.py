"""Logs that do not give each event a row: lists, baskets, blocks and wide matrices."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.escapes import TOTALS
from cfjax.data.reading.columns import ITEM, TIME, USER, VALUE, Sample, matches, spelling
from cfjax.data.reading.doubts import DATE
from cfjax.data.reading.layout import NUMBER, Layout, fields_of, look, usual_width

if TYPE_CHECKING:
    import pandas as pd

FORMATS = {
    "table": "each line is an event",
    "adjacency": "each line is a user, then their items",
    "baskets": "each line is one user's items, and users are numbered from 0",
    "counted": "each line is a count, then one user's items, and users are numbered from 0",
    "blocks": "a line such as `7:` names an item, and its users follow",
    "wide": "a row for each user, and a column for each item",
}
LISTED = ("adjacency", "baskets", "counted")
_HEAD = re.compile(r"(?m)^([^\s,;:]+):[ ,;\t]*$")
_NOTHING = re.compile(r"(?i)\s*(|0+([.,]0*)?|false|no?|-|n/?a|nan|null|none)\s*")


def choices(*formats: str) -> str:
    named = "; ".join(f"--format={name} if {FORMATS[name]}" for name in formats)
    return f"Choose with format=: {named}."


def format_of(text: str, layout: Layout, name: str, source: str) -> str:
    """The one format that fits a text. Where several do, it is an error that names them."""
    if layout.named:
        return "table"
    heads = _HEAD.findall(text, 0, 2**20)
    if _HEAD.match(text[:1000].lstrip()) and (
        len(heads) > 2 or all(look(head) in ("number", "code") for head in heads)
    ):
        return "blocks"
    if is_wide(layout.first_row, lambda at: [row[at] for row in layout.below if at < len(row)]):
        return "wide"
    spaced, is_txt = layout.separator in " \t", name.lower().endswith(".txt")
    lines = text[: 2**20].split("\n")[: None if len(text) < 2**20 else -1]
    rows = [row for line in lines[:5000] if (row := entries_of(line, layout.separator))]
    if not rows:
        return "table"
    firsts = [row[0] for row in rows]
    if len(rows) > 1 and all(row[0] == str(len(row) - 1) for row in rows):
        if 1 < len(set(firsts)) < len(rows):
            return "counted"
        if len(set(firsts)) > 1 or (spaced and len(rows[0]) > 2):
            raise InputError(
                f"The first field on each line of {source} may be a count of the others, or a "
                f"user. {choices('counted', 'adjacency', 'table')}"
            )
    if not (is_txt and spaced):
        rows = rows[
            sum(bool(entries_of(line, layout.separator)) for line in lines[: layout.start]) :
        ]
        if _is_table([row for row in rows if not re.fullmatch(TOTALS, row[0])]):
            return "table"
    elif not _is_ragged(text, layout):
        return "table"
    if is_txt and _start_with_users(rows):
        return "adjacency"
    raise InputError(
        f"The lines of {source} differ in length, and it has no header with known names. "
        f"{choices('baskets', 'adjacency', 'table')}"
    )


def entries_of(line: str, separator: str) -> list[str]:
    if separator == " " and '"' not in line:
        return line.split()
    fields = fields_of(line, separator) if '"' in line else [*map(str.strip, line.split(separator))]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _is_ragged(text: str, layout: Layout) -> bool:
    lines = (line[0] for line in re.finditer(r"(?m)^.*\S.*", text))
    lengths = (
        len(entries_of(line, " ") if layout.separator == " " else line.split("\t"))
        for line in lines
    )
    first = next(lengths, 0)
    return any(length != first for length in lengths)


def _is_table(rows: Sequence[list[str]]) -> bool:
    """Whether few rows are of an odd length, or later columns hold other things than items."""
    width = usual_width(rows)
    if sum(len(row) != width for row in rows) <= len(rows) // 10:
        return True
    items = {row[1] for row in rows if len(row) > 1 and row[1]}
    later = {field for row in rows for field in row[2:] if field}
    if not later:  # Some rows lack an item, unless first fields are items too.
        return not any(row[0] in items and look(row[0]) != "number" for row in rows)
    if len(rows) > 50 and 10 * len(items & later) < len(later) and max(map(len, rows)) <= width + 2:
        return True
    return not set(map(look, items)) & set(map(look, later))


def _start_with_users(rows: Sequence[list[str]]) -> bool:
    """A user has one line and is no item, or at least looks unlike the items."""
    firsts, items = {row[0] for row in rows}, {field for row in rows for field in row[1:]}
    shared = [first for first in firsts & items if look(first) != "number"]
    if shared or len(firsts) >= 0.9 * len(rows):
        return not shared
    return not {re.sub(r"\d+|^[^\W\d]+$", "", first) or look(first) for first in firsts} & {
        re.sub(r"\d+|^[^\W\d]+$", "", item) or look(item) for item in items
    }


def listed_events(text: str, layout: Layout, format: str) -> pd.DataFrame:
    """The events of an adjacency list, of baskets or of counted lines."""
    import pandas as pd

    separator = layout.separator
    if format == "baskets" and separator == " ":  # Then spaces may only be parts of names.
        separator = next((mark for mark in "\t;|," if mark in text), " ")
    users, counts, items = [], [], []
    for number, line in enumerate(text.split("\n")):
        if not (fields := entries_of(line, separator)):
            continue
        first = None if format == "baskets" else fields.pop(0)
        if format == "counted" and first != str(len(fields)):
            raise InputError(
                f"Line {number + 1:,} starts with {str(first)[:40]!r}, which is not the count of "
                f"its {len(fields):,} items."
            )
        users.append(first if format == "adjacency" else str(number))
        # A user without items becomes a row without an item, which is dropped and counted.
        counts.append(len(fields) or 1)
        items += fields or [""]
    columns = {"user": np.repeat(np.array(users, object), counts), "item": np.array(items, object)}
    return pd.DataFrame(columns, dtype=object)


def block_events(text: str, layout: Layout) -> pd.DataFrame:
    """Columns of the item, the user, and what follows: a rating, a date or neither."""
    import pandas as pd

    above, *parts = _HEAD.split(text)
    if above.strip() or not parts:
        raise InputError(f"The first line should end in a colon: {FORMATS['blocks']}.")
    separator = next((mark for mark in "\t;|," if mark in text), layout.separator)
    rows = [
        [head, *fields[:3]]
        for head, block in zip(parts[::2], parts[1::2], strict=True)
        for line in block.split("\n")
        if (fields := entries_of(line, separator))
    ]
    frame = pd.DataFrame(rows or {"item": [], "user": []}, dtype=object)
    names = ["item", "user"]
    for at in range(2, frame.shape[1]):
        cell = frame[at].dropna().iloc[0]
        is_time = DATE.fullmatch(cell) or (NUMBER.fullmatch(cell) and len(cell) > 8)
        names.append("date" if is_time else "rating" if NUMBER.fullmatch(cell) else f"field {at}")
    return frame.set_axis(names, axis=1)


def is_wide(names: Sequence[str], sample: Sample) -> bool:
    """Whether the names after the first can only be ids, with marks or amounts below them."""
    if len(names) < 3 or any(matches(names[1:], role, None) for role in (USER, ITEM, TIME, VALUE)):
        return False
    if spelling(names[0]) not in ("", "unnamed0") and not names_a_side(names[0]):
        return False
    columns = [sample(at) for at in range(1, min(len(names), 50))]
    marks = {cell for column in columns for cell in column if not _NOTHING.fullmatch(cell)}
    if not marks or not (all(map(NUMBER.fullmatch, marks)) or _are_ticks(marks)):
        return False
    has_gaps = all(any(not cell for cell in column) for column in columns)
    numbered = bool(names[0]) and all(
        look(name) in ("number", "code") for name in names[1:] if name
    )
    return _are_ticks(marks) or has_gaps or numbered


def names_a_side(name: str) -> bool:
    """Whether it is a usual name for users or for items."""
    return any(matches([name], role, None) for role in (USER, ITEM))


def _are_ticks(marks: set[str]) -> bool:
    return {mark.casefold() for mark in marks} <= {"1", "1.0", "x", "y", "yes", "true"}


def wide_events(frame: pd.DataFrame) -> pd.DataFrame:
    """An event for each cell but blanks and zeros. A first column of items turns it round."""
    import pandas as pd

    owners, cells = frame.iloc[:, 0].to_numpy(), frame.iloc[:, 1:].to_numpy()
    if cells.dtype.kind in "biuf":
        rows, columns = np.nonzero(np.nan_to_num(cells))
    else:
        codes, distinct = pd.factorize(cells.ravel())
        filled = np.array([not _NOTHING.fullmatch(str(cell)) for cell in distinct] + [False])
        rows, columns = np.nonzero(filled[codes].reshape(cells.shape))
    sides = ("item", "user") if matches([str(frame.columns[0])], ITEM, None) else ("user", "item")
    ids = owners[rows], frame.columns[1:].to_numpy()[columns]
    return pd.DataFrame(dict(zip(sides, ids, strict=True)) | {"value": cells[rows, columns]})
