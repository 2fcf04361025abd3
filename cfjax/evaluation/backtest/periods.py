"""The stretches of time that a backtest scores, from a horizon or from dates."""

import contextlib
import datetime
import itertools
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfjax._base.errors import InputError
from cfjax.data import Interactions
from cfjax.data.times import unix_ticks

DEFAULT_HORIZON = "14d"
_DAY = 86_400
_UNITS = {"week": 7 * _DAY, "day": _DAY, "hour": 3600, "minute": 60, "second": 1}
_SPELLINGS = _UNITS | {"w": 7 * _DAY, "d": _DAY, "h": 3600, "min": 60, "s": 1}
_DURATION = re.compile(rf"(\d+(?:\.\d+)?) *({'|'.join(_SPELLINGS)})s?")


class Period(NamedTuple):
    """Models learn from times before `cut`, and are scored on those from `cut` to before `end`."""

    cut: int
    end: int


class Clock(NamedTuple):
    """Turns a log's times into dates and back. Plain counters have no `ticks_per_second`."""

    ticks_per_second: Any
    ticks_per_count: int

    @classmethod
    def of(cls, data: Interactions) -> "Clock":
        return cls(data.ticks_per_second, data.time_scale)

    def ticks(self, horizon: Any) -> int:
        """A length of time, such as "14d", a timedelta, or a number for plain counters."""
        number, seconds = _number(horizon), _seconds(horizon)
        if number is None and seconds is None:
            raise InputError(
                "horizon is a length of time in s, min, h, d or w, such as 14d, or a number "
                f"if the times are counters; not {horizon!r}."
            )
        if seconds is not None and not self.ticks_per_second:
            raise InputError(
                f"The times are plain counters, not dates, so a horizon of {horizon} means "
                "nothing. Give horizon= / --horizon as a number of counts, such as 100, or say "
                "how the dates are written with time_format= / --time_format."
            )
        if number is not None and self.ticks_per_second:
            raise InputError(
                f"The times are dates, so the horizon needs a unit: {horizon}d or {horizon}s, say."
            )
        unit = self.ticks_per_second or self.ticks_per_count
        if (ticks := round((number or seconds or 0) * unit)) < 1:
            raise InputError(f"The horizon must be longer than {horizon}.")
        return ticks

    def time(self, moment: Any) -> int:
        """A date as a time of the log. One without a zone is in UTC, as the log's are."""
        number = _number(moment)
        if not self.ticks_per_second:
            if number is None:
                raise InputError(f"The times are plain counters, so the cut {moment!r} is not one.")
            return math.ceil(number * self.ticks_per_count)
        if number is not None and (unit := unix_ticks(np.array([float(number)]))):
            return math.ceil(number * self.ticks_per_second / unit)
        try:
            date = pd.to_datetime(str(moment), format="ISO8601", utc=True)
        except ValueError:
            date = pd.NaT
        if number is not None or date is pd.NaT:
            raise InputError(f"A cut is a date such as 2024-03-01, or a Unix time; not {moment!r}.")
        return -(-int(date.as_unit("us").asm8.view("i8")) * int(self.ticks_per_second) // 10**6)

    def moment(self, time: int) -> Any:
        """A time of the log as a date in UTC, or as the counter that it is."""
        if not self.ticks_per_second:
            return time if self.ticks_per_count == 1 else time / self.ticks_per_count
        # Rounded up, so that the events before the date are still those before the time.
        return pd.Timestamp(-(-int(time) * 10**6 // int(self.ticks_per_second)), unit="us")

    def length(self, ticks: int) -> str:
        """A length of time in words."""
        if not self.ticks_per_second:
            return f"{self.moment(ticks):,} count{'s' * (ticks != self.ticks_per_count)}"
        seconds = ticks / self.ticks_per_second
        units = (unit for unit in _UNITS if unit != "week" and seconds >= _UNITS[unit])
        count = round(seconds / _UNITS[unit := next(units, "second")], 1)
        return f"{count:,g} {unit}{'s' * (count != 1)}"


def periods_of(data: Interactions, horizon: Any, folds: int, cuts: Any) -> list[Period]:
    """`folds` periods of one horizon that end with the log, or a period from each of `cuts`."""
    times, clock = data.events.times, Clock.of(data)
    if times is None:
        cause = data.report.get("time_problem", "Name their column with time_col= / --time_col.")
        raise InputError(f"A backtest needs times, and this data has none. {cause}")
    if not len(times) or (first := int(times.min())) == (last := int(times.max())):
        raise InputError(
            "A backtest needs an earlier and a later time, but all times are equal. Name another "
            "column with time_col= / --time_col, or hold pairs out at random with split."
        )
    span = f"the log runs from {clock.moment(first)} to {clock.moment(last)}"
    if cuts is not None:
        cuts = cuts if isinstance(cuts, Iterable) and not isinstance(cuts, str) else [cuts]
        starts = sorted({clock.time(cut) for cut in cuts})
        if not starts:
            raise InputError("Give at least one cut.")
        for cut in starts:
            if not first < cut <= last:
                raise InputError(
                    f"The cut {clock.moment(cut)} needs events before and after it, but {span}."
                )
        if horizon is None:
            return [Period(*ends) for ends in itertools.pairwise([*starts, last + 1])]
        return [Period(cut, min(cut + clock.ticks(horizon), last + 1)) for cut in starts]
    step, end = clock.ticks(DEFAULT_HORIZON if horizon is None else horizon), last + 1
    units = (seconds * (clock.ticks_per_second or 0) for seconds in (_DAY, 3600, 60))
    # Whole days start at midnight, and whole hours on the hour.
    end += -end % next((unit for unit in units if unit and step % unit == 0), 1)
    if end - folds * step <= first:
        raise InputError(
            f"{folds} fold{'s' * (folds > 1)} with a horizon of {clock.length(step)} would leave "
            f"nothing to learn from: {span}, which is {clock.length(last - first)}. Use a shorter "
            "horizon, or fewer folds."
        )
    return [Period(cut, cut + step) for cut in range(end - folds * step, end, step)]


def _number(value: Any) -> Fraction | None:
    """Exact, since a counter may have more digits than a float."""
    found = re.fullmatch(r"-?\d{1,19}(\.\d{1,19})?(e-\d\d)?", str(value).strip())
    return Fraction(found[0]) if found else None


def _seconds(value: Any) -> float | None:
    if isinstance(value, datetime.timedelta | np.timedelta64) and not pd.isna(value):
        with contextlib.suppress(ValueError):  # a month has no length
            return pd.Timedelta(value).total_seconds()
    found = isinstance(value, str) and _DURATION.fullmatch(value.strip().lower())
    return float(found[1]) * _SPELLINGS[found[2]] if found else None
