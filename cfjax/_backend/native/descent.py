"""Adam's steps on `Auto`'s network. One shortlist's forward and backward pass stay in the cache."""

import numpy as np
from numpy import float32, ndarray

from cfjax._backend.native.threads import summing_kernel
from cfjax._backend.native.tiles import multiply_add

UNITS = 32
QUANTUM = 1 / 16  # standardised columns are kept as bytes, in steps of this


@summing_kernel
def gradient(
    slopes: ndarray, weights: ndarray, columns: ndarray, gains: ndarray, logs: ndarray,
    rows: ndarray,
) -> None:  # fmt: skip
    """Adds the gradient of Σ gains · softplus(log Σ exp(scores + logs) − score) over some rows.

    `weights` is `inner` by rows, `outer` and `linear`, end to end. A column of ones gives the bias.
    """
    (width, names), tall = columns.shape[1:], columns.shape[2] * UNITS
    inner, inner_slopes = weights[:tall].reshape(names, UNITS), slopes[:tall].reshape(names, UNITS)
    outer, outer_slopes = weights[tall : tall + UNITS], slopes[tall : tall + UNITS]
    linear, linear_slopes = weights[tall + UNITS :], slopes[tall + UNITS :]
    x, hidden = np.empty((width, names), float32), np.empty((width, UNITS), float32)
    scores, pulls, odds = (
        np.empty(width, float32),
        np.empty(width, float32),
        np.empty(width, float32),
    )
    for row in rows:
        for place in range(width):
            source, line, total = columns[row, place], x[place], float32(0)
            for name in range(names):
                line[name] = float32(source[name]) * float32(QUANTUM)
                total += line[name] * linear[name]
            scores[place], pulls[place] = total, 0
            for unit in range(hidden.shape[1]):
                hidden[place, unit] = 0
        multiply_add(hidden, 0, x, 0, names, 1, inner, 0, width, names, UNITS)
        for place in range(width):
            total = float32(0)
            for unit in range(len(outer)):
                total += max(hidden[place, unit], float32(0)) * outer[unit]
            scores[place] += total
        for task in range(gains.shape[1]):
            peak, wrong, pushed = float32(-1e3), float32(1e-30), float32(0)
            for place in range(width):
                peak = max(peak, scores[place] + logs[row, task, place])
            for place in range(width):
                odds[place] = np.exp(
                    max(scores[place] + logs[row, task, place] - peak, float32(-50))
                )
                wrong += odds[place]
            for place in range(width):
                if gains[row, task, place] > 0:
                    right = np.exp(min(scores[place] - peak, float32(50)))
                    pull = gains[row, task, place] * wrong / (wrong + right)
                    pulls[place] -= pull
                    pushed += pull
            for place in range(width):
                pulls[place] += pushed / wrong * odds[place] * (odds[place] > 1e-9)
        for place in range(width):
            pull, line, units = pulls[place], x[place], hidden[place]
            for name in range(names):
                linear_slopes[name] += pull * line[name]
            for unit in range(len(outer)):
                outer_slopes[unit] += pull * max(units[unit], float32(0))
                units[unit] = pull * outer[unit] if units[unit] > 0 else float32(0)
        multiply_add(inner_slopes, 0, x, 0, 1, names, hidden, 0, names, width, UNITS)


@summing_kernel
def descend(
    state: ndarray, start: ndarray, columns: ndarray, gains: ndarray, logs: ndarray,
    batches: ndarray, rates: ndarray, decay: float, done: int,
) -> None:  # fmt: skip
    """A step for each batch of rows. `state` is the weights and Adam's two moments.

    Each step also takes the weights `decay` × its rate of the way back to `start`.
    """
    weights, mean, square, slopes = state[0], state[1], state[2], np.zeros(len(start), float32)
    for step in range(len(batches)):
        gradient(slopes, weights, columns, gains, logs, batches[step])
        first, second = 1 - 0.9 ** (done + step + 1.0), 1 - 0.99 ** (done + step + 1.0)
        rate, back = float32(rates[step] * second**0.5 / first), float32(rates[step] * decay)
        for at in range(len(weights)):
            mean[at] += float32(0.1) * (slopes[at] + float32(1e-20) - mean[at])
            square[at] += float32(0.01) * (slopes[at] * slopes[at] + float32(1e-14) - square[at])
            weights[at] -= rate * mean[at] / np.sqrt(square[at]) + back * (weights[at] - start[at])
            slopes[at] = 0
