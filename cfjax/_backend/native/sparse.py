"""Sparse products and look-ups on the CPU."""

import functools
from typing import Any

import numpy as np
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import THREADS, kernel, run, share, summing_kernel

# Rows are fetched this many entries ahead, which makes speed independent of the order of ids.
_AHEAD = 24


def _lanes(width: int) -> int:
    return next(lanes for lanes in (64, 32, 8, 1) if lanes <= width)


@functools.cache
def _product_kernel(lanes: int) -> Any:
    @kernel
    def product_rows(
        part: int, parts: int, out: ndarray, starts: ndarray, columns: ndarray, values: ndarray,
        factors: ndarray, x: ndarray, first: ndarray, second: ndarray, third: ndarray,
    ) -> None:  # fmt: skip
        width, last = x.shape[1], len(columns) - 1
        begin, end = _balanced_rows(part, parts, starts), _balanced_rows(part + 1, parts, starts)
        for tile in range(0, width, lanes):
            left = min(tile, width - lanes)  # the last tile overlaps the one before
            for row in range(begin, end):
                total, here = simd.zeros(x, lanes), row * width + left
                simd.prefetch(out, here + 3 * width, lanes)
                if len(factors) > 1:
                    simd.prefetch(first, here + 3 * width, lanes)
                if len(factors) > 2:
                    simd.prefetch(second, here + 3 * width, lanes)
                if len(factors) > 3:
                    simd.prefetch(third, here + 3 * width, lanes)
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    if lanes > 1:
                        ahead = np.uint64(min(int(np.int64(entry)) + _AHEAD, last))
                        simd.prefetch(x, columns[ahead] * width + left, lanes)
                    source = simd.load(x, columns[entry] * width + left, lanes)
                    total = simd.add_scaled(total, values[entry], source)
                total = simd.add_scaled(simd.zeros(x, lanes), factors[0], total)
                if len(factors) > 1:
                    total = simd.add_scaled(total, factors[1], simd.load(first, here, lanes))
                if len(factors) > 2:
                    total = simd.add_scaled(total, factors[2], simd.load(second, here, lanes))
                if len(factors) > 3:
                    total = simd.add_scaled(total, factors[3], simd.load(third, here, lanes))
                simd.store(out, here, total)

    return product_rows


@kernel
def _balanced_rows(part: int, parts: int, starts: ndarray) -> int:
    """The first row of a part, when writing a row costs as much as reading four entries."""
    low, high = 0, len(starts) - 1
    goal = (starts[high] + 4 * high) * part // parts
    while low < high:
        middle = (low + high) // 2
        if starts[middle] + 4 * middle < goal:
            low = middle + 1
        else:
            high = middle
    return low


def product(
    out: ndarray, starts: ndarray, columns: ndarray, values: ndarray, factors: ndarray,
    x: ndarray, *addends: ndarray,
) -> None:  # fmt: skip
    """out = factors[0] · A x + Σ factors[1 + m] · addends[m], for up to three addends."""
    padded = (*addends, x, x, x)[:3]
    work = len(columns) * max(x.shape[1], 8) + out.size
    rows = _product_kernel(_lanes(x.shape[1]))
    run(rows, out, starts, columns, values, factors, x, *padded, work=work)


@summing_kernel
def _accumulate(
    part: int, parts: int, out: ndarray, targets: ndarray, sources: ndarray, values: ndarray,
    x: ndarray,
) -> None:  # fmt: skip
    # Each part owns interleaved runs of target rows, so no two threads write to one row.
    width, mask = x.shape[1], parts - 1
    for begin in range(64 * part, len(out), 64 * parts):
        out[begin : begin + 64] = 0
    mine = np.empty(4096, np.int64)
    for begin in range(0, len(targets), len(mine)):
        count = 0
        for entry in range(begin, min(begin + len(mine), len(targets))):
            mine[count] = entry
            count += (targets[entry] >> 6) & mask == part
        for position in range(count):
            ahead, entry = mine[min(position + 8, count - 1)], mine[position]
            simd.prefetch(x, sources[ahead] * width, 64)
            simd.prefetch(out, targets[ahead] * width, 64)
            to, source, value = targets[entry] * width, sources[entry] * width, values[entry]
            for left in range(0, width - 15, 16):
                total = simd.load(out, to + left, 16)
                total = simd.add_scaled(total, value, simd.load(x, source + left, 16))
                simd.store(out, to + left, total)
            for left in range(width - width % 16, width):
                out[targets[entry], left] += value * x[sources[entry], left]


