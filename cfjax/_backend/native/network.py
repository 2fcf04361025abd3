"""`Auto`'s network: columns are standardised and scored a tile at a time, within the cache.

Every tile is whole, so a candidate's score does not depend on what is scored with it.
"""

import numpy as np
from numpy import float32, ndarray

from cfjax._backend.native.threads import summing_kernel
from cfjax._backend.native.tiles import multiply_add

_TILE = 64
# The C library's logarithm would stop the loop from vectorising.
_SERIES = np.polynomial.Chebyshev.interpolate(lambda x: np.log1p(x) / x, 7, (0, 1))
_LOG1P_OVER_X = tuple(_SERIES.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(float32))


@summing_kernel
def _standardise(tile: ndarray, values: ndarray, first: int, scales: ndarray) -> None:
    count = min(_TILE, values.shape[1] - first)
    for column in range(len(values)):
        line, source = tile[column], values[column, first:]
        unit, mean, spread = scales[0, column], scales[1, column], scales[2, column]
        for at in range(count):
            line[at] = source[at]
        if unit > 0:
            per_unit = float32(1) / unit
            for at in range(len(line)):
                x = min(abs(line[at] * per_unit), float32(1e15))
                bits = float32(x + np.sqrt(x * x + float32(1))).view(np.int32)
                rest = np.int32((bits & 0x7FFFFF) | 0x3F800000).view(float32) - float32(1)
                ratio = float32(0)
                for coefficient in _LOG1P_OVER_X:
                    ratio = ratio * rest + coefficient
                size = float32(np.int32(bits >> 23) - 127) * float32(0.6931472) + ratio * rest
                line[at] = size if line[at] >= 0 else -size
        per_spread = float32(1) / spread
        for at in range(len(line)):
            line[at] = (line[at] - mean) * per_spread


@summing_kernel
def standardise(out: ndarray, values: ndarray, scales: ndarray) -> None:
    """out[n, c] = (asinh(values[c, n] / unit) − mean) / spread; a unit of 0 skips the asinh."""
    tile = np.zeros((len(values), _TILE), float32)
    for first in range(0, len(out), _TILE):
        _standardise(tile, values, first, scales)
        for at in range(min(_TILE, len(out) - first)):
            for column in range(len(values)):
                out[first + at, column] = tile[column, at]


@summing_kernel
def score(
    out: ndarray, values: ndarray, scales: ndarray, linear: ndarray, inner: ndarray, bias: ndarray,
    outer: ndarray,
) -> None:  # fmt: skip
    """x · linear + relu(clip(x) inner + bias) · outer, for the standardised x and 4 n units."""
    columns, units = inner.shape
    tile, hidden = np.zeros((columns, _TILE), float32), np.empty((units, _TILE), float32)
    total = np.empty(_TILE, float32)
    for first in range(0, len(out), _TILE):
        _standardise(tile, values, first, scales)
        for at in range(len(total)):
            total[at] = 0
        for column in range(columns):
            line, weight = tile[column], linear[column]
            low, high = scales[3, column], scales[4, column]
            for at in range(len(total)):
                total[at] += weight * line[at]
                line[at] = min(max(line[at], low), high)
        for unit in range(units):
            line, start = hidden[unit], bias[unit]
            for at in range(len(total)):
                line[at] = start
        multiply_add(hidden, 0, inner, 0, 1, units, tile, 0, units, columns, _TILE)
        for unit in range(units):
            line, weight = hidden[unit], outer[unit]
            for at in range(len(total)):
                total[at] += weight * max(line[at], float32(0))
        for at in range(min(_TILE, len(out) - first)):
            out[first + at] = total[at]
