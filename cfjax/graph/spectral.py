"""The leading singular vectors of a sparse matrix."""

import functools
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cfjax._base.progress import progress_bar
from cfjax.graph.operators import PANEL, Array, Gram, by_panels, matmul
from cfjax.recurrence import unroll

_MOST_ROUNDS = 24
_NEGLIGIBLE = 1e-6  # an eigenvalue this far below the largest is float32 rounding


class Singular(NamedTuple):
    """Singular values, largest first, and right singular vectors [columns, rank]."""

    values: np.ndarray
    vectors: np.ndarray


def truncated_svd(
    matrix: Any,
    rank: int,
    *,
    seed: int = 0,
    tolerance: float = 2e-2,
    start: np.ndarray | None = None,
    progress: bool = False,
) -> Singular:
    """The leading singular values and right vectors, by Chebyshev-filtered subspace iteration.

    On a CPU the result has the same bits on any number of cores. On an accelerator only
    rank × rank matrices visit the host until the end.

    Args:
      matrix: a SciPy sparse matrix N.
      rank: how many vectors; it is clamped to the matrix's rank.
      seed: fixes the first guess.
      tolerance: the last vectors converge last, so it stops when their mean residual
        ‖NᵀNv − λv‖ / λ is under this.
      start: the right vectors of a similar matrix, which may have had fewer columns.
      progress: whether to show progress.
    """
    rank = min(rank, *matrix.shape)
    if not rank or not matrix.count_nonzero():
        return Singular(np.zeros(0), np.zeros((matrix.shape[1], 0), np.float32))
    flipped = matrix.shape[0] < matrix.shape[1]  # iterate on the shorter side
    gram, side = Gram.of(matrix if flipped else matrix.T), min(matrix.shape)
    width = min(-(-(rank + max(rank // 4, 32)) // PANEL) * PANEL, side)
    random = np.random.default_rng(seed)
    if width == side:
        block = np.eye(side, dtype=np.float32)
    else:
        block = _noise(random, side, width)
        if start is not None and start.size:
            start = np.pad(start[:, :width], ((0, matrix.shape[1] - len(start)), (0, 0)))
            block[:, : start.shape[1]] *= 1e-3 / side**0.5  # so that no column is empty
            block[:, : start.shape[1]] += np.asarray(gram.outer(start)) if flipped else start
        block = by_panels(lambda x: gram @ (gram @ x), block)
    with (
        threadpool_limits(1, "blas"),
        progress_bar("Singular vectors", None, "rounds", shown=progress) as bar,
    ):
        eigenvalues, block = _ritz(gram, block, random)
        for lap in range(_MOST_ROUNDS * (width < side)):
            known = _live(eigenvalues[:rank])
            warm = not lap and start is not None and start.shape[1] >= known == rank
            if warm and _residual(gram, block, eigenvalues, known) <= tolerance:
                break
            block = by_panels(functools.partial(_sharpened, gram, eigenvalues), block)
            eigenvalues, block = _ritz(gram, block, random)
            live = _live(eigenvalues[:rank])
            if known == live and _residual(gram, block, eigenvalues, live) <= tolerance:
                break
            bar.update()
    values = np.sqrt(eigenvalues[: _live(eigenvalues[:rank])])
    block = block[:, : len(values)]
    if flipped:
        block = gram.inner(block / values.astype(np.float32))
    return Singular(values, np.ascontiguousarray(block))


def _noise(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return random.integers(-127, 128, (rows, columns), np.int8) * np.float32(1 / 128)


def _live(eigenvalues: np.ndarray) -> int:
    return int((eigenvalues > _NEGLIGIBLE * eigenvalues[0]).sum())


def _ritz(gram: Gram, block: Array, random: np.random.Generator) -> tuple[np.ndarray, Array]:
    """The best orthonormal eigenvector estimates in a block's span, with their eigenvalues."""
    overlap, energy = (
        np.asarray(matmul(x.T, x, symmetric=True), np.float64) for x in (block, gram.inner(block))
    )
    scale = 1 / np.sqrt(np.maximum(np.diag(overlap), 1e-300))
    spread, axes = np.linalg.eigh(overlap * scale * scale[:, None])
    kept = spread > _NEGLIGIBLE * spread[-1]
    whiten = scale[:, None] * axes[:, kept] / np.sqrt(spread[kept])
    eigenvalues, axes = np.linalg.eigh(whiten.T @ energy @ whiten)
    block = matmul(block, (whiten @ axes)[:, ::-1].astype(np.float32))
    if lost := len(overlap) - len(eigenvalues):  # rounding wiped these out: they start again
        fresh = _noise(random, len(block), lost)
        block = block.__array_namespace__().concat([block, fresh], axis=1)
    return np.pad(eigenvalues[::-1], (0, lost)), block


def _sharpened(gram: Gram, eigenvalues: np.ndarray, x: Array) -> Array:
    """x under a Chebyshev polynomial that is small below the block's spectrum and large within it.

    Its degree is as high as float32 allows: the largest eigenvalue must not drown the smallest.
    """
    floor = eigenvalues[_live(eigenvalues) - 1]
    growth = np.arccosh(max(2 * eigenvalues[0] / floor - 1, 1.001))
    degree = min(max(int(np.log(1e6) / growth), 1), 4)
    twice = np.minimum(np.arange(1.0, degree + 1), 2)
    return deque(unroll(2 * twice / floor, -twice, np.ones(degree), gram, x), 1)[0]


def _residual(gram: Gram, block: Array, eigenvalues: np.ndarray, count: int) -> float:
    """The mean ‖Pv − λv‖ / λ of the last eight among the first `count` vectors."""
    last = np.maximum(count - 1 - np.arange(PANEL) // 8, 0)  # at the width already compiled
    vectors = block.take(last, axis=1)
    errors = np.asarray(gram @ vectors / eigenvalues[last].astype(np.float32) - vectors)
    return float(np.linalg.norm(errors, axis=0).mean())
