"""The three-term recurrence behind every filter, on arrays of any kind. It needs no JAX."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

Numbers = Any  # a scalar, a sequence, or a NumPy or JAX array
Operator = Any  # anything with `@`


def multiply_add(
    operator: Operator, factor: Numbers, x: Numbers, addends: Sequence[tuple[Numbers, Numbers]]
) -> Numbers:
    """factor · (operator @ x) + Σ c · y over the addends (c, y), in one pass where offered."""
    if hasattr(operator, "multiply_add"):
        return operator.multiply_add(factor, x, addends)
    return sum((c * y for c, y in addends), factor * (operator @ x))


def unroll(
    scale: Numbers,
    shift: Numbers | None,
    damping: Numbers | None,
    operator: Operator,
    x: Numbers,
    forcing: Numbers | None = None,
    perturb: Callable[[int, Numbers], Numbers] | None = None,
) -> Iterator[Numbers]:
    """Yields y_1..y_K of y_{k+1} = (scale_k X + shift_k) y_k − damping_k y_{k−1} + f_{k+1} x.

    It starts from y_0 = f_0 x. Each y is kept as a gain and an array, so y_0 costs no pass.
    """
    gain, current = (1 if forcing is None else forcing[0]), x
    previous_gain, previous = 0, x
    for k in range(len(scale)):
        addends = []
        if shift is not None:
            addends.append((shift[k] * gain, current))
        if damping is not None and k > 0:
            addends.append((-damping[k] * previous_gain, previous))
        if forcing is not None:
            addends.append((forcing[k + 1], x))
        following = multiply_add(operator, scale[k] * gain, current, addends)
        if perturb is not None:
            following = perturb(k + 1, following)
        yield following
        previous_gain, previous, gain, current = gain, current, 1, following


def clenshaw(
    scale: Numbers,
    shift: Numbers | None,
    damping: Numbers | None,
    weights: Numbers,
    operator: Operator,
    x: Numbers,
) -> Numbers:
    """Σ_k weights_k P_k(operator) x: the recurrence run backwards, forced by the weights."""
    if not len(scale):
        return weights[0] * x
    shift = None if shift is None else shift[::-1]
    damping = None if damping is None else damping[-np.arange(len(scale))]
    for result in unroll(scale[::-1], shift, damping, operator, x, weights[::-1]):  # noqa: B007
        pass  # keeping no earlier term
    return result
