"""What must hold on four virtual devices. `test_devices.py` runs this in its own process."""

import re

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from flax import linen as nn

import cfjax
from cfjax import training
from tests.oracles import assert_close

TRAIN, TEST = cfjax.split(cfjax.synthetic_shop(1203, 601, 9000))
NODES = sum(TRAIN.shape)
SMALL = {"steps": 6, "batch_size": 128, "group_size": 32, "negatives": 8, "learning_rate": 1e-3}


class Mixing(nn.Module):
    @nn.compact
    def __call__(self, graph, table):
        return graph @ nn.Dense(7)(nn.LayerNorm()(table))


class MixingModel(cfjax.GraphModel):
    def encoder(self):
        return Mixing()


def losses(fitted):
    return [record["loss"] for record in fitted.history]


def assert_same_lists(shared, alone):
    """Items may trade places only where their scores are within rounding."""
    assert shared.user_id.equals(alone.user_id)
    assert_close(shared.score, alone.score, 2e-4)
    assert (shared.item_id == alone.item_id).mean() > 0.995


@pytest.mark.parametrize(
    ("model", "devices"),
    [
        (cfjax.JGCF(dim=10, layers=1, learn_weights=True, **SMALL), 4),
        (cfjax.UltraGCN(dim=8, user_batch=64, **SMALL), 3),
        (cfjax.XSimGCL(dim=10, contrast_size=32, layers=1, **SMALL), 4),
        (MixingModel(dim=6, **SMALL), 4),
    ],
    ids=lambda value: type(value).__name__,
)
def test_training_matches_one_device(model, devices):
    optimizer = optax.chain(optax.clip_by_global_norm(1e-3), optax.adam(1e-3, eps=1e-5))
    alone, shared = (cfjax.fit(TRAIN, model, optimizer=optimizer, devices=n) for n in (1, devices))
    assert_close(losses(shared), losses(alone), 1e-5)
    assert_close(shared.params["table"], alone.params["table"], 1e-5)
    assert_same_lists(shared.recommend(), alone.recommend())


def test_lists_are_shared_out_by_user(tmp_path, monkeypatch, request):
    alone = cfjax.fit(TRAIN, cfjax.GFCF(rank=16))
    alone.save(tmp_path / "model.npz")
    shared, expected, used = cfjax.load(tmp_path / "model.npz", 4), alone.recommend(), set()
    pd.testing.assert_frame_equal(shared.recommend(), expected)
    assert shared.evaluate(TEST) == alone.evaluate(TEST)
    scores = type(shared.scorer).scores

    def recording(scorer, *args):
        used.update(scorer.low_rank.decoder.devices())
        return scores(scorer, *args)

    request.getfixturevalue("portable")
    monkeypatch.setattr(type(shared.scorer), "scores", recording)
    assert_same_lists(cfjax.load(tmp_path / "model.npz", 2).recommend(), expected)
    assert used == set(jax.devices()[:2])


@pytest.mark.parametrize(
    ("kind", "kernels"),
    [(cfjax.UltraGCN, "native"), (cfjax.LightGCN, "native"), (cfjax.JGCF, "portable")],
    indirect=["kernels"],
)
def test_the_compiled_step_keeps_the_table_apart(kind, kernels):
    own = {"user_batch": 64} if kind is cfjax.UltraGCN else {"layers": 1}
    model = kind(dim=24, **own, **SMALL).resolved(TRAIN.matrix)
    problem = model.problem(TRAIN.matrix)
    state = training.init_state(model, problem, devices=4)
    compiled = jax.jit(training.step, static_argnums=0).lower(model, problem, state).compile()
    tables = [leaf for leaf in jax.tree.leaves(compiled(problem, state)) if leaf.ndim == 2]
    assert [table.addressable_shards[0].data.shape for table in tables] == [(NODES, 6)] * 3
    program = compiled.as_text()
    assert f"[{NODES},6]" in program
    assert not re.search(rf"\[{NODES},(24|48)\]", program)
    collective = r"= (.*?) (?:all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute)"
    shapes = re.findall(r"\[([\d,]+)\]", " ".join(re.findall(collective, program)))
    # Only scores and the rows' lengths travel: no more numbers than one column of the table.
    assert 128 <= max(np.prod([int(n) for n in shape.split(",")]) for shape in shapes) <= NODES


def test_a_checkpoint_resumes_on_other_devices(tmp_path):
    model, saved = cfjax.LightGCN(dim=10, layers=1, **SMALL), tmp_path / "run.npz"
    unbroken = cfjax.fit(TRAIN, model, validation=TEST)
    for devices, stop_at in ((4, 2), (None, 4), (3, 6)):
        options = {"devices": devices, "stop_at": stop_at, "log": tmp_path / "log"}
        resumed = cfjax.fit(TRAIN, model, validation=TEST, checkpoint=saved, **options)
    assert (tmp_path / "log").read_text().count("\n") == 6
    assert_close(losses(resumed), losses(unbroken), 1e-5)
    assert_close(resumed.params["table"], unbroken.params["table"], 1e-4)