def accumulate(
    out: ndarray, targets: ndarray, sources: ndarray, values: ndarray, x: ndarray
) -> None:
    """out[t] = Σ value · x[source] over the entries whose target is t."""
    large = len(targets) * x.shape[1] + out.size > 1 << 21
    parts = 1 << (THREADS.bit_length() - 1) if large else 1
    run(_accumulate, out, targets, sources, values, x, work=1 << 62, most=parts)


@summing_kernel
def _dots(
    part: int, parts: int, out: ndarray, left: ndarray, right: ndarray, a: ndarray, b: ndarray
) -> None:
    begin, end = share(part, parts, len(out))
    width = a.shape[1]
    for pair in range(begin, end):
        ahead = min(pair + 8, end - 1)
        simd.prefetch(a, left[ahead] * width, 64)
        simd.prefetch(b, right[ahead] * width, 64)
        one, other = np.uint64(left[pair]), np.uint64(right[pair])
        total = out.dtype.type(0)
        for column in range(width):
            total += a[one, column] * b[other, column]
        out[pair] = total


def dots_between(out: ndarray, left: ndarray, right: ndarray, a: ndarray, b: ndarray) -> None:
    """out[p] = a[left[p]] · b[right[p]]."""
    run(_dots, out, left, right, a, b, work=len(out) * a.shape[1])


def dots(out: ndarray, table: ndarray, left: ndarray, right: ndarray) -> None:
    """out[p] = table[left[p]] · table[right[p]]."""
    dots_between(out, left, right, table, table)


@kernel
def _contains(
    part: int, parts: int, out: ndarray, starts: ndarray, columns: ndarray, rows: ndarray,
    wanted: ndarray,
) -> None:  # fmt: skip
    # A small hash table of the group's wanted columns, chained since they may repeat.
    count = wanted.shape[1]
    heads, links = np.empty(1 << 13, np.int32), np.empty(count, np.int32)
    begin, end = share(part, parts, len(rows))
    for group in range(begin, end):
        out[group] = False
        heads[:] = -1
        for slot in range(count):
            bucket = wanted[group, slot] & 8191
            links[slot], heads[bucket] = heads[bucket], slot
        for member in range(rows.shape[1]):
            simd.prefetch(columns, starts[rows[group, min(member + 4, rows.shape[1] - 1)]], 32)
            low, high = starts[rows[group, member]], starts[rows[group, member] + 1]
            if high - low > 32 * count:  # a hub: searching its row beats reading it
                for slot in range(count):
                    first, stop = low, high - 1
                    while first < stop:
                        middle = (first + stop) // 2
                        if columns[middle] < wanted[group, slot]:
                            first = middle + 1
                        else:
                            stop = middle
                    out[group, member, slot] = columns[first] == wanted[group, slot]
                continue
            for entry in range(np.uint64(low), np.uint64(high)):
                slot = heads[np.uint64(columns[entry] & 8191)]
                while slot >= 0:
                    if wanted[group, slot] == columns[entry]:
                        out[group, member, slot] = True
                    slot = links[slot]


def contains(
    out: ndarray, starts: ndarray, columns: ndarray, rows: ndarray, wanted: ndarray
) -> None:
    """out[g, r, m] tells whether row rows[g, r] has an entry in column wanted[g, m]."""
    run(_contains, out, starts, columns, rows, wanted, work=out.size)


@kernel
def _spread(
    part: int, parts: int, out: ndarray, starts: ndarray, columns: ndarray, values: ndarray,
    rows: ndarray, lanes: ndarray, weights: ndarray,
) -> None:  # fmt: skip
    # Each part owns whole cache lines of every output row.
    begin, end = share(part, parts, -(-out.shape[1] // 16))
    begin, end = 16 * begin, min(16 * end, out.shape[1])
    for row in range(len(out)):
        for lane in range(np.uint64(begin), np.uint64(end)):
            out[row, lane] = 0
    for at in range(len(rows)):
        if weights[at] != 0 and begin <= lanes[at] < end:
            for entry in range(np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1])):
                out[np.uint64(columns[entry]), np.uint64(lanes[at])] += weights[at] * values[entry]


def spread(out: ndarray, *arrays: ndarray) -> None:
    """out = Aᵀ X, for the sparse X whose entries are X[rows[e], lanes[e]] = weights[e]."""
    run(_spread, out, *arrays, work=4 * out.size, most=min(THREADS, -(-out.shape[1] // 16)))
