"""Logs that do not give each event a row: lists, baskets, blocks and wide matrices."""

from __future__ import annotations

import itertools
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
_SAMPLE_CHARACTERS, _SAMPLE_LINES = 2**20, 5000
LISTED = ("adjacency", "baskets", "counted")
_HEAD = re.compile(r"(?m)^([^\s,;:]+):[ ,;\t]*$")
_NOTHING = re.compile(r"(?i)\s*(|0+([.,]0*)?|false|no?|-|n/?a|nan|null|none)\s*")


def choices(*formats: str) -> str:
    named = "; ".join(f"--format={name} if {FORMATS[name]}" for name in formats)
    return f"Choose with format=: {named}."


def has_blocks(text: str) -> bool:
    """Whether it starts with a line such as `7:`, which is no title."""
    top = text[:_SAMPLE_CHARACTERS]
    heads = _HEAD.findall(top)
    return bool(_HEAD.match(top.lstrip())) and (len(heads) > 2 or all(map(_has_digits, heads)))


def format_of(text: str, layout: Layout, name: str, source: str) -> str:
    """The one format that fits a text without a known header. Several are an error."""
    top = text[:_SAMPLE_CHARACTERS]
    if is_wide(layout.first_row, lambda at: [row[at] for row in layout.below if at < len(row)]):
        return "wide"
    lines = top.split("\n")[: None if len(top) == len(text) else -1][:_SAMPLE_LINES]
    rows = _rows(lines, layout.separator)
    if _are_counted(rows, layout, source):
        return "counted"
    is_txt, is_spaced = name.lower().endswith(".txt"), layout.separator in " \t"
    if is_txt and is_spaced:
        if not _is_ragged(text, layout):
            return "table"
    elif _is_table(lines[layout.start :], layout.separator):
        return "table"
    if is_txt and _start_with_users(rows) and (is_spaced or not _look_alike(rows)):
        return "adjacency"
    raise InputError(
        f"The lines of {source} differ in length, and it has no header with known names. "
        f"{choices('baskets', 'adjacency', 'table')}"
    )


def entries_of(line: str, separator: str) -> list[str]:
    """A line's fields, without blank ones at its end."""
    if separator == " " and '"' not in line:
        return line.split()
    fields = fields_of(line, separator) if '"' in line else [*map(str.strip, line.split(separator))]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    return [row for line in lines if (row := entries_of(line, separator))]


def _has_digits(field: str) -> bool:
    return look(field) in ("number", "code")


def _mark_in(text: str, otherwise: str) -> str:
    """The separator of lines whose spaces may only be parts of names."""
    return next((mark for mark in "\t;|," if mark in text), otherwise)


def _are_counted(rows: Sequence[list[str]], layout: Layout, source: str) -> bool:
    if len(rows) < 2 or any(row[0] != str(len(row) - 1) for row in rows):
        return False
    counts = len({row[0] for row in rows})
    if 1 < counts < len(rows):  # An adjacency list names no user twice.
        return True
    if counts > 1 or (layout.separator in " \t" and len(rows[0]) > 2):
        raise InputError(
            f"The first field on each line of {source} may be a count of the others, or a user. "
            f"{choices('counted', 'adjacency', 'table')}"
        )
    return False


def _is_ragged(text: str, layout: Layout) -> bool:
    lines = (line[0] for line in re.finditer(r"(?m)^.*\S.*", text))
    is_tabbed = layout.separator == "\t"
    lengths = (len(line.split("\t") if is_tabbed else entries_of(line, " ")) for line in lines)
    first = next(lengths, 0)
    return any(length != first for length in lengths)


def _is_table(lines: Sequence[str], separator: str) -> bool:
    """Whether few rows are of an odd length, or later columns hold other things than items."""
    rows = [row for row in _rows(lines, separator) if not re.fullmatch(TOTALS, row[0])]
    width = usual_width(rows)
    if sum(len(row) != width for row in rows) <= len(rows) // 10:
        return True
    if separator == " " and (mark := _mark_in("".join(lines), " ")) != " ":
        return _is_table(lines, mark)
    items = {row[1] for row in rows if len(row) > 1 and row[1]}
    later = {field for row in rows for field in row[2:] if field}
    if not later:  # Then some rows only lack their item, if they keep its place or start unlike it.
        has_places = all(separator in line for line in lines if line.strip())
        return (has_places and not _share_names(rows)) or not _look_alike(rows)
    if len(rows) > 50 and 10 * len(items & later) < len(later) and max(map(len, rows)) <= width + 2:
        return True
    return not set(map(look, items)) & set(map(look, later))


def _start_with_users(rows: Sequence[list[str]]) -> bool:
    """A user is no item, and has one line or at least looks unlike the items."""
    are_distinct = len({row[0] for row in rows}) >= 0.9 * len(rows)
    return not _share_names(rows) and (are_distinct or not _look_alike(rows))


def _share_names(rows: Sequence[list[str]]) -> bool:
    """Whether a first field is also a later one. Equal numbers show nothing."""
    shared = {row[0] for row in rows} & {field for row in rows for field in row[1:]}
    return any(field and look(field) != "number" for field in shared)


def _look_alike(rows: Sequence[list[str]]) -> bool:
    """Whether first and later fields are all words, all numbers, or codes with one prefix."""

    def stem(field: str) -> str:
        return re.split(r"\d", field, maxsplit=1)[0] if _has_digits(field) else look(field)

    firsts = {stem(row[0]) for row in rows}
    return any(stem(field) in firsts for row in rows for field in row[1:] if field)


def listed_events(text: str, layout: Layout, format: str) -> pd.DataFrame:
    """The events of an adjacency list, of baskets or of counted lines."""
    import pandas as pd

    separator = layout.separator
    if format == "baskets" and separator == " ":
        separator = _mark_in(text, " ")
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
    separator = _mark_in(text, layout.separator)
    rows = [
        [head, *fields[:3]]
        for head, block in zip(parts[::2], parts[1::2], strict=True)
        for line in block.split("\n")
        if (fields := entries_of(line, separator))
    ]
    columns = dict(enumerate(itertools.zip_longest(*rows))) or {0: (), 1: ()}
    frame = pd.DataFrame(columns, dtype=object)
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
    corner, is_side = spelling(names[0]), names_a_side(names[0])
    if not is_side and _has_digits(corner.removeprefix("unnamed0")):
        return False
    owners, *columns = (sample(at) for at in range(min(len(names), 50)))
    is_heading = corner in ("", "unnamed0", "id", "name") or look(names[0]) not in map(look, owners)
    if not (is_side or is_heading):
        return False
    cells = {cell for column in columns for cell in column}
    marks = {cell for cell in cells if not _NOTHING.fullmatch(cell)}
    if not marks or not (all(map(NUMBER.fullmatch, marks)) or _are_ticks(marks)):
        return False
    # Unless its corner names a side, the first row may be an event. Then no item is blank or 0.
    if not is_side and not any(map(_NOTHING.fullmatch, columns[0])):
        return False
    has_gaps = all(any(not cell for cell in column) for column in columns)
    return _are_ticks(marks) or has_gaps or all(map(_has_digits, filter(None, names[1:])))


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
