"""From anyone's log to `Interactions`."""

import math
import numbers
from typing import Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax._base.limits import check_memory
from cfjax.data.forms import is_matrix
from cfjax.data.interactions import Interactions
from cfjax.data.likes import weigh
from cfjax.data.reading.columns import ITEM, TIME, USER, VALUE, Column, do_without_times
from cfjax.data.reading.ids import in_use, read_ids
from cfjax.data.reading.sources import Table, open_table
from cfjax.data.reading.values import read_numbers, read_times
from cfjax.data.report import Report, count_dropped, notify
from cfjax.data.times import Times

_BYTES_A_ROW = 65


def read(
    source: Any,
    *,
    user_col: Column = None,
    item_col: Column = None,
    time_col: Column = None,
    value_col: Column = None,
    min_value: float | None = None,
    weighted: bool = False,
    format: str | None = None,
    time_format: str | None = None,
) -> Interactions:
    """Reads a log of who touched what. Repeats of a pair merge; `.report` accounts for every row.

    Args:
      source: a path (a text table, JSON Lines or an adjacency list, gzipped or not, or Parquet);
        a pandas, Polars or Arrow table; a SciPy sparse users x items matrix; or `Interactions`,
        which are returned as they are.
      user_col: a name, in any case or spelling, or a position from 0. By default, the column with
        a usual name; without a header, the first.
      item_col: likewise; without a header, the second.
      time_col: when it happened. Only splits by time need it.
      value_col: a rating, quantity or count, for `min_value` and `weighted`.
      min_value: drops rows whose value is below this, before repeats merge.
      weighted: weights each pair by the sum of its values, or without a value column by its number
        of rows. Otherwise every pair has weight 1.
      format: "table" or "adjacency", for a text file. By default, a .txt whose lines differ in
        length is an adjacency list.
      time_format: a `strptime` format such as "%d/%m/%Y", for times that are ambiguous or unusual.
    """
    if format not in (None, "table", "adjacency"):
        raise InputError(f"format= / --format must be 'table' or 'adjacency', not {format!r}.")
    if min_value is not None and not (
        isinstance(min_value, numbers.Real) and math.isfinite(min_value)
    ):
        raise InputError(f"min_value= / --min_value must be a number, not {min_value!r}.")
    wanted = {USER: user_col, ITEM: item_col, TIME: time_col, VALUE: value_col}
    given = [role.option for role, column in wanted.items() if column is not None]
    if isinstance(source, Interactions):
        if given or min_value is not None:
            raise InputError("This data is already read. Give the options when reading its source.")
        return source
    if given and (is_matrix(source) or format == "adjacency"):
        raise InputError(f"{given[0]} needs a table: matrices and adjacency lists have no columns.")
    if is_matrix(source):
        data = Interactions.from_matrix(source, weighted=weighted, min_value=min_value)
        require_rows(len(data), data.report)
        return data
    if min_value is None and not weighted and value_col is None:
        del wanted[VALUE]
    with open_table(source, wanted, format) as table:
        work = f"Reading {len(table):,} rows"
        check_memory(
            _BYTES_A_ROW * len(table), work, "Read a part of the log, such as its last months."
        )
        keep = np.ones(len(table), bool)
        (rows, user_ids), (columns, item_ids) = (
            read_ids(table, role, keep) for role in (USER, ITEM)
        )
        values = _apply_values(table, keep, value_col, min_value, weighted)
        times = _times(table, keep, time_col is not None or time_format is not None, time_format)
    require_rows(int(keep.sum()), table.report)
    kept = slice(None) if keep.all() else keep
    (rows, users), (columns, items) = in_use(rows[kept], user_ids), in_use(columns[kept], item_ids)
    values = None if values is None else values[kept]
    data = Interactions.from_indices(
        rows,
        columns,
        users,
        items,
        weights=weigh(table.report, values, min_value, weighted),
        values=values,
        times=None if times is None else times.ticks.data[kept],
        ticks_per_second=times and times.ticks_per_second,
        time_scale=times.time_scale if times else 1,
        weighted=weighted,
        min_value=min_value,
        in_order=table.from_lists,
        report=table.report,
    )
    require_rows(len(data), data.report)
    return data


def require_rows(count: int, report: Report) -> None:
    if not count:
        causes = "".join(f"; {rows:,} with {why}" for why, rows in report["dropped"].items())
        raise InputError(
            f"Nothing is left of {report['source']}: {report['rows']:,} rows read{causes}. "
            "Check the columns and any minimum value."
        )


def _apply_values(
    table: Table, keep: np.ndarray, value_col: Column, min_value: float | None, weighted: bool
) -> np.ndarray | None:
    """Switches off the rows that their value rules out, and returns the weights, if any."""
    if VALUE not in table:
        if min_value is not None:
            raise InputError(
                f"min_value= / --min_value needs a column: name it with {VALUE.option}."
            )
        return None
    if min_value is None and not weighted:
        notify(table.report, f"{VALUE.option} has no effect without min_value or weighted.")
        return None
    if value_col is None:
        notify(table.report, f"Using the {table.describe(VALUE)}. Change that with {VALUE.option}.")
    values = read_numbers(table, VALUE, keep)
    count_dropped(table.report, "no value", np.count_nonzero(keep & ~np.isfinite(values)))
    keep &= np.isfinite(values)
    return values


def _times(table: Table, keep: np.ndarray, required: bool, time_format: str | None) -> Times | None:
    """Times that were asked for may drop rows or fail. Times that were only found do neither."""
    import duckdb

    if TIME not in table:
        if required:
            raise InputError(f"time_format= / --time_format needs a column: use {TIME.option}.")
        return None
    try:
        times = read_times(table, keep, time_format)
    except (InputError, duckdb.Error) as error:
        if required:
            raise
        do_without_times(table.report, str(error))
        return None
    blank = keep & np.ma.getmaskarray(times.ticks)
    count = int(blank.sum())
    if count and not required:
        do_without_times(
            table.report,
            f"The {table.describe(TIME)} is blank in {count:,} of the rows. To drop those and use "
            f"the rest, name it with {TIME.option}.",
        )
        return None
    count_dropped(table.report, "no time", count)
    keep &= ~blank
    return times
