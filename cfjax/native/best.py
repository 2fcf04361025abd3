"""The K best of many scores, by a heap that most scores never touch."""

import numpy as np
from numpy import ndarray

from cfjax.native import simd
from cfjax.native.threads import THREADS, kernel, run, share

_LANES = 32


@kernel
def _sink(scores: ndarray, ids: ndarray, row: int, size: int, score: float, item: int) -> None:
    """Replaces the root of a row's heap, its worst entry: lowest score, then highest id."""
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size:
            one, other = scores[row, child], scores[row, child + 1]
            child += (other < one) | ((other == one) & (ids[row, child + 1] > ids[row, child]))
        if scores[row, child] > score or (scores[row, child] == score and ids[row, child] < item):
            break
        scores[row, parent], ids[row, parent] = scores[row, child], ids[row, child]
        parent = child
    scores[row, parent], ids[row, parent] = score, item


@kernel
def _sort(scores: ndarray, ids: ndarray, row: int) -> None:
    """Turns a row's heap into a list, best first."""
    for size in range(scores.shape[1] - 1, 0, -1):
        score, item = scores[row, size], ids[row, size]
        scores[row, size], ids[row, size] = scores[row, 0], ids[row, 0]
        _sink(scores, ids, row, size, score, item)


@kernel
def _select(
    part: int, parts: int, best: ndarray, ids: ndarray, scores: ndarray, allowed: ndarray,
    starts: ndarray, seen: ndarray,
) -> None:  # fmt: skip
    (items, width), (queries, k) = scores.shape, best.shape
    for tile in range(*share(part, parts, -(-queries // _LANES))):
        left = tile * _LANES
        lanes = min(_LANES, queries - left)
        bars = np.full(_LANES, np.inf, scores.dtype)
        bars[:lanes] = -np.inf
        cursors = starts[left : left + lanes].copy()
        for item in range(items):
            if left + _LANES <= width:
                simd.prefetch(scores, (item + 16) * width + left, _LANES)
                row = simd.load(scores, item * width + left, _LANES)
                above = simd.lanes_above(row, simd.load(bars, 0, _LANES))
            elif width == 1:
                above = np.int64(scores[item, 0] > bars[0])
            else:
                above = (1 << lanes) - 1
            while above:
                lane = simd.lowest_bit(above)
                above &= above - 1
                query, score = left + lane, scores[item, left + lane]
                if not (score > bars[lane] and allowed[item]):
                    continue
                # Items come in order, so a cursor finds them among the query's seen ones.
                while cursors[lane] < starts[query + 1] and seen[cursors[lane]] < item:
                    cursors[lane] += 1
                if cursors[lane] == starts[query + 1] or seen[cursors[lane]] != item:
                    _sink(best, ids, query, k, score, item)
                    bars[lane] = best[query, 0]
        for query in range(left, left + lanes):
            _sort(best, ids, query)


def _empty(rows: int, k: int, dtype: np.dtype) -> tuple[ndarray, ndarray]:
    return np.full((rows, k), -np.inf, dtype), np.full((rows, k), -1, np.int32)


def select(
    scores: ndarray, k: int, allowed: ndarray, starts: ndarray, seen: ndarray
) -> tuple[ndarray, ndarray]:
    """The k best allowed, unseen rows in each of the first `len(starts) - 1` columns."""
    best, ids = _empty(len(starts) - 1, k, scores.dtype)
    tiles = -(-len(best) // _LANES)
    run(_select, best, ids, scores, allowed, starts, seen, work=4 * scores.size, most=tiles)
    return best, ids


@kernel
def _neighbours(
    part: int, parts: int, best: ndarray, ids: ndarray, item_starts: ndarray, users: ndarray,
    user_starts: ndarray, items: ndarray, scale: ndarray,
) -> None:  # fmt: skip
    counts, touched = np.zeros(len(best), np.int32), np.empty(len(best) + 1, np.int32)
    for item in range(part, len(best), parts):
        found = 0
        for user in users[item_starts[item] : item_starts[item + 1]]:
            for other in items[user_starts[user] : user_starts[user + 1]]:
                touched[found] = other
                found += counts[np.uint64(other)] == 0
                counts[np.uint64(other)] += 1
        for other in touched[:found]:
            score, bar = counts[other] * scale[other], best[item, 0]
            counts[other] = 0
            if score > bar or (score == bar and other < ids[item, 0]):
                _sink(best, ids, item, best.shape[1], score, other)
        _sort(best, ids, item)


def cooccurring(
    k: int, item_starts: ndarray, users: ndarray, user_starts: ndarray, items: ndarray,
    scale: ndarray,
) -> tuple[ndarray, ndarray]:  # fmt: skip
    """For each item i, the k largest (RᵀR)[i, j] · scale[j], one row of RᵀR at a time."""
    best, ids = _empty(len(scale), k, scale.dtype)
    arrays = (item_starts, users, user_starts, items, scale)
    run(_neighbours, best, ids, *arrays, work=64 * len(users), most=THREADS)
    return best, ids
