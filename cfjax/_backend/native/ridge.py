"""Ridge regressions of items on their neighbours, in small overlapping blocks.

A block is some items, of which the first few are its targets. Its part of G = RᵀR is stored as a
triangle, and one Cholesky factorisation gives every target's weights.
"""

import numpy as np
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import kernel
from cfjax._backend.native.tiles import LANES, multiply_add

TARGETS = 32  # a block's most
LEAST_PENALTY = 1e-4  # as a share of G_ii; float32 rounding would swallow a much smaller one


@kernel
def gather_blocks(
    order: ndarray, starts: ndarray, neighbours: ndarray, most: int, newcomers: int
) -> tuple[ndarray, ndarray, ndarray]:
    """Blocks of up to `most` items, which hold each item as a target once, with its neighbours.

    A member becomes a target too if it brings at most `newcomers` items with it.
    Returns the members, and each block's start among them and count of targets.
    """
    count = len(starts) - 1
    members, firsts = np.empty(count + len(neighbours), np.int32), np.zeros(count + 1, np.int64)
    targets, homes = np.zeros(count, np.int64), np.full(count, -1, np.int32)
    solved, blocks = np.zeros(count, np.bool_), 0
    for seed in order:
        if solved[seed] or starts[seed] == starts[seed + 1]:
            continue
        first = firsts[blocks]
        members[first], homes[seed] = seed, blocks
        at, end, taken = first, first + 1, 0
        while at < end and taken < TARGETS:
            item = members[at]
            at += 1
            if solved[item]:
                continue
            near, new = neighbours[starts[item] : starts[item + 1]], 0
            for other in near:
                new += homes[other] != blocks
            if taken and (new > newcomers or end - first + new > most):
                continue
            for other in near:
                if homes[other] != blocks:
                    members[end], homes[other] = other, blocks
                    end += 1
            members[at - 1], members[first + taken] = members[first + taken], item
            solved[item] = True
            taken += 1
        targets[blocks], firsts[blocks + 1] = taken, end
        blocks += 1
    return members[: firsts[blocks]], firsts[: blocks + 1], targets[:blocks]


@kernel
def _add_row(
    row: ndarray, item: int, last: int, item_starts: ndarray, users: ndarray, by_item: ndarray,
    user_starts: ndarray, items: ndarray, by_user: ndarray,
) -> None:  # fmt: skip
    """row[j] += G[item, j], for j up to `last`."""
    for at in range(np.uint64(item_starts[item]), np.uint64(item_starts[item + 1])):
        user, weight = users[at], by_item[at]
        for entry in range(np.uint64(user_starts[user]), np.uint64(user_starts[user + 1])):
            if items[entry] > last:
                break
            row[np.uint64(items[entry])] += weight * by_user[entry]


@kernel
def lower_gram(part: int, parts: int, out: ndarray, *matrix: ndarray) -> None:
    """out += G, on and below the diagonal. `matrix` is R's three arrays by item, then by user."""
    for item in range(part, len(out), parts):
        _add_row(out[item], item, item, *matrix)


@kernel
def fill_triangles(
    part: int, parts: int, out: ndarray, offsets: ndarray, members: ndarray, firsts: ndarray,
    place_starts: ndarray, places: ndarray, blocks: ndarray, *matrix: ndarray,
) -> None:  # fmt: skip
    """Makes each row of G once, and hands its entries to all the blocks that hold its item."""
    item_starts, users, _, user_starts, items, _ = matrix
    row = np.zeros(len(place_starts) - 1, np.float32)
    for item in range(part, len(row), parts):
        if place_starts[item] == place_starts[item + 1]:
            continue
        _add_row(row, item, len(row), *matrix)
        for each in range(place_starts[item], place_starts[item + 1]):
            block, place = blocks[each], places[each]
            size, before = firsts[block + 1] - firsts[block], place - firsts[block]
            to = offsets[block] + before * size - before * (before - 1) // 2 - place
            for at in range(place, firsts[block + 1]):
                out[np.uint64(to + at)] = row[np.uint64(members[np.uint64(at)])]
        if item_starts[item + 1] - item_starts[item] > len(row) // 1024:
            row[:] = 0
            continue
        for user in users[item_starts[item] : item_starts[item + 1]]:
            for other in items[user_starts[user] : user_starts[user + 1]]:
                row[np.uint64(other)] = 0


