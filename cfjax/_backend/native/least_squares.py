"""Each row's weighted least squares against a table, by preconditioned conjugate gradients."""

import numpy as np
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import run, summing_kernel


@summing_kernel
def _solve(
    part: int, parts: int, out: ndarray, starts: ndarray, columns: ndarray, weights: ndarray,
    table: ndarray, diagonal: ndarray, penalties: ndarray, steps: int,
) -> None:  # fmt: skip
    dim = table.shape[1]
    work = np.empty((4, dim), np.float32)
    scale, residual, direction, image = work[0], work[1], work[2], work[3]
    for row in range(part, len(out), parts):
        x, last = out[row], starts[row + 1] - 1
        if last < starts[row]:
            x[:] = 0
            continue
        for k in range(dim):
            scale[k], direction[k] = diagonal[k] + penalties[row], x[k]
        size = enough = np.float32(0)
        for step in range(steps + 1):  # the first finds the residual of x
            for k in range(dim):
                image[k] = scale[k] * direction[k]
            for entry in range(starts[row], last + 1):
                if step == 0:
                    simd.prefetch(table, columns[min(entry + 4, last)] * np.int64(dim), 64)
                at, total = np.uint64(columns[entry]), np.float32(-(step == 0))
                for k in range(dim):
                    total += table[at, k] * direction[k]
                total *= weights[entry]
                for k in range(dim):
                    image[k] += total * table[at, k]
            curvature = np.float32(0)
            for k in range(dim):
                curvature += direction[k] * image[k]
            before, size = size, np.float32(0)
            for k in range(dim):
                if step:
                    x[k] += before / curvature * direction[k]
                    residual[k] -= before / curvature * image[k]
                else:
                    residual[k] = -image[k]
                size += residual[k] * residual[k] / scale[k]
            enough = enough if step else np.float32(1e-14) * size + np.float32(1e-25)
            if size <= enough:
                break
            carried = size / before if step else np.float32(0)
            for k in range(dim):
                direction[k] = residual[k] / scale[k] + carried * direction[k]


def solve(
    out: ndarray, rows: tuple[ndarray, ...], table: ndarray, diagonal: ndarray, penalties: ndarray,
    steps: int,
) -> None:  # fmt: skip
    """Improves each x of `out` towards (Σ w q qᵀ + diag(diagonal) + penalty I) x = Σ w q.

    The sums run over the row's entries, with weights w and rows q of the table. It stops after
    `steps`, or at float32's precision.
    """
    work = len(rows[1]) * table.shape[1] * min(steps, 8)
    run(_solve, out, *rows, table, diagonal, penalties, steps, work=work)
