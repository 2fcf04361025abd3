"""Sums over a history and inner products, for each person's own candidate items only.

Results are [columns, people, candidates]. A candidate of -1 is padding, and gets 0.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import kernel, run, share, summing_kernel

SIGNALS = 8  # one register holds an event's weight under each weighting of the history


@kernel
def _graph_sums(
    part: int, parts: int, out: ndarray, slots: ndarray, owner_starts: ndarray, nodes: ndarray,
    signals: ndarray, starts: ndarray, columns: ndarray, values: ndarray, items: ndarray,
) -> None:  # fmt: skip
    count, slot_of = items.shape[1], slots[part]
    sums, hits = np.zeros((count + 1) * SIGNALS, np.float32), np.empty(4096, np.uint32)
    for person in range(*share(part, parts, len(items))):
        for place in range(count):
            if items[person, place] >= 0:
                slot_of[items[person, place]] = place + 1
        last = owner_starts[person + 1] - 1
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


def graph_sums(
    starts: ndarray, nodes: ndarray, signals: ndarray, graph: Any, items: ndarray,
    out: ndarray | None = None,
) -> ndarray:  # fmt: skip
    """Σ_e signals[e, s] · graph[nodes[e], item] over each person's events, for up to 8 signals."""
    if out is None:
        out = np.empty((signals.shape[1], *items.shape), np.float32)
    if signals.shape[1] < SIGNALS:
        signals = np.hstack([signals, np.zeros((len(signals), SIGNALS - signals.shape[1]), "f")])
    parts = min(2, len(items))
    slots, items = np.zeros((parts, graph.width), np.int32), np.ascontiguousarray(items, np.int32)
    arrays = (starts, nodes, signals, *graph.arrays, items)
    run(_graph_sums, out, slots, *arrays, work=1000 * len(nodes) * (parts - 1), most=parts)
    return out


@summing_kernel
def _dots(
    part: int, parts: int, out: ndarray, table: ndarray, people: ndarray, items: ndarray
) -> None:
    count, width = items.shape[1], table.shape[1]
    for person in range(*share(part, parts, len(items))):
        for place in range(count):
            ahead = items[person, min(place + 4, count - 1)] * width
            for left in range(0, width, 64):
                simd.prefetch(table, ahead + left, 64)
            row = np.uint64(max(items[person, place], 0))
            for query in range(len(out)):
                total = np.float32(0)
                for column in range(width):
                    total += table[row, column] * people[np.uint64(person), query, column]
                out[query, person, place] = total if items[person, place] >= 0 else 0


def dots(table: ndarray, people: ndarray, items: ndarray, out: ndarray | None = None) -> ndarray:
    """table[item] · people[person, q], for each of a person's vectors q."""
    if out is None:
        out = np.empty((people.shape[1], *items.shape), np.float32)
    arrays = (table, np.ascontiguousarray(people), np.ascontiguousarray(items, np.int32))
    run(_dots, out, *arrays, work=out.size * table.shape[1] * (len(items) > 1))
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
