"""Any file or data frame, as a `Table` of the columns that are wanted."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfjax._base.errors import InputError
from cfjax.data.database import literal_path, scratch_file
from cfjax.data.escapes import TOTALS, is_exact
from cfjax.data.reading import shapes
from cfjax.data.reading.archives import unpacked
from cfjax.data.reading.columns import Role, Wanted
from cfjax.data.reading.delimited import load_rows, write_rows
from cfjax.data.reading.layout import Layout, find_layout
from cfjax.data.reading.table import Table
from cfjax.data.reading.text import decoded
from cfjax.data.report import Report, new_report, notify
from cfjax.data.vocabulary import id_text

if TYPE_CHECKING:
    import pandas as pd

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_PARQUET = b"PAR1\x15"
_SAMPLE_ROWS = 500


class NoRowsError(InputError):
    """The source is sound, but holds no data."""


@contextlib.contextmanager
def open_table(
    source: Any, wanted: Wanted, format: str | None = None, habits: Report | None = None
) -> Iterator[Table]:
    """`habits` is the report of an earlier source of the same kind."""
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else f"a {type(source).__name__}"
    try:
        with contextlib.ExitStack() as cleanup:
            table = Table(new_report(name), cleanup, habits or {})
            if is_path:
                _load_path(table, Path(name).expanduser(), wanted, format)
            else:
                _load_object(table, source, wanted, format)
            if not len(table):
                raise NoRowsError(f"There are no data rows in {name}.")
            table.report["rows"] += len(table)
            yield table
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def _load_path(table: Table, path: Path, wanted: Wanted, format: str | None) -> None:
    files = _parts(path) if path.is_dir() else [path]
    if all(map(_is_parquet, files)):
        # Folders such as day=5 are columns, but only those below the given one.
        hive = path.is_dir() and "=" not in str(path.absolute())
        return _load_parquet(table, files, hive, wanted, format)
    contents, names = zip(*map(unpacked, files), strict=True)
    content, name = b"\n".join(contents), names[0]
    del contents
    copy = table.cleanup.enter_context(scratch_file())
    if content.startswith(_PARQUET):
        copy.write_bytes(content)
        return _load_parquet(table, [copy], False, wanted, format)
    text = decoded(content, table.report)
    del content
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    table.from_text = True
    if _JSON_START.match(text) or name.lower().endswith((".json", ".jsonl", ".ndjson")):
        copy.write_text(text, encoding="utf-8")
        return _load_json(table, copy, wanted)
    layout = find_layout(text, wanted)
    if format is None and not layout.named:
        if shapes.has_blocks(text):
            format = "blocks"
        elif _is_open(wanted, format):
            format = table.habits.get("format") or shapes.format_of(text, layout, name, str(path))
    if format is not None and format != "table":
        return _load_reshaped(table, _reshaped(text, layout, format), wanted, format)
    table.separator, table.exact = layout.separator, is_exact(text)
    chosen = table.choose(layout.first_row, layout.has_header, wanted, layout.sample)
    write_rows(text, layout, copy, table.report, table.exact)
    del text
    return load_rows(table.db, copy, layout, _selection(chosen), table.report)


def _is_open(wanted: Wanted, format: str | None) -> bool:
    """Whether no option says that the source is a table."""
    return format is None and all(given is None for given in wanted.values())


def _parts(folder: Path) -> list[Path]:
    """The files of a table that was written in parts."""
    if (folder / "_delta_log").exists():
        raise InputError(f"{folder} is a Delta table, which keeps deleted rows. Export it first.")
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
        and file.is_file()
    ]
    parts = [file for file in files if _is_parquet(file)]
    if parts := parts or [file for file in files if file.name.startswith("part-")]:
        return parts
    raise InputError(f"Cannot read {folder}: it is a folder, and holds no Parquet or part-* files.")


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return file.read(5) == _PARQUET or path.suffix.lower() == ".parquet"


def _selection(chosen: dict[Role, int]) -> str:
    return ", ".join(f'c{index} AS "{role.name}"' for role, index in chosen.items())


def _load_parquet(
    table: Table, files: list[Path], hive: bool, wanted: Wanted, format: str | None
) -> None:
    scan = (
        f"read_parquet(?, union_by_name=true, hive_partitioning={hive}, hive_types_autocast=false)"
    )
    _load_scan(table, scan, [[literal_path(file) for file in files]], wanted, format)


def _load_scan(
    table: Table, scan: str, parameters: list[Any], wanted: Wanted, format: str | None
) -> None:
    db = table.db
    names = [row[0] for row in db.execute(f"DESCRIBE FROM {scan}", parameters).fetchall()]
    source = f"{scan} AS source({', '.join(f'c{index}' for index in range(len(names)))})"

    def sample(at: int) -> list[str]:
        query = f"SELECT coalesce(c{at}::VARCHAR, '') FROM {source} LIMIT {_SAMPLE_ROWS}"
        return [cell for (cell,) in db.execute(query, parameters).fetchall()]

    if format not in (None, "table") or (
        _is_open(wanted, format) and shapes.is_wide(names, sample)
    ):
        return _load_frame(
            table, db.execute(f"FROM {scan}", parameters).df(), wanted, format or "wide"
        )
    chosen = table.choose(names, True, wanted, sample)
    db.execute(f"CREATE TABLE log AS SELECT {_selection(chosen)} FROM {source}", parameters)
    return None


def _load_json(table: Table, copy: Path, wanted: Wanted) -> None:
    """Every line has a say in the keys. Values are text, so no guess at a type changes an id."""
    db, path = table.db, literal_path(copy)
    keys = db.execute(
        """SELECT key FROM (SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place FROM
        (SELECT DISTINCT json_keys(json) AS keys
        FROM read_json_objects(?, hive_partitioning=false)))
        WHERE key <> '' GROUP BY key ORDER BY min(place), key""",
        [path],
    )
    names = [key for (key,) in keys.fetchall()]
    scan = "read_json(?, columns=?, records=true, hive_partitioning=false)"

    def sample(at: int) -> list[str]:
        cells = db.execute(f"FROM {scan} LIMIT {_SAMPLE_ROWS}", [path, {names[at]: "VARCHAR"}])
        return [cell or "" for (cell,) in cells.fetchall()]

    chosen = table.choose(names, True, wanted, sample)
    used = sorted(set(chosen.values()))
    source = f"{scan} AS source({', '.join(f'c{at}' for at in used)})"
    query = f"CREATE TABLE log AS SELECT {_selection(chosen)} FROM {source}"
    db.execute(query, [path, {names[at]: "VARCHAR" for at in used}])


def _reshaped(text: str, layout: Layout, format: str) -> pd.DataFrame:
    import pandas as pd

    if format in shapes.LISTED:
        return shapes.listed_events(text, layout, format)
    if format == "blocks":
        return shapes.block_events(text, layout)
    lines = text.split("\n")[layout.start :]
    names, *rows = (shapes.entries_of(line, layout.separator) for line in lines if line.strip())
    if rows and re.fullmatch(TOTALS, "".join(rows[-1][:1])):
        rows.pop()
    if any(len(row) > len(names) for row in rows) or len(names) < 2:
        raise InputError(f"The first line must name every column: {shapes.FORMATS['wide']}.")
    filled = [row + [""] * (len(names) - len(row)) for row in rows if row != names]
    return shapes.wide_events(pd.DataFrame(filled, columns=names, dtype=object))


def _load_reshaped(table: Table, events: pd.DataFrame, wanted: Wanted, format: str) -> None:
    table.in_order, table.report["format"] = format in shapes.LISTED, format
    _load_frame(table, events, wanted, "table")
    notify(
        table.report,
        f"Read with --format={format}: {shapes.FORMATS[format]}. For a column of users and one of "
        "items, use format='table' / --format=table.",
    )


class _Stream:
    """Shows DuckDB only Arrow's C interface, for which it needs no other package."""

    def __init__(self, frame: Any) -> None:
        self.__arrow_c_stream__ = frame.__arrow_c_stream__


