"""The K best of many scores, by a heap that most scores never touch.

A heap entry packs a float32 score and an item into one integer, so that a single comparison
orders by score and then by lower item.
"""

import numpy as np
from numpy import ndarray

from cfjax._backend.native import scratch, simd
from cfjax._backend.native.threads import THREADS, kernel, run, share
from cfjax._backend.native.tiles import multiply_add

_LANES, _ITEMS = 32, 64  # a tile of queries, and of items
_NOTHING = -0x7F800001 << 32  # -inf, with an item that unpacks as -1
_TOUCHED = np.float32(-1e-30)  # stands for a sum that came to 0, which marks an untouched one
_CACHED = 1 << 18  # sums; any more outgrow the second cache, and are worth fetching ahead


@kernel
def _pack(score: float, item: int) -> np.int64:
    bits = np.int64(np.float32(score + 0.0).view(np.int32))  # adding 0 turns -0 into 0
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFF)) << 32) + (0xFFFFFFFF - item)


@kernel
def _score(entry: int) -> np.float32:
    return np.int32((entry >> 32) ^ ((entry >> 63) & 0x7FFFFFFF)).view(np.float32)


def empty_heaps(rows: int, k: int) -> ndarray:
    return np.full((rows, k), _NOTHING)


def unpacked(heaps: ndarray) -> tuple[ndarray, ndarray]:
    """Items and scores, best first."""
    heaps.sort()
    halves = heaps.view(np.int32)
    items, bits = halves[:, -2::-2], halves[:, ::-2]
    return ~items, (bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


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
    part: int, parts: int, heaps: ndarray, source: ndarray, queries: ndarray, added: ndarray,
    allowed: ndarray, starts: ndarray, seen: ndarray,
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
            for row in range(first, min(stop, len(added))):
                simd.prefetch(added, (row + _ITEMS) * added.shape[1] + left, _LANES)
                for lane in range(np.uint64(lanes)):
                    scores[np.uint64(row - first), lane] = added[row, np.uint64(left) + lane]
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
    added: ndarray | None = None,
) -> tuple[ndarray, ndarray]:
    """The k best allowed, unseen rows in each of the first `len(starts) - 1` columns of scores.

    The scores are `source`, or `source @ queries.T + added`, which is made a few rows at a time.
    """
    heaps = empty_heaps(len(starts) - 1, k)
    work = source.size * (4 if queries is None else len(heaps))
    tables = (np.zeros((0, 0)) if each is None else each for each in (source, queries, added))
    arrays = (*(np.ascontiguousarray(each, np.float32) for each in tables), allowed, starts, seen)
    run(_select, heaps, *arrays, work=work, most=-(-len(heaps) // _LANES))
    return unpacked(heaps)


@kernel
def _is_hidden(item: int, person: int, starts: ndarray, hidden: ndarray) -> bool:
    low, high = starts[person], starts[person + 1]
    while low < high:
        middle = (low + high) >> 1
        if hidden[middle] < item:
            low = middle + 1
        else:
            high = middle
    return low < starts[person + 1] and hidden[low] == item


@kernel
def _among(
    heaps: ndarray, items: ndarray, scores: ndarray, allowed: ndarray, starts: ndarray,
    hidden: ndarray,
) -> None:  # fmt: skip
    for person in range(len(items)):
        for place in range(items.shape[1]):
            item, score = np.int64(items[person, place]), scores[person, place]
            if item >= 0 and score > -np.inf and allowed[item]:
                entry = _pack(score, item)
                if entry > heaps[person, 0] and not _is_hidden(item, person, starts, hidden):
                    _replace_worst(heaps, person, entry)


def among(items: ndarray, scores: ndarray, k: int, *filters: ndarray) -> tuple[ndarray, ndarray]:
    """As `select`, of each person's own items and their scores."""
    heaps = empty_heaps(len(items), k)
    _among(heaps, np.ascontiguousarray(items, "i4"), np.ascontiguousarray(scores, "f"), *filters)
    return unpacked(heaps)


@kernel
def _leading(
    out: ndarray, order: ndarray, allowed: ndarray, starts: ndarray, hidden: ndarray
) -> None:
    for person in range(len(out)):
        found = 0
        for item in order:
            if found == out.shape[1]:
                break
            if allowed[item] and not _is_hidden(np.int64(item), person, starts, hidden):
                out[person, found] = item
                found += 1


def leading(order: ndarray, k: int, allowed: ndarray, starts: ndarray, hidden: ndarray) -> ndarray:
    """The first k items of an order that each person may have, padded with -1."""
    out = np.full((len(starts) - 1, k), -1, np.int32)
    _leading(out, order, allowed, starts, hidden)
    return out


@kernel
def keep_best(
    heaps: ndarray, row: int, sums: ndarray, touched: ndarray, found: int, scale: ndarray,
    scores: ndarray, counts: ndarray,
) -> None:  # fmt: skip
    """Offers the positive sums · scale of the touched columns to a heap, and clears the sums.

    A count of the scores' leading bits first finds a bar that few more than k of them pass.
    """
    top = 0
    for at in range(found):
        if len(scale) > _CACHED:
            simd.prefetch(scale, touched[min(at + 32, found - 1)], 16)
        score = max(sums[touched[at]] * scale[touched[at]], np.float32(0))
        sums[touched[at]], scores[at] = 0, score
        bucket = int((np.float32(score).view(np.int32) >> 20) & 2047)
        counts[np.uint64(bucket)] += 1
        top = max(top, bucket)
    passed = 0
    while top > 0 and passed + counts[top] < heaps.shape[1]:
        passed += counts[top]
        top -= 1
    for bucket in range(len(counts)):
        counts[bucket] = 0
    bar, kept = np.int32(max(top << 20, 1)).view(np.float32), np.uint64(0)
    for at in range(found):
        touched[kept], scores[kept] = touched[at], scores[at]
        kept += np.uint64(scores[at] >= bar)
    for at in range(kept):
        entry = _pack(scores[at], np.int64(touched[at]))
        if entry > heaps[row, 0]:
            _replace_worst(heaps, row, entry)


@kernel
def _strongest(
    part: int, parts: int, heaps: ndarray, all_sums: ndarray, left_starts: ndarray, nodes: ndarray,
    weights: ndarray, starts: ndarray, columns: ndarray, values: ndarray, scale: ndarray,
    hidden_starts: ndarray, hidden: ndarray,
) -> None:  # fmt: skip
    sums, counts = all_sums[part], np.zeros(2048, np.int32)
    touched, scores = np.empty(len(scale) + 1, np.uint32), np.empty(len(scale) + 1, np.float32)
    for row in range(part, len(heaps), parts):
        found, last = np.uint64(0), left_starts[row + 1] - 1
        for at in range(left_starts[row], last + 1):
            ahead, weight = starts[nodes[min(at + 2, last)]], weights[at]
            simd.prefetch(columns, ahead, 32)
            simd.prefetch(values, ahead, 32)
            first, stop = np.uint64(starts[nodes[at]]), np.uint64(starts[nodes[at] + 1])
            if len(scale) > _CACHED:
                for entry in range(first, stop):
                    simd.prefetch(sums, columns[entry], 16)
            for entry in range(first, stop):
                column = np.uint64(columns[entry])
                before, touched[found] = sums[column], column
                found += np.uint64(before == 0)
                after = before + weight * values[entry]
                sums[column] = after if after != 0 else _TOUCHED
        for at in range(hidden_starts[row], hidden_starts[row + 1]):
            sums[hidden[at]] = 0
        keep_best(heaps, row, sums, touched, np.int64(found), scale, scores, counts)


def strongest(
    left: tuple[ndarray, ...], right: tuple[ndarray, ...], k: int, scale: ndarray, *hidden: ndarray
) -> tuple[ndarray, ndarray]:
    """The k largest positive entries in each row of left · right · diag(scale), but the hidden.

    Each matrix is its row starts, columns and values. The product is made one row at a time.
    """
    heaps = empty_heaps(len(left[0]) - 1, k)
    parts = min(THREADS, len(heaps) // 16 + 1)
    sums, scale = scratch.zeros(len(scale), np.float32), np.asarray(scale, np.float32)
    run(
        _strongest,
        heaps,
        sums,
        *left,
        *right,
        scale,
        *hidden,
        work=2000 * int(left[0][-1] - left[0][0]),
        most=parts,
    )
    return unpacked(heaps)
