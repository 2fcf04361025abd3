"""Each hot job, lowered for cuda, does at most 3 times the work that it needs, as XLA counts it.

The program is compiled for the CPU to be counted, since only a fused program's bytes mean anything.
XLA counts a loop's body once, so the sizes are such that one turn does the job.
"""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax import training
from cfjax.graph import blocks, portable
from cfjax.graph.operators import matmul
from cfjax.graph.rows import Rows
from cfjax.scoring import on_device
from cfjax.scoring.history_filter import HistoryFilter, LowRank, Polynomial
from cfjax.training.sampling.rows import SortedRows
from tests import oracles

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("unoptimised", "one_turn")]

# A tenth of Gowalla.
USERS, ITEMS, PAIRS, DIM, PEOPLE = 3000, 4100, 81_000, 64, 256
MATRIX = sp.random_array((USERS, ITEMS), density=PAIRS / USERS / ITEMS, dtype="f", rng=0)
MATRIX = MATRIX.tocsr().sign()
TABLE = (USERS + ITEMS) * DIM


@pytest.fixture(scope="module")
def one_turn():
    loop = jax.lax.fori_loop

    def once(low, high, body, state, **options):
        return loop(low, high, body, state, **options) if type(high) is int else body(low, state)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFJAX_KERNELS", "portable")
        patch.setattr(portable, "cells_at_once", lambda: 1 << 24)
        patch.setattr(jax.lax, "fori_loop", once)
        jax.clear_caches()
        yield
    jax.clear_caches()


def checked(need, function, *args, most=3):
    """Compares XLA's operations and bytes with those that a job needs. Returns the job."""
    leaves, structure = jax.tree.flatten(args)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*structure.unflatten(leaves))))
    anywhere = [jax.export.DisabledSafetyCheck.platform()]
    exported = jax.export.export(flat, platforms=["cuda"], disabled_checks=anywhere)(*leaves)
    compiled = jax.jit(exported.call).lower(*leaves).compile()
    counted = np.array([compiled.cost_analysis()[name] for name in ("flops", "bytes accessed")])
    print(f"operations and bytes over the need: {np.round(counted / need, 2)}")
    assert (counted <= most * need).all(), counted / need
    return lambda: compiled(*leaves)


def product(entries, rows, width):
    """A multiply-add and a read for each entry and column, and the result."""
    return np.array([2 * entries * width, 4 * entries * (width + 2) + 4 * rows * width])


def dense(rows, inner, columns):
    cells = rows * inner + inner * columns + rows * columns
    return np.array([2 * rows * inner * columns, 4 * cells])


def passes(cells, operations, arrays):
    return np.array([operations * cells, 4 * arrays * cells])


def test_the_product():
    x = oracles.normal(USERS + ITEMS, DIM, dtype=np.float32)
    graph = cfjax.Graph.from_interactions(MATRIX)
    checked(product(2 * PAIRS, len(x), DIM), lambda graph, x: graph @ x, graph, x)


@pytest.mark.parametrize(
    "model", [cfjax.LightGCN.paper(), cfjax.LightGCN(batch_size=8192)], ids=["paper", "fast"]
)
def test_a_training_step(model):
    model = model.resolved(MATRIX)
    problem, size = model.problem(MATRIX), model.batch_size
    rows = 2 * size + size // model.group_size * model.negatives
    need = 2 * model.layers * product(2 * PAIRS, USERS + ITEMS, DIM)
    need += passes(TABLE, 12, 7) + passes(rows * DIM, 2, 4)  # Adam; the batch's rows
    need += passes(size * model.negatives, 6 * DIM, 4)  # scores and their two gradients
    state = jax.eval_shape(lambda: training.init_state(model, problem))
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), state)
    checked(need, lambda *args: training.step(model, *args), problem, state)


def test_the_mask_of_shared_negatives():
    random = np.random.default_rng(0)
    users, items = (random.integers(n, size=(16, m)) for n, m in ((USERS, 512), (ITEMS, 128)))
    cells, holders = users.size * 128, items.size * PAIRS // ITEMS
    # The mask is cleared, read and written, and each holder of a negative is searched for.
    need = np.array([cells, 3 * cells]) + passes(9 * holders, 4, 1)
    (mask,) = checked(need, SortedRows.contains, SortedRows.of(MATRIX), users, items)()
    assert (mask == MATRIX.toarray()[users[..., None], items[:, None]]).all()


def best_of(scores):
    hidden = blocks.padded_entries(Rows.of(MATRIX[:PEOPLE]), MATRIX[:PEOPLE].data > 0)
    return blocks._best(scores, np.ones(len(scores), bool), *hidden, 32)


def test_lists_from_tables():
    need = dense(10 * ITEMS, DIM, PEOPLE) + passes(10 * ITEMS * PEOPLE, 1, 1)
    tables = np.ones((10 * ITEMS, DIM), "f"), np.ones((PEOPLE, DIM), "f")
    checked(need, lambda items, people: best_of(matmul(items, people.T)), *tables)


def test_spreading_histories_reads_only_their_rows():
    likes, by_item = Rows.of(MATRIX[:PEOPLE]), Rows.of(MATRIX.T)
    entries = by_item.lengths[likes.columns].sum()
    need = passes(entries, 2, 4) + passes(USERS * PEOPLE, 1, 1)
    # A small part of the next job. Padding and the result, counted three times, are much of it.
    (found,) = checked(need, lambda matrix: blocks.spread(likes, matrix), by_item, most=4)()
    assert (found == (MATRIX @ MATRIX[:PEOPLE].T).toarray()).all()


@pytest.mark.parametrize("order", [1, 3])
def test_lists_from_a_filtered_history(order, rank=256):
    ones, likes = np.ones(ITEMS, "f"), Rows.of(MATRIX[:PEOPLE])
    polynomial = Polynomial.of(MATRIX, cfjax.filters.chebyshev(order - 1), 1, ones, ones)
    scorer = on_device.placed(HistoryFilter(polynomial, LowRank(*np.ones((2, ITEMS, rank), "f"))))
    leaves, structure = jax.tree.flatten(scorer)
    tables = [leaf for leaf in leaves if isinstance(leaf, jax.Array)]

    def lists(*tables):
        rest = iter(tables)
        own = [next(rest) if isinstance(leaf, jax.Array) else leaf for leaf in leaves]
        return best_of(
            structure.unflatten(own).scores(np.arange(PEOPLE), SimpleNamespace(likes=likes)).table
        )

    need = (2 * order - 1) * product(PAIRS, ITEMS, PEOPLE) + dense(ITEMS, rank, PEOPLE)
    checked(need + passes(ITEMS * PEOPLE, 1, 1), lists, *tables)
