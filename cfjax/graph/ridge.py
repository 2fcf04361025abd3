"""EASE's weights: each item regressed on the others, with W = I − C / diag(C), C = (RᵀR + λI)⁻¹.

Row i of W holds what item i, in a history, adds to the score of each item. The bits are the same
on any number of cores.
"""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from cfjax._backend.native import dense, ridge
from cfjax._backend.native.threads import run
from cfjax._base.limits import check_memory
from cfjax.data.events import owners_of
from cfjax.graph.neighbours import strongest, thinned
from cfjax.graph.operators import host_product
from cfjax.graph.rows import Rows

_STEP = 192  # rows eliminated at once
_PASS = 1 << 20  # weights pruned at once
_LEAST_BATCH = 1 << 25  # entries of G held at once; a large log gets four an event


def ease_weights(
    matrix: sp.csr_array,
    penalty: float,
    *,
    keep: int = 100,
    exact_items: int = 4096,
    neighbours: int = 48,
) -> sp.csr_array:
    """W as an item graph.

    Args:
      matrix: users × items, of any weights.
      penalty: λ.
      keep: the weights kept in each row, those furthest from 0.
      exact_items: up to this many items, W is exact before it is pruned. That takes 5 bytes for
        each pair of items, and their count cubed in operations.
      neighbours: beyond that, each item is regressed on at least this many of its neighbours,
        in a time that follows the events and the items. Very long histories are sampled.
    """
    if matrix.shape[1] > exact_items:
        return _averaged(_local_inverse(thinned(matrix), penalty, neighbours), keep)
    weights = exact_weights(matrix, penalty)
    kept = _largest(np.arange(len(weights) + 1) * len(weights), weights.ravel(), keep)
    rows, columns = np.divmod(np.flatnonzero(kept), len(weights))
    at = (rows.astype(np.int32), columns.astype(np.int32))
    return sp.csr_array((weights[at], at), weights.shape)


def pruned(matrix: sp.csr_array, k: int) -> sp.csr_array:
    """The k entries of each row that lie furthest from 0; of equal ones, the first."""
    values = matrix.data.astype(np.float32, copy=False)
    kept = np.flatnonzero(_largest(matrix.indptr, values, k))
    starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return sp.csr_array((values[kept], matrix.indices[kept], starts), matrix.shape)


def _largest(starts: np.ndarray, values: np.ndarray, k: int) -> np.ndarray:
    kept = np.empty(len(values), bool)
    run(ridge.largest, kept, starts.astype(np.int64), values, k, work=8 * len(values))
    return kept


def exact_weights(matrix: sp.csr_array, penalty: float) -> np.ndarray:
    """W as a dense array."""
    users, items = matrix.shape
    check_memory(5 * items**2, f"An exact EASE on {items:,} items", "Lower exact_items.")
    # λC = I − Rᵀ(RRᵀ + λI)⁻¹R may have the smaller inverse, but it cancels if λ is slight.
    if 2 * users < items and max(matrix.power(2).sum(a).max() for a in (0, 1)) < 1e3 * penalty:
        by_item = Rows.of(matrix.T)
        half = host_product(by_item, 1, _minus_inverse(by_item.to_scipy(), penalty))
        weights = host_product(by_item, 1, half.T)
        weights.flat[:: items + 1] += 1
    else:
        weights = _minus_inverse(matrix, penalty)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return weights


def _minus_inverse(matrix: sp.csr_array, penalty: float) -> np.ndarray:
    """−(RᵀR + λI)⁻¹ in place, by sweeping out a block of rows at a time with its Cholesky factor.

    LAPACK's would differ with its number of threads.
    """
    count = matrix.shape[1]
    a = dense.aligned((count, count))
    a[:] = 0
    run(
        ridge.lower_gram,
        a,
        *Rows.of(matrix.T).arrays,
        *Rows.of(matrix).arrays,
        work=64 * matrix.nnz,
    )
    a.flat[:: count + 1] += np.maximum(np.float32(penalty), ridge.LEAST_PENALTY * a.diagonal())
    steps = [(first, min(first + _STEP, count)) for first in range(0, count, _STEP)]
    with threadpool_limits(1, "blas"):
        for first, stop in steps:
            panel = np.concatenate([a[first:stop, :first].T, a[first:, first:stop]])
            factor = np.linalg.cholesky(panel[first:stop].astype(np.float64))
            root = scipy.linalg.lapack.dtrtri(factor, lower=True)[0]
            if count > _STEP:
                half = dense.matmul(panel, root.T.astype(np.float32))
                dense.add_symmetric(a, -half, half.T)
                panel = dense.matmul(half, root.astype(np.float32))
                a[first:stop, :first], a[stop:, first:stop] = panel[:first].T, panel[stop:]
            a[first:stop, first:stop] = -root.T @ root
    for first, stop in steps:
        corner = a[first:stop, first:stop]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        a[:first, first:stop] = a[first:stop, :first].T
    return a


