"""The dense product of two tiles, for kernels that use its result while it is in the cache."""

import numpy as np
from llvmlite import binding
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import kernel

LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16  # two registers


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
        for top in range(0, rows, 4):
            at = out_at + top * out_width + left
            t0, t1 = simd.load(out, at, LANES), simd.load(out, at + out_width, LANES)
            t2 = simd.load(out, at + 2 * out_width, LANES)
            t3 = simd.load(out, at + 3 * out_width, LANES)
            for k in range(inner):
                vector = simd.load(b, b_at + k * b_width + left, LANES)
                cell = a_at + top * row_step + k * inner_step
                t0 = simd.add_scaled(t0, flat[np.uint64(cell)], vector)
                t1 = simd.add_scaled(t1, flat[np.uint64(cell + row_step)], vector)
                t2 = simd.add_scaled(t2, flat[np.uint64(cell + 2 * row_step)], vector)
                t3 = simd.add_scaled(t3, flat[np.uint64(cell + 3 * row_step)], vector)
            simd.store(out, at, t0)
            simd.store(out, at + out_width, t1)
            simd.store(out, at + 2 * out_width, t2)
            simd.store(out, at + 3 * out_width, t3)
