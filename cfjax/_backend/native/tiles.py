"""The dense product of two tiles, for kernels that use its result while it is in the cache."""

from typing import Any

import numpy as np
from llvmlite import binding
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import kernel

_WIDE = binding.get_host_cpu_features().get("avx512f", False)
LANES = 32 if _WIDE else 16  # two registers


@kernel
def multiply_add(
    out: ndarray, out_at: int, a: ndarray, a_at: int, row_step: int, inner_step: int, b: ndarray,
    b_at: int, rows: int, inner: int, columns: int,
) -> None:  # fmt: skip
    """out += a b on a tile; `a` is read through two steps, so it can be transposed.

    `rows` is a multiple of 4, and `columns` of `LANES`.
    """
    flat, out_width, b_width = a.reshape(-1), out.shape[1], b.shape[1]
    for left in range(0, columns, LANES):
        top = 0
        while top < rows:
            # With 32 registers, twice the rows hide more of each load's delay.
            twice = _WIDE and top + 8 <= rows
            at, below = out_at + top * out_width + left, 4 * out_width * twice
            upper, lower = _load(out, at), _load(out, at + below)
            for k in range(inner):
                vector = simd.load(b, b_at + k * b_width + left, LANES)
                cell = a_at + top * row_step + k * inner_step
                upper = _advanced(upper, flat, cell, row_step, vector)
                if twice:
                    lower = _advanced(lower, flat, cell + 4 * row_step, row_step, vector)
            _store(out, at + below, lower)
            _store(out, at, upper)
            top += 8 if twice else 4


@kernel
def _load(out: ndarray, at: int) -> Any:
    down = out.shape[1]
    return (
        simd.load(out, at, LANES),
        simd.load(out, at + down, LANES),
        simd.load(out, at + 2 * down, LANES),
        simd.load(out, at + 3 * down, LANES),
    )


@kernel
def _store(out: ndarray, at: int, sums: Any) -> None:
    for row in range(4):
        simd.store(out, at + row * out.shape[1], sums[row])


@kernel
def _advanced(sums: Any, flat: ndarray, cell: int, step: int, vector: Any) -> Any:
    return (
        simd.add_scaled(sums[0], flat[np.uint64(cell)], vector),
        simd.add_scaled(sums[1], flat[np.uint64(cell + step)], vector),
        simd.add_scaled(sums[2], flat[np.uint64(cell + 2 * step)], vector),
        simd.add_scaled(sums[3], flat[np.uint64(cell + 3 * step)], vector),
    )
