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


def times_of_numbers(numbers: np.ma.MaskedArray, keep: np.ndarray) -> Times:
    """Whole numbers stay as they are, and others are multiplied by a million."""
    usable = keep & ~np.ma.getmaskarray(numbers)
    ticks = unix_ticks(numbers.data if usable.all() else numbers.data[usable])
    if numbers.dtype.kind == "i":
        return Times(numbers.astype(np.int64, copy=False), ticks)
    plain = np.where(usable, numbers.data, 0)
    scale = MICROSECONDS if (plain != np.floor(plain)).any() else 1
    if ticks:  # Nothing is finer than a nanosecond.
        scale = min(scale, 10**9 // ticks)
    scaled = np.round(plain * float(scale))
    if not (np.abs(scaled) < 2**63).all():
        raise InputError("The time column holds numbers too large to be times.")
    whole = np.ma.array(scaled.astype(np.int64), mask=numbers.mask)
    return Times(whole, ticks * scale) if ticks else Times(whole, None, scale)