def _averaged(columns: sp.csc_array, keep: int) -> sp.csr_array:
    """W from C's columns. C is symmetric, so C_ij is the mean of what i's and j's blocks found.

    A negative weight offsets others in its own block, so it is not lent to one that lacks it.
    """
    diagonal, sides, parts = columns.diagonal(), (columns.tocsr(), columns.T), []
    step = _PASS * len(diagonal) // max(columns.nnz, 1) + 1
    for first in range(0, len(diagonal), step):
        halves = [side[first : first + step].astype(np.complex64) for side in sides]
        halves[0].data.imag, halves[1].data.imag = 1, 2  # so that the sum says who found it
        both = halves[0] + halves[1]
        finders = both.data.imag
        values = -both.data.real / (np.ceil(finders / 2) * diagonal[both.indices])
        values[(finders == 2) & (values < 0)] = 0
        values[both.indices == owners_of(both.indptr) + first] = 0
        parts.append(pruned(sp.csr_array((values, both.indices, both.indptr), both.shape), keep))
    return sp.vstack(parts, "csr")


def _local_inverse(matrix: sp.csr_array, penalty: float, k: int) -> sp.csc_array:
    """Each item's column of C, within a block that holds its k most telling neighbours.

    This is Steck's approximation (2019), with blocks that hold the neighbours of all their targets.
    """
    by_item, by_user = Rows.of(matrix.T), Rows.of(matrix)
    arrays, count, most = (*by_item.arrays, *by_user.arrays), matrix.shape[1], 2 * k + 1
    squares = np.bincount(matrix.indices, matrix.data**2, count)
    # G_ij² / (G_jj + λ) is how much of item i the one neighbour j explains.
    near = strongest(by_item, by_user, k, (squares + penalty) ** -0.5)
    order = np.argsort(-squares, kind="stable")
    members, firsts, targets = ridge.gather_blocks(order, near.starts, near.columns, most, k // 2)
    sizes, blocks = np.diff(firsts), owners_of(firsts)
    is_target = np.arange(len(members)) < (firsts[:-1] + targets)[blocks]
    column_starts = np.zeros(count + 1, np.int64)
    column_starts[members[is_target] + 1] = sizes[blocks[is_target]]
    np.cumsum(column_starts, out=column_starts)
    weights, sources = (np.empty(column_starts[-1], kind) for kind in (np.float32, np.int32))
    offsets = np.r_[0, np.cumsum(sizes * (sizes + 1) // 2)]
    room = max(_LEAST_BATCH, 4 * matrix.nnz, most**2)
    triangles, begin = np.empty(min(room, offsets[-1]), np.float32), 0
    while begin < len(sizes):
        end = np.searchsorted(offsets, offsets[begin] + room, "right") - 1
        held = np.arange(firsts[begin], firsts[end])
        by_item = sp.csr_array((held, (members[held], blocks[held] - begin)), (count, end - begin))
        batch = (offsets[begin:end] - offsets[begin], members, firsts[begin : end + 1])
        index = (by_item.indptr.astype(np.int64), by_item.data, by_item.indices.astype(np.int32))
        work = offsets[end] - offsets[begin]
        run(ridge.fill_triangles, triangles, *batch, *index, *arrays, work=work)
        columns = (weights, sources, column_starts)
        rest = (targets[begin:end], float(penalty), most)
        run(ridge.solve_blocks, *columns, triangles, *batch, *rest, work=8 * work)
        begin = end
    return sp.csc_array((weights, sources, column_starts.astype(np.int32)), (count, count))
