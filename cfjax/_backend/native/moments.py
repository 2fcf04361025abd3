"""Finds moments in other people's sequences that are like a person's present one."""

import numpy as np
from numpy import float32, ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import kernel

LANES = 8
_CONTEXT, _AHEAD, _MOST_MOMENTS = 16, 10, 600


@kernel
def votes(
    out: ndarray, slot_of: ndarray, own_starts: ndarray, own: ndarray, now: ndarray,
    item_starts: ndarray, events: ndarray, before: ndarray, after: ndarray, items: ndarray,
    times: ndarray, by_place: ndarray, by_gap: ndarray, candidates: ndarray, first: int, stop: int,
) -> None:  # fmt: skip
    """What came next, among the items that the person lacks, at the moments of their latest items.

    `own` is each person's items, newest first, of which places `first` to `stop` are looked up.
    `events` lists each item's events, which have `before` and `after` more of their user's.
    A moment's weight in each lane is a power of how much its context has in common with the
    person's, or its nearness in time. `by_place` and `by_gap` are [places or gaps, lanes].
    """
    count, half = candidates.shape[1], len(slot_of) // 2
    sums, part = np.empty((count + 1) * LANES, float32), np.empty((count + 1, LANES), float32)
    weights, totals = np.empty(LANES, float32), np.empty(LANES, float32)
    fades = np.zeros(258, float32)
    for place in range(1, len(fades)):
        fades[place] = np.exp(float32(1 - place) / float32(10)) + float32(0.03)
    for person in range(len(candidates)):
        mine = own[own_starts[person] : own_starts[person + 1]]
        for place in range(len(mine)):
            slot_of[half + mine[place]] = min(place + 1, len(fades) - 1)
        for place in range(count):
            if candidates[person, place] >= 0:
                slot_of[candidates[person, place]] = place + 1
        for at in range(len(sums)):
            sums[at] = 0
        for anchor in range(first, min(stop, len(mine))):
            low, high = item_starts[mine[anchor]], item_starts[mine[anchor] + 1]
            simd.store(totals, 0, simd.zeros(sums, LANES))
            for at in range(count + 1):
                simd.store(part, at * LANES, simd.zeros(sums, LANES))
            stride = (high - low) // (_MOST_MOMENTS // (1 + anchor)) + 1
            for at in range(low, high, stride):
                ahead = events[min(at + 3 * stride, high - 1)]
                simd.prefetch(items, ahead - _CONTEXT, 32)
                event, common, gap = events[at], float32(0.1), 0
                for back in range(1, min(_CONTEXT, before[at]) + 1):
                    common += fades[np.uint64(slot_of[half + items[event - back]])] * fades[back]
                for step in range(1, min(_AHEAD, after[at]) + 1):
                    common += fades[np.uint64(slot_of[half + items[event + step]])] * fades[step]
                near = float32(1) / (float32(1) + float32(100) * abs(times[at] - now[person]))
                square = common * common
                weights[0], weights[1], weights[2], weights[3] = 1, square, square, square * square
                weights[4], weights[5], weights[6], weights[7] = near, near * square, square, common
                for lane in range(LANES):
                    totals[lane] += weights[lane]
                for step in range(1, min(_AHEAD, after[at]) + 1):
                    item = items[event + step]
                    if slot_of[half + item] == 0:
                        votes, shares = part[slot_of[item]], by_gap[gap]
                        for lane in range(LANES):
                            votes[lane] += weights[lane] * shares[lane]
                        gap += 1
            for lane in range(LANES):
                weights[lane] = by_place[anchor, lane] / (totals[lane] + float32(1))
            for at in range(count + 1):
                for lane in range(LANES):
                    sums[at * LANES + lane] += weights[lane] * part[at, lane]
        for place in range(count):
            item = candidates[person, place]
            for lane in range(LANES):
                out[lane, person, place] = sums[slot_of[item] * LANES + lane] if item >= 0 else 0
        for place in range(count):
            slot_of[max(candidates[person, place], 0)] = 0
        for item in mine:
            slot_of[half + item] = 0
