"""Pruned item graphs: the strongest entries of a sparse product, made one row at a time."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from cfjax._backend.native import best
from cfjax._backend.native.threads import mapped
from cfjax.graph.operators import accelerated
from cfjax.graph.rows import Rows

_CELLS_A_PASS = 1 << 18
_MOST_ALONE = 100_000
_FEWEST_ON_A_DEVICE = 1 << 28  # the host makes fewer products before a device has compiled


def strongest(left: Any, right: Any, k: int, scale: Any = None, diagonal: bool = False) -> Rows:
    """The k largest positive entries in each row of left @ right @ diag(scale), largest first.

    The factors are SciPy matrices or `Rows`. The diagonal is left out unless it is asked for.
    """
    left, right = (each if isinstance(each, Rows) else Rows.of(each) for each in (left, right))
    scale, k = np.ones(right.width, "f") if scale is None else scale, min(k, right.width)
    shape = (left.shape[0], right.width)
    # A device's blocks are dense, so it takes only products that would fill a 64th of them.
    enough = max(_FEWEST_ON_A_DEVICE, shape[0] * shape[1] / 64)
    if accelerated() and right.lengths[left.columns].sum(dtype=np.int64) > enough:
        from cfjax.graph import blocks

        lists_of = blocks.strongest(left, right.scaled(columns=scale), k, diagonal)
        return by_passes(lists_of, shape, k, on_device=True)

    def some(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        own = (
            np.arange(stop - first + 1, dtype="i4") * (not diagonal),
            np.arange(first, stop, dtype="i4"),
        )
        return best.strongest(
            (left.starts[first : stop + 1], *left.arrays[1:]), right.arrays, k, scale, *own
        )

    return by_passes(some, shape, k)


def by_passes(lists_of: Any, shape: tuple[int, int], k: int, on_device: bool = False) -> Rows:
    """A graph from `lists_of(first, stop)`, which gives the columns and values of some rows."""
    step = _CELLS_A_PASS * (16 if on_device else 1) // k + 1

    def one(first: int) -> Rows:
        columns, values = lists_of(first, min(first + step, shape[0]))
        return Rows.of_lists(columns, values, shape[1])

    parts = list((map if on_device else mapped)(one, range(0, shape[0], step)))
    starts = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum(dtype=np.int32)
    columns, values = (np.concatenate([part.arrays[at] for part in parts]) for at in (1, 2))
    return Rows(starts, columns, values, shape[1])


def item_neighbours(matrix: sp.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """UltraGCN's k neighbours of each item [items, k], and their weights ω, largest first.

    With G = RᵀR and g its row sums, ω_ij = (G_ij / g_i) √((g_i + 1) / (g_j + 1)). An item may be
    its own neighbour. Padding is item 0 at weight 0.
    """
    degrees, binary = np.diff(matrix.indptr), matrix.sign()
    totals = np.bincount(matrix.indices, np.repeat(degrees, degrees), matrix.shape[1])
    graph = strongest(binary.T, binary, k, (totals + 1) ** -0.5, diagonal=True)
    graph = graph.scaled(np.sqrt(totals + 1) / np.maximum(totals, 1))
    items, weights = (np.zeros((len(totals), k), kind) for kind in (np.int32, np.float32))
    present = np.arange(k) < graph.lengths[:, None]
    items[present], weights[present] = graph.columns, graph.values
    return items, weights


def thinned(matrix: sp.csr_array) -> sp.csr_array:
    """What an item graph is made from: all the pairs, unless they would cost far too much.

    A history costs the square of its length, so past a budget the longest are sampled. An item
    costs a whole row, so a flood of items with one user each is left out.
    """
    alone = np.bincount(matrix.indices, minlength=matrix.shape[1]) == 1
    if alone.sum() > _MOST_ALONE:
        matrix = _only(matrix, ~alone[matrix.indices])
    degrees = np.diff(matrix.indptr)
    longest, budget = float(degrees.max()), max(min(1e8 + 400 * matrix.nnz, 2e9), 30 * matrix.nnz)
    while (np.minimum(degrees, longest) ** 2).sum() > budget:
        longest *= 0.9
    if longest == degrees.max():
        return matrix
    draws = np.random.default_rng(0).random(matrix.nnz, np.float32)
    return _only(matrix, draws * np.repeat(degrees.astype(np.float32), degrees) < longest)


def _only(matrix: sp.csr_array, entries: np.ndarray) -> sp.csr_array:
    arrays = (matrix.data * entries, matrix.indices.copy(), matrix.indptr.copy())
    kept = sp.csr_array(arrays, matrix.shape)
    kept.eliminate_zeros()
    return kept
