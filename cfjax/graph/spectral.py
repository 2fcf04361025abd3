"""The item-item operator P = NᵀN, and the leading singular vectors of N."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from cfjax import filters
from cfjax._backend.device import EXACT
from cfjax._backend.randomness import uniform_table
from cfjax._base.progress import progress_bar
from cfjax.graph.matrix import SparseMatrix

_MOST_ROUNDS = 24
_NEGLIGIBLE = 1e-6  # an eigenvalue this far below the largest is float32 rounding


class Gram(struct.PyTreeNode):
    """NᵀN, applied as two sparse products and never formed."""

    matrix: SparseMatrix

    def multiply_add(self, factor: Any, x: Array, addends: Sequence[tuple[Any, Array]]) -> Array:
        return self.matrix.T.multiply_add(factor, self.matrix @ x, addends)

    def __matmul__(self, x: Array) -> Array:
        return self.multiply_add(1, x, ())


class Singular(NamedTuple):
    """Singular values, largest first, and right singular vectors [columns, rank]."""

    values: np.ndarray
    vectors: Array


@jax.jit
def _moments(matrix: SparseMatrix, block: Array) -> tuple[Array, Array]:
    image = matrix @ block
    return tuple(jnp.matmul(x.T, x, precision=EXACT) for x in (block, image))  # type: ignore


@jax.jit
def _rotate(block: Array, rotation: Array) -> Array:
    """A column that rounding wiped out starts again from noise."""
    noise = uniform_table(jax.random.key(1), *block.shape) - 0.5
    return jnp.where(rotation.any(0), jnp.matmul(block, rotation, precision=EXACT), noise)


@jax.jit
def _residuals(gram: Gram, block: Array, columns: Array, eigenvalues: Array) -> Array:
    """‖Pv − λv‖ / λ for some columns v."""
    vectors = block[:, columns]
    return jnp.linalg.norm(gram @ vectors / eigenvalues - vectors, axis=0)


def _ritz(matrix: SparseMatrix, block: Array) -> tuple[np.ndarray, Array]:
    """The best orthonormal eigenvector estimates in a block's span, with their eigenvalues."""
    overlap, energy = (np.asarray(moment, np.float64) for moment in _moments(matrix, block))
    scale = 1 / np.sqrt(np.maximum(np.diag(overlap), 1e-300))
    spread, axes = np.linalg.eigh(overlap * scale * scale[:, None])
    kept = spread > _NEGLIGIBLE * spread[-1]
    whiten = scale[:, None] * axes[:, kept] / np.sqrt(spread[kept])
    eigenvalues, axes = np.linalg.eigh(whiten.T @ energy @ whiten)
    padding = (0, len(overlap) - len(eigenvalues))
    rotation = np.pad((whiten @ axes)[:, ::-1], ((0, 0), padding))
    return np.pad(eigenvalues[::-1], padding), _rotate(block, rotation.astype(block.dtype))


def _sharpener(eigenvalues: np.ndarray) -> filters.Filter:
    """A Chebyshev polynomial that is small below the block's spectrum and large within it.

    Its degree is as high as float32 allows: the largest eigenvalue must not drown the smallest.
    """
    floor = eigenvalues[_live(eigenvalues) - 1]
    growth = np.arccosh(max(2 * eigenvalues[0] / floor - 1, 1.001))
    degree = min(max(int(np.log(1e6) / growth), 1), 4)
    return filters.Filter(
        filters.chebyshev_basis(degree).of(2 / floor, -1.0), np.eye(degree + 1)[-1]
    )


def truncated_svd(
    matrix: SparseMatrix,
    rank: int,
    *,
    seed: int = 0,
    tolerance: float = 2e-2,
    progress: bool = False,
) -> Singular:
    """The leading singular values and right vectors, by Chebyshev-filtered subspace iteration.

    The rank is clamped to the matrix's. The last vectors converge last, so it stops when their
    mean residual ‖Pv − λv‖ / λ is under `tolerance`. Only rank × rank matrices visit the host.
    """
    flipped = matrix.shape[0] < matrix.shape[1]  # iterate on the shorter side
    gram = Gram(matrix.T if flipped else matrix)
    side = gram.matrix.shape[1]
    rank = min(rank, side)
    width = min(-(-(rank + max(rank // 4, 32)) // 64) * 64, side)
    eigenvalues, block = _ritz(gram.matrix, _start(gram, seed, width))
    with progress_bar("Singular vectors", None, "rounds", shown=progress) as bar:
        for _ in range(_MOST_ROUNDS * (width < side)):
            known = _live(eigenvalues[:rank])
            eigenvalues, block = _ritz(gram.matrix, _sharpener(eigenvalues)(gram, block))
            # The last eight, repeated up to the width at which products are already compiled.
            last = np.maximum(_live(eigenvalues[:rank]) - np.arange(64) // 8 - 1, 0)
            errors = np.asarray(
                _residuals(gram, block, last, eigenvalues[last].astype(block.dtype))
            )
            if errors.mean() <= tolerance and known == _live(eigenvalues[:rank]):
                break
            bar.update()
    values = np.sqrt(eigenvalues[: _live(eigenvalues[:rank])])
    return Singular(values, _right_vectors(matrix, block, values.astype(block.dtype), flipped))


def _live(eigenvalues: np.ndarray) -> int:
    return int((eigenvalues > _NEGLIGIBLE * eigenvalues[0]).sum())


@jax.jit(static_argnums=2)
def _start(gram: Gram, seed: int, width: int) -> Array:
    side, dtype = gram.matrix.shape[1], gram.matrix.by_row.values.dtype
    if width == side:
        return jnp.eye(side, dtype=dtype)
    return gram @ (gram @ (uniform_table(jax.random.key(seed), side, width) - 0.5).astype(dtype))


@jax.jit(static_argnums=3)
def _right_vectors(matrix: SparseMatrix, block: Array, values: Array, flipped: bool) -> Array:
    block = block[:, : len(values)]
    return matrix.T @ block / values if flipped else block
