"""Columns of numbers and of times, however they are spelled.

One spelling must fit a whole column. Where two fit and disagree, that is an error, not a guess.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.reading.columns import TIME, Role
from cfjax.data.reading.table import Table
from cfjax.data.report import notify
from cfjax.data.times import MICROSECONDS, Times, times_of_numbers

# SQL expressions over the text `x`, keyed by what they take it for. Each gives NULL on a misfit.
Rivals = Mapping[str, str]

_SAMPLE_ROWS = 200
MISSING = r"(?i)\s*(|-|n/?a|na[nt]|null|none|\\N|#.*[!?]|#N/A)\s*"
_SPACES = r" \x{a0}\x{202f}"


def _grouped_number(decimal: str, thousands: str) -> str:
    marks = f"[{thousands}{_SPACES}'']"
    digits = rf"[-+]?([1-9]\d{{0,2}}({marks}\d{{3}})+|\d*)([{decimal}]\d+)?([eE][-+]?\d+)?"
    # Accountants write -5 as (5) or 5-.
    signed = r"regexp_replace(x, '^\(([^-+]+)\)$|^([^-+]+)-$', '-\1\2')"
    plain = f"replace(regexp_replace({signed}, '{marks}', '', 'g'), ',', '.')"
    return f"CASE WHEN regexp_full_match({signed}, '{digits}') THEN try_cast({plain} AS DOUBLE) END"


_PLAIN = {"a number": "try_cast(x AS DOUBLE)"}
_GROUPED = {
    "a decimal point": f"coalesce(try_cast(x AS DOUBLE), {_grouped_number('.', ',')})",
    "a decimal comma": _grouped_number(",", "."),
}
# The cast alone would round 1.5 and 15e-1.
_WHOLE = {
    "a count": "CASE WHEN NOT (contains(x, '.') OR contains(x, '-')) THEN try_cast(x AS BIGINT) END"
}
# Only a cell that may need it pays for trimming.
_TRIMMED = r"""CASE WHEN strlen(x) <> length(x) OR x < '!' OR suffix(x, ' ') OR suffix(x, chr(9))
    THEN trim(regexp_replace(replace(x, '−', '-'), '[\s\pZ\x{200b}]+', ' ', 'g')) ELSE x END"""
# A zone after a clock, as in 10:00 -0500, 10:00 GMT+1 or 10:00:00 +0000 UTC, joins the clock.
_CLOCK_END = r"(:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])?)"
_ZONED = rf"""regexp_replace(regexp_replace(regexp_replace(x,
    '{_CLOCK_END} ?(?:UTC|GMT)?([-+]\d\d?(?::?\d\d)?)( [A-Z]+| \(.*\))?$', '\1\2'),
    '{_CLOCK_END} ?(UTC|GMT|Z)$', '\1+00'),
    '{_CLOCK_END}([-+])(\d(:\d\d)?)$', '\1\20\3')"""
# Time zones are slow, so the commonest form skips them. Without the test for four digits, DuckDB
# would read 01/02/24 as a day in the year 1. Named zones get a cast of their own, since DuckDB
# 1.4 carries one over to the rows below.
_ISO_TIME = rf"""CASE
    WHEN x LIKE '____-__-_____:__:__' THEN epoch_us(try_cast(x AS TIMESTAMP))
    WHEN regexp_matches(x, '^\d{{4}}\D') THEN epoch_us(coalesce(
        CASE WHEN NOT regexp_matches(x, '[A-Za-z]{{2}}') THEN try_cast(x AS TIMESTAMPTZ) END,
        try_cast(regexp_replace({_ZONED}, '([T ]\d\d?:\d\d)([-+])', '\1:00\2') AS TIMESTAMPTZ)))
    END"""
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)
_YEAR_LAST = """coalesce(epoch_us(try_strptime(x, '%a %b %d %H:%M:%S %z %Y')),
    epoch_us(try_strptime(x, '%a %b %d %H:%M:%S %Y')))"""
_CLOCKS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%f")


def _dates(*days: str, shaped: str = "") -> str:
    """Reads ISO 8601, or text that matches `shaped` by one of the date formats and any clock."""
    # %y goes first: %Y would take 24 for the year 24.
    days = (*(day.replace("%Y", "%y") for day in days), *days)
    plain = [day + clock for clock in (*_CLOCKS[:2], "", *_CLOCKS[2:]) for day in days]
    zoned = [f"{day}{clock}%z" for clock in _CLOCKS for day in days]
    # A weekday goes, and what stands between the parts of the date, or before the hour, is a space.
    shape = r"^(?:(?i:mon|tue|wed|thu|fri|sat|sun)\w*,? )?(\w+)[-./ ]+(\w+)[-./, ]+(\d+)[T,: ]*"
    spaced = r"'\1 \2 \3 '"
    attempts = (
        f"epoch_us(try_strptime(trim(regexp_replace({text}, '{shape}', {spaced})), {formats}))"
        for text, formats in (("x", plain), (_ZONED, zoned))
    )
    parsed = f"coalesce({', '.join(attempts)})"
    return f"coalesce({_ISO_TIME}, CASE WHEN regexp_matches(x, '{shaped}') THEN {parsed} END)"


_TIME_SPELLINGS: Sequence[Rivals] = (
    {"ISO 8601": _ISO_TIME},
    {
        "the day first": _dates("%d %m %Y"),
        "the month first": _dates("%m %d %Y", shaped=r"^\d+[-/ ]"),
        "the year first": _dates("%y %m %d", shaped=r"^\d\d-"),
    },
    {"a named month": _dates("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")},
    {"the year last": _YEAR_LAST},
)


def read_numbers(table: Table, role: Role, keep: np.ndarray) -> np.ndarray:
    """Each row's number as float64, NaN where blank. Only the rows in `keep` must make sense."""
    numbers = table.plain(role)
    if numbers is None or numbers.dtype.kind == "M":
        fix = "Write plain numbers such as 1234.5, without thousands separators or units."
        _, numbers = _settle(table, role, keep, _number_spellings(table), "a number", fix)
    return np.ma.filled(numbers.astype(float, copy=False), np.nan)