def _load_object(table: Table, source: Any, wanted: Wanted, format: str | None) -> None:
    if isinstance(source, list) and not source:
        raise NoRowsError("There are no data rows in an empty list.")
    if isinstance(source, Mapping | list):
        import pandas as pd

        try:
            source = pd.DataFrame(source)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"Cannot read {table.report['source']} as a table: {error}."
            ) from error
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        frame = source.to_frame(source.name or "value") if source.ndim == 1 else source
        return _load_frame(table, frame, wanted, format)
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):
        source = source.collect()
    if hasattr(source, "read_all"):  # A reader gives its batches only once.
        source = source.read_all()
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"Cannot read {table.report['source']}. Pass a path, or a pandas, Polars or Arrow "
            "table; `read` also takes a SciPy sparse matrix or a BCOO."
        )
    table.db.register("frame", _Stream(source))
    return _load_scan(table, "frame", [], wanted, format)


def _load_frame(table: Table, frame: pd.DataFrame, wanted: Wanted, format: str | None) -> None:
    labels = frame.columns.tolist()
    has_header = labels != list(range(len(labels)))
    levels = [name for name in frame.index.names if name is not None and name not in labels]
    if format == "wide" and not levels and labels and _holds_amounts(frame, str(labels[0])):
        frame, levels = frame.rename_axis("user"), ["user"]
    if levels and (
        has_header or format == "wide" or any(map(shapes.names_a_side, map(str, levels)))
    ):
        frame, has_header = frame.reset_index(levels), True
    names = [str(name) for name in frame.columns.tolist()]

    def sample(at: int) -> list[str]:
        cells = frame.iloc[:_SAMPLE_ROWS, at]
        return [
            "" if blank else id_text(cell) for cell, blank in zip(cells, cells.isna(), strict=True)
        ]

    if format == "wide" or (
        _is_open(wanted, format) and has_header and shapes.is_wide(names, sample)
    ):
        return _load_reshaped(table, shapes.wide_events(frame), wanted, "wide")
    if format not in (None, "table"):
        raise InputError(
            f"--format={format} is for text files, and this is {table.report['source']}."
        )
    chosen = table.choose(names, has_header, wanted, sample)
    columns = [column for _, column in frame.items()]
    table.frame = {role: _simplified(columns[at]) for role, at in chosen.items()}
    return None


def _holds_amounts(frame: pd.DataFrame, first_name: str) -> bool:
    """Whether a wide frame's first column is an item's, so that its users are its index."""
    return frame.dtypes.iloc[0].kind in "biuf" and not shapes.names_a_side(first_name)


def _simplified(column: pd.Series) -> pd.Series:
    """Numbers and times that pandas holds in some other way become plain ones."""
    if column.dtype.kind != "O":
        return column
    if (name := column.dtype.name).startswith("period"):
        return column.dt.to_timestamp()
    if name == "category" and column.cat.categories.dtype.kind == "M":
        return column.astype(column.cat.categories.dtype)
    return column.infer_objects() if name == "object" and not column.hasnans else column
