"""Thins ranked lists, so that no value of an attribute passes its limit."""

import numpy as np
from numpy import ndarray

from cfjax._backend.native.threads import kernel


@kernel
def _thin(
    kept: ndarray, kept_scores: ndarray, items: ndarray, scores: ndarray, starts: ndarray,
    values: ndarray, room: ndarray,
) -> None:  # fmt: skip
    for person in range(len(items)):
        found = 0
        for place in range(items.shape[1]):
            item = items[person, place]
            if item < 0 or found == kept.shape[1]:
                break
            fits = True
            for entry in range(starts[item], starts[item + 1]):
                fits &= room[values[entry]] > 0
            if fits:
                kept[person, found], kept_scores[person, found] = item, scores[person, place]
                found += 1
                for entry in range(starts[item], starts[item + 1]):
                    room[values[entry]] -= 1
        for place in range(found):
            for entry in range(starts[kept[person, place]], starts[kept[person, place] + 1]):
                room[values[entry]] += 1


def within_limits(
    items: ndarray, scores: ndarray, k: int, starts: ndarray, values: ndarray, limits: ndarray
) -> tuple[ndarray, ndarray]:
    """The first k of each list that fit. Item i has `values[starts[i] : starts[i + 1]]`."""
    kept = np.full((len(items), k), -1, np.int32), np.full((len(items), k), -np.inf, np.float32)
    ranked = np.ascontiguousarray(items, np.int32), np.ascontiguousarray(scores, np.float32)
    _thin(*kept, *ranked, starts, values, limits.copy())
    return kept
