"""Memory: estimated before a fit, and given back after it."""

import gc

import jax
import numpy as np
import pytest
from jax.extend.backend import get_backend

import cfjax
from cfjax import training
from cfjax.training import programs
from cfjax.training.update import steps_in_place


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "model",
    [
        cfjax.XSimGCL(batch_size=16384, contrast_size=8192, layers=1, noise=0),
        cfjax.LightGCN(group_size=1, batch_size=65536, layers=0),
    ],
    ids=["contrast", "own negatives"],
)
def test_the_estimate_covers_what_xla_sets_aside(shop, model):
    model = model.resolved(shop[0].matrix)
    problem = model.problem(shop[0].matrix)
    state = training.init_state(model, problem)
    needed = steps_in_place.memory(model, None, None, problem, state, 1)
    assert 1e8 < needed < model.memory(shop[0].matrix) < 5 * needed


def test_a_loss_of_your_own_that_cannot_fit_is_refused(shop, monkeypatch):
    class Wasteful(cfjax.LightGCN):
        def ranking_loss(self, forward):
            users = forward.pair_vectors()[0].reshape(self.batch_size, -1)
            return jax.numpy.tanh(users @ users.T).sum()

    monkeypatch.setenv("CFJAX_MEMORY_GB", "1")
    with pytest.raises(cfjax.InputError, match="A step of Wasteful needs about"):
        cfjax.fit(shop[0], Wasteful(batch_size=1 << 15, layers=0, dim=2))


def test_compiled_code_levels_off():
    double = programs.RecentPrograms(lambda factor, x: factor * x, static=1)
    counts = []
    for size in range(3 * programs.MOST_KEPT):
        assert (np.asarray(double(2, np.ones(size))) == 2).all()
        if size % programs.MOST_KEPT == programs.MOST_KEPT - 1:
            gc.collect()
            counts.append(len(get_backend().live_executables()))
    assert counts[0] >= counts[1] >= counts[2]
