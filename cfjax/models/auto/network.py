"""The small network that weighs the terms' columns."""

import numpy as np

from cfjax._backend.native import network as kernels
from cfjax._base.tree import Tree, array, static


def member_of(users: np.ndarray, members: int) -> np.ndarray:
    """The member of an ensemble that never sees each user, and so can score them honestly."""
    return (users * 0.6180339887 % 1 * members).astype(int)


class Network(Tree):
    """s = x · linear + relu(clip(x) inner + bias) · outer, for the standardised columns x.

    Attributes:
      names: the column of each weight.
      scales: each column's unit, mean, spread, low and high. Unless its unit is 0, it passes
        through asinh(column / unit), which is linear near 0 and a logarithm beyond. `low` and
        `high` keep the hidden units within what they were fitted on.
    """

    names: tuple[str, ...] = static()
    scales: np.ndarray = array(5, "columns")
    linear: np.ndarray = array("columns")
    inner: np.ndarray = array("columns", "units")
    bias: np.ndarray = array("units")
    outer: np.ndarray = array("units")

    @staticmethod
    def mean_of(members: "list[Network]") -> "Network":
        """One network whose score is the mean of theirs."""
        inner, bias, outer = (
            np.hstack([getattr(each, name) for each in members])
            for name in ("inner", "bias", "outer")
        )
        linear = np.mean([each.linear for each in members], 0)
        return members[0].replace(linear=linear, inner=inner, bias=bias, outer=outer / len(members))

    def is_sound(self) -> bool:
        shaped = len(self.names) == len(self.linear) and len(self.bias) % 4 == 0
        return shaped and bool((self.scales[2] > 0).all())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The scores of raw columns [names, ...]."""
        out = np.empty(values.shape[1:], np.float32)
        weights = (self.scales, self.linear, self.inner, self.bias, self.outer)
        kernels.score(out.reshape(-1), values.reshape(len(values), -1), *weights)
        return out

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """x [..., names], of raw columns [names, ...]."""
        out = np.empty((*values.shape[1:], len(values)), np.float32)
        flat = np.ascontiguousarray(values.reshape(len(values), -1))
        kernels.standardise(out.reshape(-1, len(values)), flat, self.scales)
        return out

    @property
    def typical(self) -> np.ndarray:
        """The raw value of each column that is standardised to 0."""
        unit, mean = self.scales[:2]
        return np.where(unit > 0, unit * np.sinh(np.where(unit > 0, mean, 0)), mean)

    def shares(self, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Splits score(values) − score(reference) among the columns, with nothing left over.

        A column's share is its slope, integrated along the straight way between the two.
        """
        ends = self.standardised(np.stack([values, reference], 1)).astype(np.float64)
        clipped = ends.clip(*self.scales[3:])
        there, back = clipped @ self.inner + self.bias
        moved = abs(there - back) > 1e-9
        active = (there.clip(0) - back.clip(0)) / np.where(moved, there - back, 1)
        slopes = self.inner @ (np.where(moved, active, there > 0) * self.outer)
        return (ends[0] - ends[1]) * self.linear + (clipped[0] - clipped[1]) * slopes