@kernel
def _add_scaled(work: ndarray, to: int, factor: float, source: int, count: int) -> None:
    for lane in range(0, count, 16):
        total = simd.load(work, to + lane, 16)
        total = simd.add_scaled(total, np.float32(factor), simd.load(work, source + lane, 16))
        simd.store(work, to + lane, total)


@kernel
def _invert(work: ndarray, size: int, side: int, floor: float) -> None:
    """From −[A | B] to [U | A⁻¹B], where A = UᵀU is `size` rows in `side` columns.

    No pivot of A is under `floor`, whatever rounding says.
    """
    width = work.shape[1]
    for top in range(0, size, 4):
        left = top // LANES * LANES
        count, at = side + TARGETS - left, top * width + left
        multiply_add(work, at, work, top, 1, width, work, left, 4, top, count)
        for row in range(top, top + 4):
            here = row * width + left
            for above in range(top, row):
                _add_scaled(work, here, work[above, row], above * width + left, count)
            pivot = np.sqrt(max(-work[row, row], np.float32(floor)))
            work[row, row] = -pivot * pivot
            for column in range(np.uint64(left), np.uint64(left + count)):
                work[np.uint64(row), column] *= np.float32(-1) / pivot
    for top in range(size - 4, -1, -4):  # leaves −A⁻¹B
        at, below = top * width + side, top + 4
        multiply_add(
            work, at, work, top * width + below, width, 1, work, below * width + side,
            4, size - below, TARGETS,
        )  # fmt: skip
        for row in range(top + 3, top - 1, -1):
            for under in range(row + 1, below):
                _add_scaled(
                    work, row * width + side, work[row, under], under * width + side, TARGETS
                )
            scale = np.float32(-1) / work[row, row]
            for column in range(np.uint64(side), np.uint64(side + TARGETS)):
                work[np.uint64(row), column] *= scale


@kernel
def solve_blocks(
    part: int, parts: int, weights: ndarray, sources: ndarray, column_starts: ndarray,
    triangles: ndarray, offsets: ndarray, members: ndarray, firsts: ndarray, targets: ndarray,
    penalty: float, most: int,
) -> None:  # fmt: skip
    """Writes each target's column of its block's inverse, as entries from its start on."""
    most = -(-most // LANES) * LANES
    work = np.zeros((most, most + TARGETS + 16), np.float32)  # rows at odd multiples of a line
    for block in range(part, len(targets), parts):
        first, at = firsts[block], offsets[block]
        count = firsts[block + 1] - first
        size, side = -(-count // 4) * 4, -(-count // LANES) * LANES
        for row in range(size):
            line = work[row]
            line[row // LANES * LANES : side + TARGETS] = 0
            for column in range(count - row):
                line[np.uint64(row + column)] = -triangles[np.uint64(at + column)]
            at += count - row
            line[row] -= max(penalty, -LEAST_PENALTY * line[row])
            if row < targets[block]:
                line[side + row] = -1
        _invert(work, size, side, penalty)
        for target in range(targets[block]):
            to = column_starts[members[first + target]]
            for row in range(count):
                sources[to + row] = members[first + row]
                weights[to + row] = -work[row, side + target]


@kernel
def largest(part: int, parts: int, kept: ndarray, starts: ndarray, values: ndarray, k: int) -> None:
    """Marks the k values of each row that lie furthest from 0; of equal ones, the first."""
    for row in range(part, len(starts) - 1, parts):
        line, marks = values[starts[row] : starts[row + 1]], kept[starts[row] : starts[row + 1]]
        # A float's magnitude orders as its bits do, so halving finds the k-th without a sort.
        bits, low, high = line.view(np.int32), 0, 0x7FFFFFFF if len(line) > k else 0
        ties = k
        while low < high:  # the lowest bar that at most k pass
            bar, above = np.int32((low + high) // 2), np.int32(0)
            for at in range(len(bits)):
                above = np.int32(above + (np.int32(bits[at] & 0x7FFFFFFF) > bar))
            if above > k:
                low = int(bar) + 1
                continue
            high, ties = int(bar), k - int(above)
            if not ties:
                break
        for at in range(len(bits)):
            size = bits[at] & 0x7FFFFFFF
            tied = size == high and size > 0 and ties > 0
            marks[at] = size > high or tied
            ties -= tied
