"""The code that GPUs and TPUs run, checked without one."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cfjax
from cfjax import training
from cfjax.graph import portable
from cfjax.models import NAMES, TrainedModel, model_class
from cfjax.scoring import ranking, scorers
from cfjax.scoring.histories import Histories
from tests.oracles import assert_close

TRAINED = {name: kind() for name, kind in NAMES.items() if issubclass(kind, TrainedModel)}
TRAINED |= {
    "lightgcn-paper": cfjax.LightGCN.paper(),
    "ultragcn-paper": cfjax.UltraGCN.paper(),
    "in-batch": cfjax.LightGCN(objective="in_batch", edge_dropout=0.1),
}


def lowered(function, *args):
    """The program for each accelerator. Exporting fails on any call back to the host."""
    leaves, structure = jax.tree.flatten(args)
    flat = jax.jit(
        lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))
    )
    programs = [
        jax.export.export(flat, platforms=[name])(*leaves).mlir_module() for name in ("cuda", "tpu")
    ]
    assert not any(re.search(r"custom_call @\w*callback", program) for program in programs)
    return programs


def largest_array(program):
    return max(
        np.prod([int(n) for n in shape.split("x")[:-1]])
        for shape in re.findall(r"tensor<([\dx]+)f32>", program)
    )


@pytest.mark.parametrize("name", TRAINED)
def test_every_step_lowers(name, shop):
    model = TRAINED[name].resolved(shop[0].matrix)
    problem = model.problem(shop[0].matrix)
    state = training.init_state(model, problem)
    for program in lowered(lambda *args: training.run_steps(model, *args, 3), problem, state):
        assert "stablehlo.while" in program


@pytest.mark.parametrize("name", ["lightgcn", "ultragcn"])
def test_portable_training_matches_native(name, shop, request):
    model = TRAINED[name].replace(steps=3, dim=8, learning_rate=1e-3)
    native = cfjax.fit(shop[0], model)
    request.getfixturevalue("portable")
    portable = cfjax.fit(shop[0], model)
    assert_close(*([record["loss"] for record in fitted.history] for fitted in (portable, native)))
    assert_close(portable.scorer.items, native.scorer.items, 1e-3)


def test_the_product_holds_no_edges_by_width_array(shop, monkeypatch):
    monkeypatch.setattr(portable, "_CHUNK_CELLS", 1 << 14)
    graph = cfjax.Graph.from_interactions(shop[0])
    gradient = jax.grad(lambda x, graph: ((graph @ x) ** 2).sum())
    for program in lowered(gradient, jnp.ones((420, 48)), graph):
        assert largest_array(program) == 420 * 48


@pytest.mark.parametrize("name", ["gfcf", "bspm", "chebycf"])
def test_history_scorers_lower_in_full_precision(name, shop):
    scorer = model_class(name)(rank=8).scorer(shop[0].matrix)
    for program in lowered(
        lambda *args: scorers.HistoryFilter._scores(*args, 64),
        scorer,
        next(Histories.empty(1).chunks(99)),
    ):
        assert program.count("dot_general %") == program.count("[HIGHEST, HIGHEST]") > 0


def test_a_blend_lowers_in_full_precision(shop):
    def score(blend, entries, items):
        sums = blend.terms._sums(entries, 64)
        hops, rough = blend.terms.rough(sums)
        return rough, blend._rescore(sums, hops, items)

    entries, items = next(Histories.empty(1).chunks(99)), np.zeros((64, 200), np.int32)
    for program in lowered(score, cfjax.fit(shop[0]).scorer, entries, items):
        assert program.count("dot_general %") == program.count("[HIGHEST, HIGHEST]") > 0


def test_table_scores_lower_in_full_precision():
    for program in lowered(
        ranking.as_array, ranking.Product(jnp.ones((9, 4)), jnp.ones((7, 4)), jnp.arange(3))
    ):
        assert program.count("dot_general %") == program.count("[HIGHEST, HIGHEST]") == 1


def test_top_k_never_sorts_the_catalogue():
    scores, allowed = jnp.ones((64_000, 4)), jnp.ones(64_000, bool)
    for program in lowered(lambda *args: ranking._portable_select(*args, k=32), scores, allowed):
        widths = re.findall(r"top_?k.*?tensor<4x(\d+)xf32>", program)
        assert widths
        assert max(map(int, widths)) <= 32 * 64
