"""The wanted columns of a source, held by pandas or by DuckDB."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cfjax.data.database import database
from cfjax.data.reading.cells import factorized, hashable, objects
from cfjax.data.reading.columns import Role, Sample, Wanted, choose_columns
from cfjax.data.reading.doubts import check_choice
from cfjax.data.report import Report
from cfjax.data.vocabulary import id_text

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection

_INTEGER = re.compile(r"u?(tiny|small)int|u?integer|bigint")


@dataclasses.dataclass
class Table:
    """A column for each role, in the source's row order.

    A pandas frame's columns stay in `frame`, and DuckDB starts only if one needs parsing. Other
    sources fill the DuckDB table `log`. SQL sees role names and positions only: paths and the
    source's own names are bound as values.

    Attributes:
      columns: the source's name for each role's column, or its position if there is no header.
      unused: the positions of the other columns, with their names.
      from_text: whether every cell was text in the source.
      exact: whether cfjax wrote the text, so that its ids need no tidying.
      in_order: whether the source lists each user's items, so that their order may matter.
      habits: the report of an earlier source, which settles what this one leaves in doubt.
    """

    report: Report
    cleanup: contextlib.ExitStack
    habits: Report
    columns: dict[Role, str | int] = dataclasses.field(default_factory=dict)
    unused: dict[int, str | int] = dataclasses.field(default_factory=dict)
    sample: Sample = lambda _: []
    frame: dict[Role, pd.Series] | None = None
    from_text: bool = False
    exact: bool = False
    separator: str | None = None
    in_order: bool = False

    def choose(
        self, names: Sequence[str], has_header: bool, wanted: Wanted, sample: Sample
    ) -> dict[Role, int]:
        """Finds the position of each role's column."""
        chosen = choose_columns(names, has_header, wanted, self.report)
        if not self.habits:
            check_choice(names, has_header, wanted, chosen, sample, self.report)
        titles = dict(enumerate(names if has_header else range(len(names))))
        self.columns = {role: titles[at] for role, at in chosen.items()}  # type: ignore[misc]
        self.unused = {at: title for at, title in titles.items() if at not in chosen.values()}  # type: ignore[misc]
        self.sample = sample
        return chosen

    @cached_property
    def db(self) -> DuckDBPyConnection:
        return self.cleanup.enter_context(database(f"Cannot read {self.report['source']}"))

    def __len__(self) -> int:
        if self.frame is not None:
            return len(next(iter(self.frame.values())))
        return self.db.table("log").shape[0]

    def __contains__(self, role: Role) -> bool:
        return role in self.columns

    def every(self, role: Role) -> list[Role]:
        """The roles of all the columns that a role with `many` took."""
        return [each for each in self.columns if each.name.startswith(f"{role.name}_")]

    def describe(self, role: Role) -> str:
        return f"{role.name.split('_')[0]} column {self.columns[role]!r}"

    def plain(self, role: Role) -> np.ma.MaskedArray | None:
        """A column of numbers or datetimes, masked where blank; None for any other."""
        if self.frame is not None:
            column = self.frame[role]
            if column.dtype.kind not in "biufM":
                return None
            dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
            if isinstance(column.dtype, np.dtype):
                values = column.to_numpy()
            elif column.dtype.kind == "M":
                values = column.to_numpy("M8[us]", na_value=np.datetime64("NaT"))
            else:
                values = column.to_numpy(dtype, na_value=0)
            return np.ma.array(values, mask=np.asarray(column.array.isna()))
        kind, name = self._type_of(role), f'"{role.name}"'
        if kind.startswith(("timestamp", "date")):
            return self.fetch(f"epoch_us({name}::TIMESTAMP)").view("M8[us]")
        is_plain = _INTEGER.fullmatch(kind) or kind in ("float", "double", "boolean", "ubigint")
        return self.fetch(name) if is_plain else None

    def distinct(self, role: Role) -> tuple[np.ndarray, np.ndarray]:
        """Each row's index into the column's values, or -1 where it is null; and those values.

        They are numbers or Python objects, with tuples for lists. Some may occur in no row.
        """
        if (numbers := self.plain(role)) is not None:
            return _distinct_numbers(numbers)
        if self.frame is not None:
            return factorized(self.frame[role])
        kind, name = self._type_of(role), f'"{role.name}"'
        nested = kind in ("list", "array", "struct", "map", "union")
        self.db.execute(
            f"""CREATE OR REPLACE TABLE coded AS
            SELECT raw, (row_number() OVER (ORDER BY raw) - 1)::INTEGER AS code
            FROM (SELECT DISTINCT {name} AS raw FROM log) WHERE raw IS NOT NULL"""
        )
        if nested:
            cells = self.db.execute("SELECT raw FROM coded ORDER BY code").fetchall()
            values = objects(hashable(cell) for (cell,) in cells)
        else:
            values = self.fetch("raw::VARCHAR", "coded ORDER BY code").data
        if kind in ("decimal", "hugeint"):
            whole = [re.fullmatch(r"(-?\d+)(\.0*)?", text) for text in values]
            values = (
                np.array([int(each[1]) for each in whole if each], object) if all(whole) else values
            )
        matched = self.db.execute(
            f"SELECT log.rowid AS place, code FROM log JOIN coded ON log.{name} = raw"
        ).fetchnumpy()
        codes = np.full(len(self), -1, np.int32)
        codes[matched["place"]] = matched["code"]
        return codes, values

    def text_of(self, role: Role) -> str:
        """SQL for a relation of each row's number, `place`, and its cell as text, `x`."""
        if self.frame is None:
            return f'(SELECT rowid AS place, "{role.name}"::VARCHAR AS x FROM log)'
        import pandas as pd

        codes, values = self.distinct(role)
        texts = np.array([*map(id_text, values.tolist()), None], object)
        self.db.register("frame", pd.DataFrame({"x": pd.Series(texts[codes], dtype=object)}))
        self.db.execute("CREATE OR REPLACE TABLE texts AS SELECT x::VARCHAR AS x FROM frame")
        return "(SELECT rowid AS place, x FROM texts)"

    def fetch(self, expression: str, relation: str = "log") -> np.ma.MaskedArray:
        """An SQL expression for every row, masked where it is NULL."""
        result = self.db.execute(f"SELECT {expression} AS result FROM {relation}")
        return np.ma.asarray(result.fetchnumpy()["result"])

    def _type_of(self, role: Role) -> str:
        return self.db.sql(f'SELECT "{role.name}" FROM log').types[0].id


def _distinct_numbers(numbers: np.ma.MaskedArray) -> tuple[np.ndarray, np.ndarray]:
    blank, values = np.ma.getmaskarray(numbers), numbers.data
    present = values[~blank] if blank.any() else values
    if values.dtype.kind == "i" and len(present):
        least, most = int(present.min()), int(present.max())
        if most - least < len(values):  # Then a subtraction does the work of a hash table.
            codes = np.subtract(values, least, dtype=np.int64).astype(np.int32)
            codes[blank] = -1
            return codes, np.arange(most - least + 1) + least
    import pandas as pd

    codes = np.full(len(values), -1, np.int32)
    codes[~blank], distinct = pd.factorize(present)
    return codes, distinct
