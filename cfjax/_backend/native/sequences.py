"""Kernels that walk a person's events in order."""

import numpy as np
from numpy import float32, ndarray

from cfjax._backend.native.best import keep_best
from cfjax._backend.native.threads import kernel


@kernel
def merge_events(
    new_starts: ndarray, new_items: ndarray, signals: ndarray, slot_of: ndarray, starts: ndarray,
    items: ndarray, weights: ndarray, times: ndarray, by_place: ndarray, moment: float, depth: int,
) -> int:  # fmt: skip
    """Each person's latest `depth` distinct liked items, newest first, with their signals.

    Signal 0 is an item's weight. The rest are shares: the rows of `by_place`, then one that fades
    with a power of the age, then the last visit's. Returns the number of entries.
    """
    used, fades = 0, len(by_place)
    for person in range(len(starts) - 1):
        first, place, latest = used, 0, 0
        for event in range(starts[person + 1] - 1, starts[person] - 1, -1):
            if weights[event] <= 0 or (used - first == depth and slot_of[items[event]] == 0):
                continue
            if slot_of[items[event]] == 0:
                new_items[used], used = items[event], used + 1
                slot_of[items[event]] = used
            row = signals[slot_of[items[event]] - 1]
            row[0] += weights[event]
            if fades:
                latest = latest if place else times[event]
                age = float32((latest - times[event]) / moment)
                for fade in range(fades):
                    row[1 + fade] += by_place[fade, min(place, by_place.shape[1] - 1)]
                row[1 + fades] += float32(1) / np.sqrt(float32(1) + age)
                row[2 + fades] += float32(1) / (float32(1) + age * age)
            place += 1
        for signal in range(1, (3 + fades) * (fades > 0)):
            total = float32(1e-20)
            for entry in range(first, used):
                total += signals[entry, signal]
            for entry in range(first, used):
                signals[entry, signal] /= total
        total = float32(0)
        for entry in range(first, used):
            slot_of[new_items[entry]] = 0
            if signals[entry, 0] != 1:  # counts and hours have long tails
                signals[entry, 0] = np.log2(float32(1) + signals[entry, 0])
            total += signals[entry, 0]
        for entry in range(first, used):
            signals[entry, 0] /= np.sqrt(total)
        new_starts[person + 1] = used
    return used


@kernel
def transitions(
    part: int, parts: int, heaps: ndarray, all_sums: ndarray, item_starts: ndarray,
    events: ndarray, reach: ndarray, items: ndarray, times: ndarray, by_gap: ndarray, step: int,
    moment: float, scale: ndarray, first_item: int,
) -> None:  # fmt: skip
    """For each item, the strongest of those that follow it (`step` 1) or come before it (-1).

    `events` lists each item's events, and `reach` how many more its user has in that direction.
    """
    sums, counts = all_sums[part], np.zeros(2048, np.int32)
    touched, scores = np.empty(len(scale) + 1, np.uint32), np.empty(len(scale) + 1, float32)
    per_moment = float32(1 / moment)
    for row in range(part, len(heaps), parts):
        found = np.uint64(0)
        for event in events[item_starts[first_item + row] : item_starts[first_item + row + 1]]:
            for gap in range(min(len(by_gap), reach[event])):
                other = np.uint64(event + step * (gap + 1))
                wait = float32(1) + float32(abs(times[other] - times[event])) * per_moment
                column = np.uint64(items[other])
                touched[found] = column
                found += np.uint64(sums[column] == 0)
                sums[column] += by_gap[gap] / np.sqrt(np.sqrt(np.sqrt(wait)))
        sums[first_item + row] = 0
        keep_best(heaps, row, sums, touched, np.int64(found), scale, scores, counts)


@kernel
def repeats(
    out: ndarray, slot_of: ndarray, starts: ndarray, items: ndarray, weights: ndarray,
    times: ndarray, now: ndarray, span: float, usual_gaps: ndarray, candidates: ndarray,
) -> None:  # fmt: skip
    """The columns of `terms.Repeats`, for candidates that their person has had. `out` is zero.

    Events with one time are a visit.
    """
    fades, recent = (0.6, 0.88, 0.97), np.empty(3, float32)
    for person in range(len(candidates)):
        for place in range(candidates.shape[1]):
            if candidates[person, place] >= 0:
                slot_of[candidates[person, place]] = place + 1
        own, last = out[:, person], starts[person + 1] - 1
        visits, slow, fast, ago = 0, 1.0, 1.0, 0.0
        earliest = np.zeros(candidates.shape[1], float32)
        for event in range(last, starts[person] - 1, -1):
            if event == last or times[event] != times[event + 1]:
                for fade in range(3):
                    recent[fade] = max(recent[fade] * fades[fade], 1e-20) if visits else 1
                visits, ago = visits + 1, max(now[person] - times[event], 0) / span
                slow, fast = 0.5 ** (ago / 0.3), 0.5 ** (ago / 0.05)
            place = slot_of[items[event]] - 1
            if place < 0 or weights[event] <= 0:
                continue
            if own[0, place] == 0:
                own[6, place], own[7, place] = 1 / visits, 1 / (ago + 0.003)
            own[0, place], earliest[place] = own[0, place] + 1, ago
            own[1, place], own[2, place] = own[1, place] + slow, own[2, place] + fast
            for fade in range(3):
                own[3 + fade, place] += recent[fade] * (1 - fades[fade])
        for place in range(candidates.shape[1]):
            if own[0, place] > 0:
                since, usual = 1 / own[7, place] - 0.003, usual_gaps[candidates[person, place]]
                gap = (earliest[place] - since + usual + 1e-3) / own[0, place]
                own[8, place], own[9, place] = own[0, place] / visits, gap / (gap + since)
        for place in range(candidates.shape[1]):  # a candidate may be given twice
            for column in range(len(own) * (candidates[person, place] >= 0)):
                own[column, place] = own[column, slot_of[candidates[person, place]] - 1]
        for place in range(candidates.shape[1]):
            slot_of[max(candidates[person, place], 0)] = 0
