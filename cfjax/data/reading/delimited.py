"""Loading CSV and its relatives into DuckDB."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from cfjax._base.errors import InputError
from cfjax.data.database import literal_path
from cfjax.data.escapes import TOTALS
from cfjax.data.reading.layout import Layout
from cfjax.data.report import Report, count_dropped, notify

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PIECE = 2**16
_SHORT, _LONG = "MISSING COLUMNS", "TOO MANY COLUMNS"
_TOTALS = re.compile(rf'"?{TOTALS}"? *[,;|\t]')


def write_rows(text: str, layout: Layout, copy: Path, report: Report, exact: bool) -> None:
    """Writes the data rows alone. Other lines become empty, so line numbers stay true."""
    top = re.match(rf"(?:.*\n?){{{layout.start + layout.has_header}}}", text)
    assert top is not None
    above = top[0].split("\n")
    # The rows are text[start:end]. Copying a large text costs more than parsing it.
    start = top.end()
    left_out = {"above the table": sum(bool(line.strip()) for line in above[: layout.start])}
    if layout.has_header and not exact and text.find(above[layout.start], start) >= 0:
        repeat = f"(?m)^{re.escape(above[layout.start])}$"
        (text, left_out["repeat of the header"]), start = re.subn(repeat, "", text[start:]), 0
    if layout.separator == " " and ("  " in text or "\n " in text or text.startswith(" ")):
        text, start = re.sub(r'(?m)("[^"\n]*")|^ +| +(?= |$)', r"\1", text[start:]), 0
    end, last = len(text), text.rfind("\n", start, -1) + 1
    if (
        last
        and not exact
        and (totals := _TOTALS.match(text, last))
        and text.find(totals[0], start) == last
    ):
        end, left_out["totals below the table"] = last, 1
    for reason, count in left_out.items():
        report["rows"] += count
        count_dropped(report, reason, count)
    with copy.open("w", encoding="utf-8", newline="") as file:
        file.write("\n" * (len(above) - 1))
        for piece in range(start, end, _PIECE):
            file.write(text[piece : min(piece + _PIECE, end)])


def load_rows(
    db: DuckDBPyConnection, copy: Path, layout: Layout, selection: str, report: Report
) -> None:
    """Fills the table `log` with `selection`, an SQL list over the text columns c0, c1, ..."""
    # Quotes inside quotes are doubled or follow a backslash. Where the separator never occurs in
    # a value, writers often do not quote at all.
    quotings = [('"', '"'), ('"', "\\")] + [("", "")] * (layout.separator not in ",;")
    first_fault = None
    for quote, escape in quotings:
        faults = _scan(db, copy, layout, selection, quote, escape, pad=False)
        short = faults.get(_SHORT)
        if short:
            faults = _scan(db, copy, layout, selection, quote, escape, pad=True)
        long = faults.pop(_LONG, None)
        if not faults:
            break
        first_fault = first_fault or min(line for _, line in faults.values())
    else:
        raise InputError(
            f"Line {first_fault} of {report['source']} has a quote that is never closed or has "
            'text after it, or is over 2 MB long. Inside quotes, write a quote as "".'
        )
    expected = f"than {len(layout.first_row)} fields"
    if short:
        notify(
            report,
            f"Lines with fewer {expected} ({short[0]:,}, from line {short[1]}) were filled with "
            "blanks.",
        )
    if long:
        count, line = long
        if count > max(1, db.table("log").shape[0] // 10):
            raise InputError(
                f"{count:,} lines of {report['source']}, from line {line}, have more {expected}. "
                "Put quotes around values that contain the separator. If each line lists one "
                "user's items, use --format=adjacency (the user comes first) or --format=baskets."
            )
        report["rows"] += count
        count_dropped(report, f"more {expected} (first at line {line})", count)


def _scan(
    db: DuckDBPyConnection,
    copy: Path,
    layout: Layout,
    selection: str,
    quote: str,
    escape: str,
    pad: bool,
) -> dict[str, tuple[int, int]]:
    """Returns each kind of faulty line with its count and its first line."""
    db.execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
    # DuckDB can pad short rows beside quoted line breaks on one thread only.
    db.execute(
        f"""CREATE OR REPLACE TABLE log AS SELECT {selection} FROM read_csv(
            ?, columns=?, sep=?, quote=?, escape=?, null_padding=?, parallel=?, header=false,
            new_line='\\n', compression='none',
            auto_detect=false, store_rejects=true, hive_partitioning=false)""",
        [
            literal_path(copy),
            {f"c{index}": "VARCHAR" for index in range(len(layout.first_row))},
            *(layout.separator, quote, escape, pad, not pad),
        ],
    )
    faults = db.sql(
        "SELECT error_type, count(DISTINCT line), min(line) FROM reject_errors GROUP BY ALL"
    )
    return {kind: (count, line) for kind, count, line in faults.fetchall()}