def read_times(table: Table, keep: np.ndarray, time_format: str | None) -> Times:
    """Each row's time. Dates become microseconds since 1970 (UTC)."""
    plain, counters = table.plain(TIME), table.habits.get("counters", False)
    if plain is not None and plain.dtype.kind == "M":
        return Times(np.ma.asarray(plain.astype("M8[us]", copy=False).view(np.int64)), MICROSECONDS)
    if time_format is None:
        if plain is not None and plain.dtype.kind != "b":
            return times_of_numbers(plain, keep, counters)
        if (dates := _plain_dates(table)) is not None:
            return Times(np.ma.asarray(dates.view(np.int64)), MICROSECONDS)
    spellings = [_WHOLE, *_TIME_SPELLINGS, *_number_spellings(table)]
    if pattern := time_format or table.habits.get("time_format"):
        table.report["time_format"] = pattern
        quoted = pattern.replace("'", "''")
        spellings = [
            {pattern: f"epoch_us(try_strptime(x, '{quoted}'))"},
            *spellings * (not time_format),
        ]
    fix = "Give the format with time_format= / --time_format, such as '%d/%m/%Y %H:%M'."
    meaning, times = _settle(table, TIME, keep, spellings, "a time", fix)
    if meaning in _WHOLE or times.dtype.kind == "f":
        return times_of_numbers(times, keep, counters)
    return Times(times, MICROSECONDS)


def _plain_dates(table: Table) -> np.ndarray | None:
    """A few dates that NumPy can read, which spares a live update the start of DuckDB."""
    if table.frame is None or len(table) > _SAMPLE_ROWS or "time_format" in table.habits:
        return None
    texts = [str(cell).removesuffix("Z") for cell in table.frame[TIME].tolist()]
    try:
        return np.array(texts, "M8[us]") if all(map(_PLAIN_ISO.fullmatch, texts)) else None
    except ValueError:
        return None


def _number_spellings(table: Table) -> list[Rivals]:
    # Semicolons suggest a country where 1.200 may be twelve hundred.
    return [_GROUPED] if table.separator == ";" else [_PLAIN, _GROUPED]


def _settle(
    table: Table, role: Role, keep: np.ndarray, spellings: Sequence[Rivals], noun: str, fix: str
) -> tuple[str, np.ma.MaskedArray]:
    """The first spelling that fits all of the column, and the column under it."""
    stride = -(-len(keep) // _SAMPLE_ROWS)
    table.db.execute(
        f"""CREATE OR REPLACE VIEW cells AS
            SELECT place, {_TRIMMED} AS x FROM {table.text_of(role)};
        CREATE OR REPLACE TABLE few AS FROM cells WHERE place % {stride} = 0"""
    )
    habit = table.habits.get("spellings", {}).get(role.name)
    habitual = [{habit: rivals[habit]} for rivals in spellings if habit in rivals]
    failures = []
    for rivals in [*habitual, *spellings]:
        fits = {}
        for meaning, expression in rivals.items():
            # A sample rules most spellings out before a pass over the whole column.
            values, misfits = _attempt(table, expression, "few", keep[::stride])
            if len(misfits):
                failures.append((False, misfits[0] * stride))
                continue
            if stride > 1:
                values, misfits = _attempt(table, expression, "cells", keep)
            if len(misfits):
                failures.append((True, misfits[0]))
            else:
                fits[meaning] = values
        if fits:
            (meaning, first), *others = fits.items()
            for rival, other in others:
                if (differ := keep & (first != other).filled(False)).any():
                    raise InputError(
                        f"{_cell(table, role, differ.argmax())} could be read with {meaning} or "
                        f"{rival}, and no other row settles it. {fix}"
                    )
            if len(rivals) > 1 and len(fits) == 1:
                table.report.setdefault("spellings", {})[role.name] = meaning
            if len(rivals) > 1 and meaning != "a decimal point":
                notify(table.report, f"Read the {table.describe(role)} with {meaning}.")
            return meaning, first
    # Blame the cell that stopped the spelling that got furthest.
    raise InputError(f"Cannot read {_cell(table, role, max(failures)[1])} as {noun}. {fix}")


def _attempt(
    table: Table, expression: str, relation: str, keep: np.ndarray
) -> tuple[np.ma.MaskedArray, np.ndarray]:
    """The values, and the kept rows that gave none although they are not blank."""
    values = table.fetch(expression, relation)
    if values.dtype.kind == "f":
        values = np.ma.masked_where(np.isnan(values.data), values)
    misfits = keep & np.ma.getmaskarray(values)
    if misfits.any():
        misfits &= table.fetch(f"NOT regexp_full_match(x, '{MISSING}')", relation).filled(False)
    return values, np.flatnonzero(misfits)


def _cell(table: Table, role: Role, row: int | np.integer) -> str:
    value = table.db.execute("SELECT x FROM cells WHERE place = ?", [int(row)]).fetchall()[0][0]
    return f"{value[:60]!r} (data row {row + 1:,} of the {table.describe(role)})"
