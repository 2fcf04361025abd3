"""The unit of a log's times."""

from typing import NamedTuple

import numpy as np

from cfjax._base.errors import InputError

MICROSECONDS = 10**6
_UNIX_YEARS = 3e8, 4.2e9  # 1979 to 2103, in seconds


class Times(NamedTuple):
    """Whole ticks, masked where blank, with the attributes of `Interactions` that explain them."""

    ticks: np.ma.MaskedArray
    ticks_per_second: int | None
    time_scale: int = 1


def unix_ticks(times: np.ndarray) -> int | None:
    """The ticks a second under which the middle time is a recent Unix time, if there are any."""
    if not len(times):
        return None
    sample = np.sort(times[:: -(-len(times) // 1000)])
    middle = float(sample[len(sample) // 2])
    units = (1, 10**3, 10**6, 10**9)
    return next((unit for unit in units if _UNIX_YEARS[0] <= middle / unit < _UNIX_YEARS[1]), None)


def times_of_numbers(numbers: np.ma.MaskedArray, keep: np.ndarray, counters: bool = False) -> Times:
    """Whole numbers stay as they are, and others are multiplied by a million.

    Numbers that all spell dates, as 20240131 does, are dates unless they are known `counters`.
    """
    usable = keep & ~np.ma.getmaskarray(numbers)
    present = numbers.data if usable.all() else numbers.data[usable]
    if not counters and (dates := _spelled_dates(present)) is not None:
        ticked = np.zeros(len(keep), np.int64)
        ticked[usable] = dates
        return Times(np.ma.array(ticked, mask=numbers.mask), MICROSECONDS)
    ticks = unix_ticks(present)
    if numbers.dtype.kind == "i":
        return Times(np.ma.asarray(numbers, np.int64), ticks)
    plain = np.where(usable, numbers.data, 0)
    scale = MICROSECONDS if (plain != np.floor(plain)).any() else 1
    if ticks:  # Nothing is finer than a nanosecond.
        scale = min(scale, 10**9 // ticks)
    scaled = np.round(plain * float(scale))
    if not (np.abs(scaled) < 2**63).all():
        raise InputError("The time column holds numbers too large to be times.")
    whole = np.ma.array(scaled.astype(np.int64), mask=numbers.mask)
    return Times(whole, ticks * scale) if ticks else Times(whole, None, scale)


def _spelled_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Microseconds, if every number is a valid YYYYMMDD, perhaps with HHMM or HHMMSS after it."""
    for scale in (10**6, 100, 1) if len(numbers) else ():
        low, high = 1900_01_01_000000 // scale, 2100_01_01_000000 // scale
        if (
            low <= numbers[0] < high
            and ((numbers >= low) & (numbers < high) & (numbers % 1 == 0)).all()
        ):
            digits = numbers.astype(np.int64) * scale
            month, day, hour, minute, second = (digits // 100**at % 100 for at in range(4, -1, -1))
            months = ((digits // 100**5 - 1970) * 12 + month - 1).astype("M8[M]")
            days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
            valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
            if (valid & (hour < 24) & (minute < 60) & (second < 60)).all():
                return (
                    ((days.view(np.int64) * 24 + hour) * 60 + minute) * 60 + second
                ) * MICROSECONDS
    return None
