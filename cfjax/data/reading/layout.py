"""How a text table is laid out: its separator, where it starts, and whether it has a header.

DuckDB's sniffer is not used, because it misses `::`, takes a row of text ids for a header, and
skips leading rows without saying so.
"""

import collections
import csv
import dataclasses
import re
from collections.abc import Sequence

from cfjax.data.reading.columns import Wanted, known_names

# On a tie the earlier wins: commas and spaces also occur inside values.
_SEPARATORS = ("::", "\t", ";", "|", ",", " ")
_SAMPLE_CHARACTERS, _SAMPLE_LINES, _TITLE_LINES = 2**20, 500, 30
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclasses.dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # The number of lines above the table.
    first_row: list[str]  # One field a column.
    has_header: bool
    named: bool = False  # Whether the header has known names, which leaves no doubt about it.
    below: Sequence[list[str]] = ()  # The next rows.

    @property
    def splitter(self) -> str | None:
        """The separator as `str.split` wants it."""
        return None if self.separator == " " else self.separator

    def sample(self, column: int) -> list[str]:
        rows = self.below if self.has_header else [self.first_row, *self.below]
        return [row[column] if column < len(row) else "" for row in rows]


def find_layout(text: str, wanted: Wanted) -> Layout:
    lines = text[:_SAMPLE_CHARACTERS].split("\n")[:_SAMPLE_LINES]
    samples = {
        separator: [fields_of(line, separator) for line in lines]
        for separator in _SEPARATORS
        if any(separator in line for line in lines) or separator == " "
    }
    separator = max(samples, key=lambda candidate: _fit(samples[candidate], candidate, wanted))
    rows = samples[separator]
    start = _named_row(rows, wanted)
    if start is not None:
        return Layout(
            separator, start, rows[start], has_header=True, named=True, below=rows[start + 1 :]
        )
    width = usual_width(rows)
    start = next((at for at, row in enumerate(rows) if not _is_title(row, width)), 0)
    first, *below = rows[start:]
    if _is_header(first, below, wanted):
        return Layout(separator, start, first, has_header=True, below=below)
    return Layout(separator, start, (first + [""] * width)[:width], has_header=False, below=below)


def fields_of(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()].replace("\r", " ")
    if separator == "::":  # The csv module takes one character only.
        line, separator = line.replace("::", "\x1f"), "\x1f"
    reader = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in next(reader, [])]


def usual_width(rows: Sequence[list[str]]) -> int:
    widths = collections.Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fit(rows: Sequence[list[str]], separator: str, wanted: Wanted) -> tuple[bool, bool, int]:
    """Orders separators: by a header of known names, then by rows of one width."""
    width, filled = usual_width(rows), [row for row in rows if any(row)]
    splits_most = 2 * sum(len(row) > 1 for row in filled) > len(filled)
    named = _named_row(rows, wanted)
    # A title such as "Customer product report" also has known names between its spaces.
    has_names = named is not None and (separator != " " or len(rows[named]) == width)
    return has_names, splits_most and separator != " ", sum(len(row) == width > 1 for row in filled)


def _named_row(rows: Sequence[list[str]], wanted: Wanted) -> int | None:
    """The row near the top with the most known column names, if any has two."""
    scores = [known_names(row, wanted) * (len(row) > 1) for row in rows[:_TITLE_LINES]]
    return scores.index(max(scores)) if max(scores) > 1 else None


def _is_title(row: list[str], width: int) -> bool:
    """A lone cell, a comment, or a label with its value such as `Exported:, 2024-05-01`."""
    filled = [field for field in row if field]
    if len(filled) < min(2, width):
        return True
    return row[0].startswith("# ") or row[0].endswith(":")


def _is_header(first: list[str], below: Sequence[list[str]], wanted: Wanted) -> bool:
    # A copy of the whole row may be a repeated header, so it is evidence of nothing.
    others = [row for row in below if row != first and any(row)]
    columns = [
        (field, {row[at] for row in others if at < len(row) and row[at]})
        for at, field in enumerate(first)
        if field
    ]
    if any(field in column or NUMBER.fullmatch(field) for field, column in columns):
        return False
    return bool(known_names(first, wanted)) or any(
        column and look(field) not in map(look, column) for field, column in columns
    )


def look(field: str) -> str:
    """A rough class, in which the cells of one column tend to agree."""
    if NUMBER.fullmatch(field):
        return "number"
    if any(character.isdigit() for character in field):
        return "code"
    return "Word" if field[:1].isupper() else "word"
