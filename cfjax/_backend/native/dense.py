"""Dense products on the CPU, with the same bits on any number of cores, which BLAS's have not."""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from cfjax._backend.native import simd
from cfjax._backend.native.threads import kernel, run
from cfjax._backend.native.tiles import LANES, multiply_add

_ROWS, _DEPTH = 192, 256  # a tile of `a` stays in the second cache, and a strip of `b` in the first
_AT_ONCE = 8  # rows
_TASKS = 16  # a result with fewer tiles than this is summed from pieces of the inner axis


def aligned(shape: tuple[int, ...], dtype: Any = np.float32) -> ndarray:
    """An empty array that starts at a cache line, so that no vector straddles two."""
    if min(shape[-2:]) < 8:  # it gains nothing, and a single request would feel the time
        return np.empty(shape, dtype)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + 64, np.uint8)
    first = -room.ctypes.data % 64
    return room[first : first + size].view(dtype).reshape(shape)


@kernel
def _pack(strip: ndarray, b: ndarray, at: int, down: int, across: int, depth: int, n: int) -> None:
    if across == 1 and n == LANES:
        for k in range(depth):
            simd.prefetch(b, at + k * down + LANES, LANES)
            simd.store(strip, k * LANES, simd.load(b, at + k * down, LANES))
        return
    for lane in range(np.uint64(n)):
        first = at + np.int64(lane) * across
        for k in range(depth):
            strip[np.uint64(k), lane] = b[np.uint64(first + k * down)]


@kernel
def _multiply(
    part: int, parts: int, out: ndarray, a: ndarray, a_down: int, a_across: int, b: ndarray,
    b_down: int, b_across: int, inner: int, adds: bool, lower: bool,
) -> None:  # fmt: skip
    pieces, rows, columns = out.shape
    tiles = -(-rows // _ROWS)
    strip, sums = np.zeros((_DEPTH, LANES), out.dtype), np.empty((_ROWS, LANES), out.dtype)
    for task in range(part, pieces * tiles, parts):
        piece, top = task // tiles, (tiles - 1 - task % tiles) * _ROWS
        stop = min(top + _ROWS, rows)
        begin, end = inner * piece // pieces, inner * (piece + 1) // pieces
        for k in range(begin, end, _DEPTH):
            depth = min(_DEPTH, end - k)
            for left in range(0, stop if lower else columns, LANES):
                lanes = min(LANES, columns - left)
                _pack(strip, b, k * b_down + left * b_across, b_down, b_across, depth, lanes)
                first = max(top, left) if lower else top
                for row in range(first, stop, _AT_ONCE):
                    here = min(row, rows - _AT_ONCE)  # the last rows overlap those before
                    at = (piece * rows + here) * columns + left
                    for step in range(_AT_ONCE):
                        simd.prefetch(out, at + step * columns, LANES)
                        simd.store(sums, step * LANES, simd.zeros(sums, LANES))
                    cell = here * a_down + k * a_across
                    if a_across == 1 and left == 0:  # the processor misses rows this far apart
                        for step in range(_AT_ONCE, 2 * _AT_ONCE):
                            simd.prefetch(a, cell + step * a_down, _DEPTH)
                    multiply_add(
                        sums, 0, a, cell, a_down, a_across, strip, 0, _AT_ONCE, depth, LANES
                    )
                    for step in range(row - here, _AT_ONCE):
                        if lanes < LANES:
                            for lane in range(lanes):
                                old = out[piece, here + step, left + lane]
                                new = sums[step, lane]
                                out[piece, here + step, left + lane] = (
                                    old + new if adds or k > begin else new
                                )
                            continue
                        total = simd.load(sums, step * LANES, LANES)
                        if adds or k > begin:
                            before = simd.load(out, at + step * columns, LANES)
                            total = simd.add_scaled(total, out.dtype.type(1), before)
                        simd.store(out, at + step * columns, total)


def _flat(matrix: ndarray, dtype: Any) -> tuple[ndarray, int, int]:
    """A matrix's memory, with the steps from one row and from one column to the next."""
    if not matrix.flags.f_contiguous:
        matrix = np.ascontiguousarray(matrix)
    steps = (matrix.shape[1], 1) if matrix.flags.c_contiguous else (1, len(matrix))
    return matrix.ravel("K").astype(dtype, copy=False), steps[0], steps[1]


def _run(out: ndarray, a: ndarray, b: ndarray, adds: bool, lower: bool) -> None:
    operands = (*_flat(a, out.dtype), *_flat(b, out.dtype), len(b), adds, lower)
    tasks = len(out) * -(-len(a) // _ROWS)
    run(_multiply, out, *operands, work=a.size * b.shape[1] / 16, most=min(tasks, 64))


def matmul(a: ndarray, b: ndarray, *, symmetric: bool = False) -> ndarray:
    """a @ b for two matrices; a transposed view costs no copy.

    A result that the caller knows to be `symmetric` takes half the work.
    """
    (rows, inner), columns, dtype = a.shape, b.shape[1], np.result_type(a, b, np.float32)
    if not (rows and inner and columns):
        return np.zeros((rows, columns), dtype)
    if rows < _AT_ONCE:
        return matmul(np.pad(a, ((0, _AT_ONCE - rows), (0, 0))), b)[:rows]
    pieces = max(1, min(_TASKS // -(-rows // _ROWS), inner // (8 * _DEPTH)))
    out = aligned((pieces, rows, columns), dtype)
    if symmetric:
        out[:] = 0
    _run(out, a, b, False, symmetric)
    result = out[0] if pieces == 1 else out.sum(0)
    return np.tril(result) + np.tril(result, -1).T if symmetric else result


def add_symmetric(out: ndarray, a: ndarray, b: ndarray) -> None:
    """out += a @ b, on and below the diagonal of a square of eight rows or more.

    What lies above the diagonal is left undefined.
    """
    _run(out[None], a, b, True, True)
