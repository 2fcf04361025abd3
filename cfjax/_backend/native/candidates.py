"""Sums over a history and inner products, for each person's own candidate items only.

Results are [columns, people, candidates]. A candidate of -1 is padding, and gets 0.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from cfjax._backend.native import scratch, simd
from cfjax._backend.native.threads import THREADS, kernel, run, share, summing_kernel

SIGNALS = 8  # one register holds an event's weight under each weighting of the history


@kernel
def _graph_sums(
    part: int, parts: int, out: ndarray, slots: ndarray, owner_starts: ndarray, nodes: ndarray,
    signals: ndarray, starts: ndarray, columns: ndarray, values: ndarray, items: ndarray,
    depth: int,
) -> None:  # fmt: skip
    count, slot_of = items.shape[1], slots[part]
    sums, hits = np.zeros((count + 1) * SIGNALS, np.float32), np.empty(1024, np.uint32)
    for person in range(*share(part, parts, len(items))):
        for place in range(count):
            if items[person, place] >= 0:
                slot_of[items[person, place]] = place + 1
        last = min(owner_starts[person + 1], owner_starts[person] + depth) - 1
        for event in range(owner_starts[person], last + 1):
            ahead = starts[nodes[min(event + 2, last)]]
            simd.prefetch(columns, ahead, 64)
            simd.prefetch(values, ahead, 64)
            weights = simd.load(signals, event * SIGNALS, SIGNALS)
            for first in range(starts[nodes[event]], starts[nodes[event] + 1], len(hits)):
                # Few entries are candidates, and a branch on each would be mispredicted.
                found, stop = np.uint64(0), min(first + len(hits), starts[nodes[event] + 1])
                for entry in range(np.uint64(first), np.uint64(stop)):
                    hits[found] = entry
                    found += np.uint64(slot_of[np.uint64(columns[entry])] != 0)
                for hit in range(found):
                    at = slot_of[np.uint64(columns[hits[hit]])] * SIGNALS
                    total = simd.load(sums, at, SIGNALS)
                    simd.store(sums, at, simd.add_scaled(total, values[hits[hit]], weights))
        for place in range(count):
            at = slot_of[items[person, place]] * SIGNALS if items[person, place] >= 0 else 0
            for signal in range(len(out)):
                out[signal, person, place] = sums[at + signal]
        for place in range(count):
            slot_of[items[person, place]] = 0
        for at in range(len(sums)):
            sums[at] = 0


def _widened(signals: ndarray) -> ndarray:
    if signals.shape[1] == SIGNALS:
        return signals
    wide = np.zeros((len(signals), SIGNALS), np.float32)
    wide[:, : signals.shape[1]] = signals
    return wide


def graph_sums(
    starts: ndarray, nodes: ndarray, signals: ndarray, graph: Any, items: ndarray,
    count: int = SIGNALS, depth: int = 1 << 30,
) -> ndarray:  # fmt: skip
    """Σ_e signals[e, s] · graph[nodes[e], item] over each person's first `depth` entries e.

    It gives the first `count` signals, of at most 8.
    """
    out = np.empty((min(count, signals.shape[1]), *items.shape), np.float32)
    arrays = (starts, nodes, _widened(signals), *graph.arrays, np.ascontiguousarray(items, "i4"))
    work, parts = 1000 * len(nodes), min(THREADS, len(items) // 64)
    run(_graph_sums, out, scratch.zeros(graph.width), *arrays, depth, work=work, most=parts)
    return out


@kernel
def _overlaps(
    out: ndarray, slot_of: ndarray, owner_starts: ndarray, nodes: ndarray, signals: ndarray,
    starts: ndarray, columns: ndarray, values: ndarray, items: ndarray,
) -> None:  # fmt: skip
    for person in range(len(items)):
        room, used = 1, 0
        for event in range(owner_starts[person], owner_starts[person + 1]):
            room += starts[nodes[event] + 1] - starts[nodes[event]]
        sums, touched = np.zeros(room * SIGNALS, np.float32), np.empty(room, np.uint32)
        for event in range(owner_starts[person], owner_starts[person + 1]):
            weights = simd.load(signals, event * SIGNALS, SIGNALS)
            for entry in range(starts[nodes[event]], starts[nodes[event] + 1]):
                if slot_of[columns[entry]] == 0:
                    touched[used], used = columns[entry], used + 1
                    slot_of[columns[entry]] = used
                at = slot_of[columns[entry]] * SIGNALS
                total = simd.add_scaled(simd.load(sums, at, SIGNALS), values[entry], weights)
                simd.store(sums, at, total)
        result = np.empty(SIGNALS, np.float32)
        for place in range(items.shape[1]):
            item, total = items[person, place], simd.zeros(sums, SIGNALS)
            for entry in range(starts[max(item, 0)], starts[item + 1]):
                shared = simd.load(sums, slot_of[columns[entry]] * SIGNALS, SIGNALS)
                total = simd.add_scaled(total, values[entry], shared)
            simd.store(result, 0, total)
            for signal in range(len(out)):
                out[signal, person, place] = result[signal]
        for at in range(used):
            slot_of[touched[at]] = 0


def overlaps(
    starts: ndarray, nodes: ndarray, signals: ndarray, features: Any, items: ndarray, count: int
) -> ndarray:
    """As `graph_sums` on the graph features @ featuresᵀ, which is never formed."""
    out = np.empty((count, *items.shape), np.float32)
    slots = scratch.zeros(features.width)[0]
    _overlaps(out, slots, starts, nodes, _widened(signals), *features.arrays, items)
    return out


@kernel
def _codes(out: ndarray, starts: ndarray, nodes: ndarray, signals: ndarray, table: ndarray) -> None:
    width = table.shape[1]
    for person in range(len(out)):
        for event in range(starts[person], starts[person + 1]):
            row = nodes[event] * width
            simd.prefetch(table, nodes[min(event + 2, len(nodes) - 1)] * width, 64)
            for signal in range(out.shape[1]):
                to, weight = (person * out.shape[1] + signal) * width, signals[event, signal]
                for left in range(0, width * (abs(weight) > 1e-6), 16):
                    total = simd.load(out, to + left, 16)
                    total = simd.add_scaled(total, weight, simd.load(table, row + left, 16))
                    simd.store(out, to + left, total)


def codes(starts: ndarray, nodes: ndarray, signals: ndarray, table: ndarray, count: int) -> ndarray:
    """Σ_e signals[e, s] · table[nodes[e]], as [people, count, width], for a width of 16 n."""
    out = np.zeros((len(starts) - 1, count, table.shape[1]), np.float32)
    _codes(out, starts, nodes, signals, table)
    return out


@kernel
def _dots(out: ndarray, table: ndarray, people: ndarray, bands: ndarray, items: ndarray) -> None:
    (vectors, width), count, flat = people.shape[1:], items.shape[1], table.reshape(-1)
    queries, four = np.zeros((width, 16), np.float32), np.empty((4, 16), np.float32)
    for person in range(len(items)):
        own = items[person]
        for vector in range(vectors):
            for k in range(width):
                queries[k, vector + vectors * bands[k]] = people[person, vector, k]
        for first in range(0, count, 4):
            for place in range(first + 4, min(first + 8, count)):
                for left in range(0, width, 64):
                    simd.prefetch(table, own[place] * width + left, 64)
            a, b = max(own[first], 0) * width, max(own[min(first + 1, count - 1)], 0) * width
            c = max(own[min(first + 2, count - 1)], 0) * width
            d = max(own[min(first + 3, count - 1)], 0) * width
            ta = tb = tc = td = simd.zeros(queries, 16)
            for k in range(width):
                query = simd.load(queries, 16 * k, 16)
                ta = simd.add_scaled(ta, flat[np.uint64(a + k)], query)
                tb = simd.add_scaled(tb, flat[np.uint64(b + k)], query)
                tc = simd.add_scaled(tc, flat[np.uint64(c + k)], query)
                td = simd.add_scaled(td, flat[np.uint64(d + k)], query)
            simd.store(four, 0, ta)
            simd.store(four, 16, tb)
            simd.store(four, 32, tc)
            simd.store(four, 48, td)
            for place in range(first, min(first + 4, count)):
                for column in range(len(out)):
                    out[column, person, place] = four[place - first, column] * (own[place] >= 0)


def dots(table: ndarray, people: ndarray, items: ndarray, bands: ndarray | None = None) -> ndarray:
    """table[item] · people[person, v], for each band of the table's columns and each vector v.

    `bands` gives each column's band, in ascending order. Bands × vectors is at most 16.
    """
    bands = np.zeros(table.shape[1], np.int32) if bands is None else bands
    out = np.empty(((int(bands[-1]) + 1) * people.shape[1], *items.shape), np.float32)
    table, people = np.ascontiguousarray(table), np.ascontiguousarray(people)
    _dots(out, table, people, bands, np.ascontiguousarray(items, np.int32))
    return out


@kernel
def _merged(out: ndarray, taken: ndarray, lists: ndarray, order: ndarray) -> None:
    for person in range(len(out)):
        found = 0
        for place in order:
            item = lists[person, place]
            if item >= 0 and found < out.shape[1] and not taken[item]:
                out[person, found], taken[item] = item, 1
                found += 1
        for at in range(found):
            taken[out[person, at]] = 0


def merged(lists: ndarray, order: ndarray, count: int, catalogue: int) -> ndarray:
    """The first `count` distinct items of each row of `lists`, visiting its places in an order."""
    out = np.full((len(lists), count), -1, np.int32)
    _merged(out, scratch.zeros(catalogue)[0], lists, order)
    return out


@summing_kernel
def _all_dots(part: int, parts: int, out: ndarray, table: ndarray, vector: ndarray) -> None:
    for row in range(*share(part, parts, len(table))):
        total = np.float32(0)
        for column in range(len(vector)):
            total += table[np.uint64(row), column] * vector[column]
        out[row, 0] = total


def all_dots(table: ndarray, vector: ndarray) -> ndarray:
    """table @ vector for one column, where a tiled product would be nearly all padding."""
    out = np.empty((len(table), 1), np.float32)
    run(
        _all_dots,
        out,
        np.ascontiguousarray(table, "f"),
        vector.astype("f").ravel(),
        work=table.size // 2,
    )
    return out


@kernel
def _faded_counts(
    out: ndarray, starts: ndarray, ticks: ndarray, counts: ndarray, now: ndarray, fades: ndarray,
    items: ndarray,
) -> None:  # fmt: skip
    result = np.empty(SIGNALS, np.float32)
    for person in range(len(items)):
        for place in range(items.shape[1]):
            item, total = items[person, place], simd.zeros(fades, SIGNALS)
            for entry in range(np.uint64(starts[max(item, 0)]), np.uint64(starts[item + 1])):
                if ticks[entry] > now[person]:
                    break
                fade = simd.load(fades, (now[person] - ticks[entry]) * SIGNALS, SIGNALS)
                total = simd.add_scaled(total, counts[entry], fade)
            simd.store(result, 0, total)
            for signal in range(SIGNALS):
                out[signal, person, place] = result[signal]


def faded_counts(counts: Any, now: ndarray, fades: ndarray, items: ndarray) -> ndarray:
    """Σ_t counts[item, t] · fades[now − t] over the sorted ticks t up to each person's now."""
    out = np.empty((SIGNALS, *items.shape), np.float32)
    _faded_counts(out, *counts.arrays, now, fades, np.ascontiguousarray(items, np.int32))
    return out
