"""The loss of users against shared negatives, with its gradient, in one pass through the cache.

The scores of a tile are multiplied out, turned into slopes and multiplied back while they are
still in the cache. XLA makes a trip to memory for each of those stages.
"""

import numpy as np
from numpy import float32, ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import kernel, run, share, summing_kernel
from cfjax._backend.native.tiles import LANES, multiply_add

_ROWS, _COLUMNS = 32, 128  # a tile of scores
_KINDS = ("bpr", "softmax", "decoupled_softmax")


def _interpolant(function: np.ufunc, degree: int, low: float, high: float) -> tuple[float32, ...]:
    series = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(float32))


# The C library's exp and log1p would stop the loop from vectorising. These match them in float32.
_EXP2 = _interpolant(np.exp2, 5, -1, 0)
_LOG1P_OVER_X = _interpolant(lambda x: np.log1p(x) / x, 7, 0, 1)  # type: ignore[arg-type]


@summing_kernel
def _exp_of_minus(x: float32) -> float32:
    """exp(−x) for x ≥ 0. It stops short of denormal numbers, which are slow."""
    power = min(x, float32(60)) * float32(1.4426950408889634)
    whole = np.int32(power)
    fraction, result = float32(whole) - power, float32(0)
    for coefficient in _EXP2:
        result = result * fraction + coefficient
    return result * np.int32((127 - whole) << 23).view(float32)


@summing_kernel
def _bpr_row(
    scores: ndarray, weights: ndarray, positive: float32, share: float32
) -> tuple[float32, float32]:
    """Replaces scores by the loss's slopes in them. Returns the loss and the slopes' sum."""
    loss, slopes, one, each = float32(0), float32(0), float32(1), share / float32(len(weights))
    for column in range(len(weights)):
        x, weight = scores[column] - positive, weights[column] * each
        small, ratio = _exp_of_minus(abs(x)), float32(0)
        for coefficient in _LOG1P_OVER_X:
            ratio = ratio * small + coefficient
        slope = weight * (one if x > 0 else small) / (one + small)
        loss += weight * (max(x, float32(0)) + ratio * small)
        slopes += slope
        scores[column] = slope
    return loss, slopes


@summing_kernel
def _softmax_row(
    scores: ndarray, weights: ndarray, positive: float32, share: float32, coupled: bool
) -> tuple[float32, float32]:
    """As `_bpr_row`, for a softmax with or without the positive in its sum."""
    # A bound just above the largest score. Integers order like the positive floats whose bits
    # they are, and their maximum vectorises. Cosines over a temperature are far above -4096.
    bits, total = np.int32(0), float32(0)
    for column in range(len(weights)):
        raised = max(scores[column] + float32(4096), float32(0)) * float32(weights[column] > 0)
        bits = max(bits, float32(raised).view(np.int32))
    peak = np.int32(bits).view(float32) - float32(4095.9)
    for column in range(len(weights)):
        scores[column] = weights[column] * _exp_of_minus(abs(peak - scores[column]))
        total += scores[column]
    if total == 0:
        return (float32(0), float32(0)) if coupled else (-share * positive, share)
    loss, slopes = peak + np.log(total) - positive, share
    if coupled:
        loss, slopes = np.logaddexp(loss, float32(0)), share / (float32(1) + np.exp(-loss))
    for column in range(len(weights)):
        scores[column] *= slopes / total
    return share * loss, slopes


@summing_kernel
def _row_weights(out: ndarray, by_user: ndarray, by_item: ndarray, skip: ndarray) -> None:
    last = len(by_user) - 1
    first, second, firsts, seconds = (
        by_user[0],
        by_user[last] * float32(last),
        by_item[0],
        by_item[last],
    )
    for column in range(len(out)):
        out[column] = (first * firsts[column] + second * seconds[column]) * float32(
            skip[column] == 0
        )


@kernel
def _copy_row(to: ndarray, to_row: int, source: ndarray, row: int, width: int) -> None:
    for column in range(width):
        to[np.uint64(to_row), column] = source[np.uint64(row), column]


@kernel
def _groups(
    part: int, parts: int, losses: ndarray, slopes: ndarray, gradients: ndarray, table: ndarray,
    users: ndarray, negatives: ndarray, positives: ndarray, shares: ndarray,
    user_weights: ndarray, item_weights: ndarray, skip: ndarray, kind: int,
) -> None:  # fmt: skip
    (groups, size), count, width = users.shape, negatives.shape[1], table.shape[1]
    wide, tall = -(-width // LANES) * LANES, -(-count // LANES) * LANES
    items, item_gradients = np.zeros((tall, wide), float32), np.zeros((tall, wide), float32)
    queries, query_gradients = np.zeros((_ROWS, wide), float32), np.zeros((_ROWS, wide), float32)
    # The extra columns keep successive rows out of the same cache sets.
    transposed = np.zeros((wide, tall + 16), float32)
    scores, weights = np.zeros((_ROWS, tall + 16), float32), np.empty(count, float32)
    step = tall + 16
    for group in range(*share(part, parts, groups)):
        item_gradients[:] = 0
        for slot in range(count):
            _copy_row(items, slot, table, negatives[group, slot], width)
            for column in range(width):
                transposed[column, slot] = items[slot, column]
        for top in range(0, size, _ROWS):
            rows = min(_ROWS, size - top)
            queries[rows:] = 0
            query_gradients[:] = 0
            for row in range(rows):
                _copy_row(queries, row, table, users[group, top + row], width)
            scores[:] = 0
            multiply_add(scores, 0, queries, 0, wide, 1, transposed, 0, _ROWS, width, tall)
            for row in range(top, top + rows):
                simd.prefetch(table, users[group, min(row + _ROWS, size - 1)] * width, 64)
                _row_weights(
                    weights, user_weights[group, row], item_weights[group], skip[group, row]
                )
                line, positive, weight = (
                    scores[row - top],
                    positives[group, row],
                    shares[group, row],
                )
                if kind == 0:
                    terms = _bpr_row(line, weights, positive, weight)
                else:
                    terms = _softmax_row(line, weights, positive, weight, kind == 1)
                losses[group, row], slopes[group, row] = terms
            for left in range(0, tall, _COLUMNS):
                span, at = min(_COLUMNS, tall - left), left * wide
                multiply_add(
                    query_gradients, 0, scores, left, step, 1, items, at, _ROWS, span, wide
                )
                multiply_add(
                    item_gradients, at, scores, left, 1, step, queries, 0, span, rows, wide
                )
            for row in range(rows):
                _copy_row(gradients, group * size + top + row, query_gradients, row, width)
        for slot in range(count):
            _copy_row(gradients, groups * size + group * count + slot, item_gradients, slot, width)


def losses_and_gradients(
    outputs: tuple[ndarray, ndarray, ndarray], table: ndarray, *batch: ndarray, loss: str
) -> None:
    """Fills each user's loss, minus its slope in the positive, and each gathered row's gradient."""
    *arrays, skip = batch
    work = skip.size * table.shape[1]
    run(_groups, *outputs, table, *arrays, skip.view(np.uint8), _KINDS.index(loss), work=work)
