"""The K best of many scores, by a heap that most scores never touch.

A heap entry packs a float32 score and an item into one integer, so that a single comparison
orders by score and then by lower item.
"""

import numpy as np
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import THREADS, kernel, run, share
from cfjax._backend.native.tiles import multiply_add

_LANES, _ITEMS = 32, 64  # a tile of queries, and of items
_NOTHING = (-0x7F800001 << 32) + 0xFFFFFFFF  # -inf, with an item that unpacks as -1


@kernel
def _pack(score: float, item: int) -> np.int64:
    bits = np.int64(np.float32(score + 0.0).view(np.int32))  # adding 0 turns -0 into 0
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFF)) << 32) + (0x7FFFFFFF - item)


@kernel
def _score(entry: int) -> np.float32:
    return np.int32((entry >> 32) ^ ((entry >> 63) & 0x7FFFFFFF)).view(np.float32)


def _unpacked(heaps: ndarray) -> tuple[ndarray, ndarray]:
    """Scores and items, best first."""
    entries = np.sort(heaps, axis=1)[:, ::-1]
    scores = ((entries >> 32) ^ ((entries >> 63) & 0x7FFFFFFF)).astype(np.int32).view(np.float32)
    return scores, np.maximum(0x7FFFFFFF - (entries & 0xFFFFFFFF), -1).astype(np.int32)


@kernel
def _replace_worst(heaps: ndarray, row: int, entry: int) -> None:
    line, size, parent = np.uint64(row), heaps.shape[1], 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        sibling = min(child + 1, size - 1)
        child += heaps[line, np.uint64(sibling)] < heaps[line, np.uint64(child)]
        if heaps[line, np.uint64(child)] >= entry:
            break
        heaps[line, np.uint64(parent)] = heaps[line, np.uint64(child)]
        parent = child
    heaps[line, np.uint64(parent)] = entry


@kernel
def _scan(
    heaps: ndarray, left: int, bars: ndarray, cursors: ndarray, scores: ndarray, at: int,
    first: int, stop: int, allowed: ndarray, starts: ndarray, seen: ndarray,
) -> None:  # fmt: skip
    """Offers items `first` to `stop`, scored from `scores[0, at]` on, to a tile's heaps."""
    width, lanes = scores.shape[1], min(_LANES, len(heaps) - left)
    for item in range(first, stop):
        row = item - first
        if at + _LANES <= width:
            simd.prefetch(scores, (row + 32) * width + at, _LANES)
            offered = simd.load(scores, row * width + at, _LANES)
            above = simd.lanes_above(offered, simd.load(bars, 0, _LANES))
        elif width == 1:
            above = np.int64(scores[np.uint64(row), 0] > bars[0])
        else:
            above = np.int64((1 << lanes) - 1)
        while above:
            lane = simd.lowest_bit(above)
            above &= above - 1
            query, score = left + lane, scores[row, at + lane]
            if not (score > bars[lane] and allowed[item]):
                continue
            # Items come in order, so a cursor finds them among the query's seen ones.
            while cursors[lane] < starts[query + 1] and seen[cursors[lane]] < item:
                cursors[lane] += 1
            if cursors[lane] == starts[query + 1] or seen[cursors[lane]] != item:
                _replace_worst(heaps, query, _pack(score, item))
                bars[lane] = _score(heaps[query, 0])


@kernel
def _select(
    part: int, parts: int, heaps: ndarray, source: ndarray, queries: ndarray, allowed: ndarray,
    starts: ndarray, seen: ndarray,
) -> None:  # fmt: skip
    (items, width), filters = source.shape, (allowed, starts, seen)
    scores, columns = np.empty((_ITEMS, _LANES), np.float32), np.zeros((width, _LANES), np.float32)
    padded = np.zeros((_ITEMS, width), np.float32)
    for tile in range(*share(part, parts, -(-len(heaps) // _LANES))):
        left = tile * _LANES
        lanes = min(_LANES, len(heaps) - left)
        bars, cursors = np.full(_LANES, np.inf, np.float32), starts[left : left + lanes].copy()
        bars[:lanes] = -np.inf
        if len(queries) == 0:
            _scan(heaps, left, bars, cursors, source, left, 0, items, *filters)
            continue
        for lane in range(lanes):
            for column in range(width):
                columns[column, lane] = queries[left + lane, column]
        for first in range(0, items, _ITEMS):
            stop = min(first + _ITEMS, items)
            scores[:] = 0
            if stop - first == _ITEMS:
                multiply_add(
                    scores, 0, source, first * width, width, 1, columns, 0, _ITEMS, width, _LANES
                )
            else:
                for row in range(stop - first):
                    for column in range(width):
                        padded[row, column] = source[first + row, column]
                multiply_add(scores, 0, padded, 0, width, 1, columns, 0, _ITEMS, width, _LANES)
            _scan(heaps, left, bars, cursors, scores, 0, first, stop, *filters)


def select(
    source: ndarray,
    queries: ndarray | None,
    k: int,
    allowed: ndarray,
    starts: ndarray,
    seen: ndarray,
) -> tuple[ndarray, ndarray]:
    """The k best allowed, unseen rows in each of the first `len(starts) - 1` columns of scores.

    The scores are `source`, or `source @ queries.T`, which is then made a few rows at a time.
    """
    heaps = np.full((len(starts) - 1, k), _NOTHING)
    work = source.size * (4 if queries is None else len(heaps))
    source = np.ascontiguousarray(source, np.float32).view()
    source.flags.writeable = False  # as JAX's arrays are, so that one compiled form serves all
    queries = np.asarray(np.zeros((0, 0)) if queries is None else queries, np.float32)
    arrays = (source, queries, allowed, starts, seen.astype(np.int32))
    run(_select, heaps, *arrays, work=work, most=-(-len(heaps) // _LANES))
    return _unpacked(heaps)


@kernel
def _neighbours(
    part: int, parts: int, heaps: ndarray, item_starts: ndarray, users: ndarray,
    user_starts: ndarray, items: ndarray, scale: ndarray,
) -> None:  # fmt: skip
    counts, touched = np.zeros(len(heaps), np.int32), np.empty(len(heaps) + 1, np.uint32)
    for item in range(part, len(heaps), parts):
        found = 0
        for user in users[item_starts[item] : item_starts[item + 1]]:
            for other in items[user_starts[user] : user_starts[user + 1]]:
                touched[np.uint64(found)] = other
                found += counts[np.uint64(other)] == 0
                counts[np.uint64(other)] += 1
        for other in touched[:found]:
            entry = _pack(counts[other] * scale[other], np.int64(other))
            counts[other] = 0
            if entry > heaps[item, 0]:
                _replace_worst(heaps, item, entry)


def cooccurring(k: int, scale: ndarray, *structure: ndarray) -> tuple[ndarray, ndarray]:
    """For each item i, the k largest (RᵀR)[i, j] · scale[j], one row of RᵀR at a time.

    `structure` is the row starts and the columns of Rᵀ, and then those of R.
    """
    heaps = np.full((len(scale), k), _NOTHING)
    arrays = [np.asarray(array, np.int32) for array in structure]
    run(_neighbours, heaps, *arrays, scale, work=64 * len(arrays[1]), most=THREADS)
    return _unpacked(heaps)
