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
from cfjax.data.reading.columns import (
    ITEM,
    KIND,
    LIKE,
    ORDER,
    TIME,
    UNASKED_VALUE,
    USER,
    VALUE,
    VERDICT,
    Column,
    do_without_times,
)
from cfjax.data.reading.ids import in_use
from cfjax.data.reading.rows import Rows, read_rows, require_rows
from cfjax.data.reading.shapes import FORMATS, LISTED
from cfjax.data.reading.sources import NoRowsError, open_table
from cfjax.data.reading.table import Table
from cfjax.data.reading.values import read_times
from cfjax.data.reading.verdicts import read_verdicts
from cfjax.data.report import Report, count_dropped
from cfjax.data.times import Times
from cfjax.data.vocabulary import Vocabulary

_BYTES_A_ROW = 65


def read(
    source: Any,
    *,
    user_col: Column = None,
    item_col: Column = None,
    time_col: Column = None,
    value_col: Column = None,
    kind_col: Column = None,
    like_col: Column = None,
    min_value: float | None = None,
    weighted: bool = False,
    format: str | None = None,
    time_format: str | None = None,
) -> Interactions:
    """Reads a log of who touched what. `.report` accounts for every row.

    A dislike or a return makes no edge, but its item counts as seen: that is a negative value,
    the 0 of a column of only 0 and 1, or a kind such as "refund".

    Args:
      source: a path (a text table, JSON Lines, Parquet, a workbook, an archive of one of them, or
        a folder of parts); a pandas, Polars or Arrow table; a sparse users x items matrix of SciPy
        or JAX; or `Interactions`, which are returned as they are.
      user_col: a name, in any case or spelling, or a position from 0. By default, the column with
        a usual name; without a header, the first.
      item_col: likewise; without a header, the second.
      time_col: when it happened.
      value_col: a rating, quantity or count.
      kind_col: what happened, such as a view, a cart or a purchase.
      like_col: 1 for a like and 0 for none, in place of the signs that other columns give.
      min_value: an event whose value is below this is seen, but no like.
      weighted: weights each pair by the sum of its values, or without a value column by its number
        of rows. Otherwise every pair has weight 1.
      format: "table", "adjacency", "baskets", "counted", "blocks" or "wide". It is needed only
        where a file could be read in two ways, and then the error names them.
      time_format: a `strptime` format such as "%d/%m/%Y", for times that are ambiguous or unusual.
    """
    columns = {"user_col": user_col, "item_col": item_col, "time_col": time_col}
    columns |= {"value_col": value_col, "kind_col": kind_col, "like_col": like_col}
    data = _read(source, {}, min_value, weighted, format, time_format, **columns)
    if data is not source:
        require_rows(len(data), data.report)
    return data


def read_more(source: Any, like: Interactions, **options: Any) -> Interactions:
    """Reads further events of the log `like`, for `like.extended`. There may be none.

    The log's columns, format, spellings, `min_value` and weighting apply where they fit and
    `options`, which are those of `read`, do not say otherwise.
    """
    if isinstance(source, Interactions):
        return read(source, **options)
    own: dict[str, Any] = {"min_value": like.min_value, "weighted": like.weighted}
    given = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    traits = {"ordered": like.ordered, "counters": like.ticks_per_second is None}
    try:
        return _read(source, like.report | traits, **own | given)
    except NoRowsError:
        none = np.empty(0, np.int32)
        return Interactions.from_indices(none, none, Vocabulary([]), Vocabulary([]))


def _read(
    source: Any,
    habits: Report,
    min_value: float | None = None,
    weighted: bool = False,
    format: str | None = None,
    time_format: str | None = None,
    **columns: Column,
) -> Interactions:
    if format is not None and format not in FORMATS:
        raise InputError(f"format= / --format must be one of {', '.join(FORMATS)}, not {format!r}.")
    if min_value is not None:
        if not (isinstance(min_value, numbers.Real) and math.isfinite(min_value)):
            raise InputError(f"min_value= / --min_value must be a number, not {min_value!r}.")
        min_value = float(min_value)
    value = UNASKED_VALUE if min_value is None and not weighted else VALUE
    wanted = {
        role.preferring(habits.get("columns", {}).get(role.name)): columns.pop(
            f"{role.name}_col", None
        )
        for role in (USER, ITEM, TIME, value, KIND, LIKE, VERDICT, ORDER)
    }
    if columns:
        raise InputError(f"{min(columns)}= is not an option of reading.")
    given = {role: column is not None for role, column in wanted.items()}
    options = [role.option for role in given if given[role]]
    if isinstance(source, Interactions):
        if options or min_value is not None or (weighted and not source.weighted):
            raise InputError("This data is already read. Give the options when reading its source.")
        return source
    if options and (is_matrix(source) or format in (*LISTED, "wide")):
        raise InputError(f"{options[0]} needs a table: matrices and lists have no such columns.")
    if is_matrix(source):
        return Interactions.from_matrix(source, weighted=weighted, min_value=min_value)
    with open_table(source, wanted, format, habits) as table:
        advice = "Read a part of the log, such as its last months."
        check_memory(_BYTES_A_ROW * len(table), f"Reading {len(table):,} rows", advice)
        found = read_rows(table)
        verdicts = read_verdicts(table, found.keep, given, min_value, weighted)
        times = _times(table, found, given[TIME] or time_format is not None, time_format)
    users, items, rows = found.kept()
    require_rows(len(users), table.report)
    table.report["rows"] += len(users) - int(np.count_nonzero(found.keep))
    (users, user_ids), (items, item_ids) = (
        in_use(users, found.users.ids),
        in_use(items, found.items.ids),
    )
    values, kinds = (
        None if part is None else part[rows] for part in (verdicts.values, verdicts.kinds)
    )
    dislikes = {reason: marks[rows] for reason, marks in verdicts.dislikes.items()}
    rule = verdicts.min_value, weighted, kinds, verdicts.kind_names
    return Interactions.from_indices(
        users,
        items,
        user_ids,
        item_ids,
        weights=weigh(table.report, values, *rule, dislikes),
        values=values,
        kinds=kinds,
        kind_names=verdicts.kind_names,
        times=times and times.ticks.data[rows],
        in_order=table.in_order or habits.get("ordered", False),
        report=table.report,
        ticks_per_second=times and times.ticks_per_second,
        time_scale=times.time_scale if times else 1,
        weighted=bool(weighted),
        min_value=verdicts.min_value,
    )


def _times(table: Table, found: Rows, required: bool, time_format: str | None) -> Times | None:
    """Times that were asked for may drop rows or fail. Times that were only found do neither."""
    keep = found.keep
    if TIME not in table:
        if required:
            raise InputError(f"time_format= / --time_format needs a column: use {TIME.option}.")
        return None
    try:
        times = read_times(table, keep, time_format)
    except InputError as error:
        if required:
            raise
        do_without_times(table.report, str(error))
        return None
    if found.leaders is not None:
        own = np.where(np.ma.getmaskarray(times.ticks), found.leaders, np.arange(len(keep)))
        times = times._replace(ticks=times.ticks[own])
    blank = keep & np.ma.getmaskarray(times.ticks)
    count = int(np.count_nonzero(blank))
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
