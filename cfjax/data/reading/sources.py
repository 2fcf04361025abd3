"""Any file or data frame, as a DuckDB table of the columns that are wanted."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.reading.adjacency import parse_adjacency
from cfjax.data.reading.columns import Role, Wanted, choose_columns
from cfjax.data.reading.delimited import literal_path, load_rows, write_rows
from cfjax.data.reading.layout import Layout, find_layout
from cfjax.data.reading.text import read_text
from cfjax.data.report import Report, new_report, notify
from cfjax.data.vocabulary import id_text

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_LINE = re.compile(r".*\S.*")


@dataclasses.dataclass
class Table:
    """The DuckDB table `log`, in the source's row order, with a column named for each role.

    SQL sees role names and positions only. Paths and the source's own names are bound as values.
    """

    db: DuckDBPyConnection
    report: Report
    from_text: bool = False
    separator: str | None = None
    from_lists: bool = False

    def __len__(self) -> int:
        return self.db.table("log").shape[0]

    def __contains__(self, role: Role) -> bool:
        return role.name in self.report["columns"]

    def describe(self, role: Role) -> str:
        return f"{role.name} column {self.report['columns'][role.name]!r}"

    def type_of(self, role: Role) -> str:
        """DuckDB's name for the column's type, in lower case."""
        return self.db.sql(f'SELECT "{role.name}" FROM log').types[0].id

    def fetch(self, expression: str, relation: str = "log") -> np.ma.MaskedArray:
        """An SQL expression for every row, masked where it is NULL."""
        result = self.db.execute(f"SELECT {expression} AS result FROM {relation}")
        return np.ma.asarray(result.fetchnumpy()["result"])


@contextlib.contextmanager
def open_table(source: Any, wanted: Wanted, format: str | None = None) -> Iterator[Table]:
    import duckdb

    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else f"a {type(source).__name__}"
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with (
            tempfile.TemporaryDirectory(prefix="cfjax-") as scratch,
            duckdb.connect(config={**offline, "temp_directory": scratch}) as db,
        ):
            db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            table = Table(db, new_report(name))
            if is_path:
                _load_file(table, Path(name).expanduser(), Path(scratch, "rows"), wanted, format)
            else:
                _load_frame(table, source, wanted)
            if not len(table):
                raise InputError(f"There are no data rows in {name}.")
            table.report["rows"] += len(table)
            yield table
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except duckdb.Error as error:
        cause = str(error).splitlines()[0].replace(str(Path(scratch, "rows")), name)
        raise InputError(f"Cannot read {name}: {cause}") from error


def _load_file(table: Table, path: Path, copy: Path, wanted: Wanted, format: str | None) -> None:
    if _is_parquet(path):
        scan = "read_parquet(?, hive_partitioning=false)"
        _load_scan(table, scan, [literal_path(path)], wanted)
        return
    text = read_text(path, table.report)
    table.from_text = True
    if _JSON_START.match(text) or _has_suffix(path, ".json", ".jsonl", ".ndjson"):
        copy.write_text(text, encoding="utf-8")
        _load_json(table, copy, wanted)
        return
    layout = find_layout(text, wanted)
    may_be_lists = _has_suffix(path, ".txt") and all(given is None for given in wanted.values())
    if format == "adjacency" or (format is None and may_be_lists and _is_ragged(text, layout)):
        _load_adjacency(table, text, layout, wanted)
        return
    table.separator = layout.separator
    chosen = choose_columns(layout.first_row, layout.has_header, wanted, table.report)
    write_rows(text, layout, copy, table.report)
    del text
    load_rows(table.db, copy, layout, _selection(chosen), table.report)


def _has_suffix(path: Path, *suffixes: str) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(suffixes)


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15" or _has_suffix(path, ".parquet")


def _selection(chosen: dict[Role, int]) -> str:
    return ", ".join(f'c{index} AS "{role.name}"' for role, index in chosen.items())


def _load_scan(table: Table, scan: str, parameters: list[Any], wanted: Wanted) -> None:
    names = [row[0] for row in table.db.execute(f"DESCRIBE FROM {scan}", parameters).fetchall()]
    chosen = choose_columns(names, True, wanted, table.report)
    aliases = ", ".join(f"c{index}" for index in range(len(names)))
    query = f"CREATE TABLE log AS SELECT {_selection(chosen)} FROM {scan} AS source({aliases})"
    table.db.execute(query, parameters)


def _load_json(table: Table, copy: Path, wanted: Wanted) -> None:
    path = literal_path(copy)
    found = table.db.execute("DESCRIBE FROM read_json(?, hive_partitioning=false)", [path])
    # Single values are read as text, so that no guess at a type can change an id.
    types = {
        name: kind if kind.endswith(("]", ")")) else "VARCHAR"
        for name, kind, *_ in found.fetchall()
    }
    _load_scan(table, "read_json(?, columns=?, hive_partitioning=false)", [path, types], wanted)


def _is_ragged(text: str, layout: Layout) -> bool:
    """Whether lines of fields between spaces or tabs, under no header, differ in length."""
    if layout.named or layout.separator not in " \t":
        return False
    lengths = (len(line[0].split(layout.splitter)) for line in _LINE.finditer(text))
    first = next(lengths, 0)
    return any(length != first for length in lengths)


def _load_adjacency(table: Table, text: str, layout: Layout, wanted: Wanted) -> None:
    import pandas as pd

    users, counts, items = parse_adjacency(text.split("\n"), layout.splitter)
    owners = np.array(users, object)
    # A user without items becomes a row without an item, which is dropped and counted.
    idle = owners[counts == 0]
    first, second = (role for role in wanted if role.position is not None)
    columns = {
        first.name: np.concatenate([np.repeat(owners, counts), idle]),
        second.name: np.array(items + [""] * len(idle), object),
    }
    table.db.register("frame", pd.DataFrame(columns, dtype=object))
    table.db.execute("CREATE TABLE log AS FROM frame")
    table.from_lists = True
    table.report["columns"] = {first.name: "first field", second.name: "other fields"}
    notify(
        table.report,
        "Read as an adjacency list: each line is a user, then their items. For columns, use "
        "format='table' / --format=table.",
    )


def _load_frame(table: Table, frame: Any, wanted: Wanted) -> None:
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        has_header = list(frame.columns) != list(range(frame.shape[1]))
        names = [str(name) for name in frame.columns]
        chosen = choose_columns(names, has_header, wanted, table.report)
        columns = {role.name: _one_type(frame.iloc[:, index]) for role, index in chosen.items()}
        table.db.register("frame", pd.DataFrame(columns, copy=False))
        table.db.execute("CREATE TABLE log AS FROM frame")
    elif hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "collect_schema"):
        table.db.register("frame", frame)
        _load_scan(table, "frame", [], wanted)
    else:
        raise InputError(
            f"Cannot read {table.report['source']}. Pass a path, or a pandas, Polars or Arrow "
            "table; `read` also takes a SciPy sparse matrix."
        )


def _one_type(column: pd.Series) -> pd.Series:
    """DuckDB guesses the type of Python objects from a sample; here every value has a say."""
    from pandas.api.types import infer_dtype

    column = column.reset_index(drop=True)
    if column.dtype == "category":
        column = column.astype(object if column.hasnans else column.cat.categories.dtype)
    if column.dtype.name.startswith("period"):
        return column.dt.to_timestamp()
    if column.dtype != object or (kind := infer_dtype(column)) in ("string", "bytes"):
        return column
    if kind == "integer" and column.dropna().abs().max() < 2**63:
        return column.astype("Int64")
    if column.map(lambda value: isinstance(value, list | tuple | set | dict | np.ndarray)).any():
        return column
    return column.map(id_text, na_action="ignore")
