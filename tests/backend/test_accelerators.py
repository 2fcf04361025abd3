"""The code that GPUs and TPUs run, checked without one."""

import re

import jax
import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax import training
from cfjax.graph import blocks, neighbours, portable
from cfjax.graph.operators import matmul
from cfjax.graph.rows import Rows
from cfjax.models import NAMES, TrainedModel, model_class
from tests import oracles
from tests.oracles import assert_close

pytestmark = pytest.mark.usefixtures("unoptimised")

TRAINED = {
    name: kind() for name in NAMES if issubclass(kind := model_class(name), TrainedModel)
} | {"ultragcn-paper": cfjax.UltraGCN.paper(), "in-batch": cfjax.LightGCN(objective="in_batch")}


def lowered(function, *args):
    """The program for both accelerators. Exporting fails on any call back to the host."""
    leaves, structure = jax.tree.flatten(args)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*structure.unflatten(leaves))))
    program = jax.export.export(flat, platforms=["cuda", "tpu"])(*leaves).mlir_module()
    assert not re.search(r"custom_call @\w*callback", program)
    return program


def largest_array(program):
    shapes = re.findall(r"tensor<([\dx]+)xf32>", program)
    return max(np.prod([int(n) for n in shape.split("x")]) for shape in shapes)


@pytest.mark.parametrize("name", TRAINED)
def test_every_step_lowers(name, shop):
    model = TRAINED[name].resolved(shop[0].matrix)
    problem = model.problem(shop[0].matrix)
    state = jax.eval_shape(lambda: training.init_state(model, problem))
    assert "stablehlo.scatter" in lowered(lambda *args: training.step(model, *args), problem, state)


def test_the_product_holds_no_edges_by_width_array(shop, monkeypatch):
    monkeypatch.setattr(portable, "cells_at_once", lambda: 1 << 14)
    gradient = jax.grad(lambda x, graph: ((graph @ x) ** 2).sum())
    program = lowered(gradient, np.ones((420, 48), "f"), cfjax.Graph.from_interactions(shop[0]))
    assert largest_array(program) == 420 * 48


def test_scores_are_in_full_precision_and_the_catalogue_is_never_sorted():
    def lists(items, people):
        hidden = blocks.padded_entries(Rows.empty(4, 64_000), np.zeros(0, bool))
        return blocks._best(matmul(items, people.T), np.ones(64_000, bool), *hidden, 32)

    program = lowered(lists, np.ones((64_000, 3), "f"), np.ones((4, 3), "f"))
    assert program.count("dot_general %") == program.count("[HIGHEST, HIGHEST]") > 0
    widths = re.findall(r"top_?k.*?tensor<4x(\d+)xf32>", program)
    assert 0 < max(map(int, widths)) <= 2000


def test_portable_fits_and_lists_match_native_ones(shop, request):
    models = [cfjax.LightGCN(steps=3, dim=8, layers=2, learning_rate=1e-3), cfjax.ChebyCF(rank=8)]
    native = [cfjax.fit(shop[0], model) for model in models]
    expected = [fitted.recommend() for fitted in native]
    request.getfixturevalue("portable")
    again = cfjax.fit(shop[0], models[0])
    assert_close(*([record["loss"] for record in each.history] for each in (again, native[0])))
    assert_close(again.scorer.items, native[0].scorer.items, 1e-3)
    for fitted, lists in zip(native, expected, strict=True):
        assert_close(fitted.recommend().score, lists.score)
        assert (fitted.recommend().item_id == lists.item_id).mean() > 0.995


def test_the_best_of_a_block_skips_what_is_barred_and_breaks_ties_by_item():
    random = np.random.default_rng(0)
    for _ in range(50):
        scores = random.choice([-np.inf, np.nan, -0.0, 0, 1, 2], (301, 4)).astype("f")
        allowed, hidden = random.random(301) < random.random() ** 3, random.random((4, 301)) < 0.3
        kept = np.where(allowed & ~hidden & ~np.isnan(scores.T), scores.T, -np.inf)
        order = np.argsort(-kept, 1, kind="stable")[:, :9]
        items, values = blocks.best(scores, 9, allowed, Rows.of(hidden))
        assert (values == np.take_along_axis(kept, order, 1)).all()
        assert (items == np.where(values > -np.inf, order, -1)).all()


def test_neighbours_in_blocks_match_the_hosts(monkeypatch):
    matrix = oracles.random_matrix(70, 50, 0.08).toarray()
    matrix[:, 3] = 1  # its row takes the loop several turns
    matrix, scale = sp.csr_array(matrix), 2.0 ** (np.arange(50) % 3)
    cases = [(matrix.T, matrix, 9, scale, diagonal) for diagonal in (False, True)]
    expected = [neighbours.strongest(*case) for case in cases]
    monkeypatch.setattr(neighbours, "accelerated", lambda: True)
    monkeypatch.setattr(neighbours, "_FEWEST_ON_A_DEVICE", 0)
    monkeypatch.setattr(neighbours, "best", None)
    for module in (blocks, portable):
        monkeypatch.setattr(module, "cells_at_once", lambda: 200)
    for case, wanted in zip(cases, expected, strict=True):
        np.testing.assert_equal(neighbours.strongest(*case).arrays, wanted.arrays)
