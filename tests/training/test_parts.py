"""A user's own parts of a loss, and their own Flax modules."""

import jax
import numpy as np
import pytest
from flax import linen as nn

import cfjax
from tests.oracles import assert_close
from tests.training import dense
from tests.training.dense import KEY, MATRIX, PARAMS, USERS
from tests.training.own_parts import AllThree, PopularNegatives

SMALL = {"dim": 8, "steps": 60, "group_size": 64, "negatives": 16, "layers": 1}


def test_own_parts_add_up_to_their_formula():
    value, gradient, batch, _ = dense.evaluated(AllThree(smoothness=0.2, l2=0.1, layers=1))
    owned = MATRIX.toarray()[batch.users[..., None], batch.negatives[:, None] - USERS] > 0
    assert owned.any()

    def reference(table):
        first, squares = dense.DENSE @ table, (table**2).sum(1)
        z = dense.unit(table + first)
        gaps = (z[batch.users] * z[batch.items]).sum(-1)[..., None]
        gaps = gaps - z[batch.users] @ z[batch.negatives].mT
        rows = squares[batch.users] + squares[batch.items]
        rows = rows + (squares[batch.negatives][:, None] * ~owned).mean(-1)
        roughness = ((table - first) ** 2).sum(1).mean()
        return (np.maximum(0.7 - gaps, 0) * ~owned).mean() + 0.05 * rows.mean() + 0.2 * roughness

    dense.assert_matches(value, gradient, reference)


def test_own_parts_fit_tune_save_and_load(shop, tmp_path):
    fitted = cfjax.fit(shop[0], AllThree(**SMALL), tune={"margin": [0.7]})
    popular = cfjax.fit(shop[0], cfjax.Popular()).evaluate(shop[1])["ndcg@20"]
    assert fitted.evaluate(shop[1])["ndcg@20"] > 1.3 * popular
    fitted.save(tmp_path / "model.npz")
    loaded = cfjax.load(tmp_path / "model.npz")
    assert loaded.recommend().equals(fitted.recommend())
    assert loaded.settings["smoothness"] == 0.003


def test_a_part_that_gives_no_single_number_is_named():
    class Unsummed(PopularNegatives):
        def regularisers(self):
            return [self.lengths]

        def lengths(self, forward, key):
            return (forward.output**2).sum(1)

    model = Unsummed(**dense.SIZES).resolved(MATRIX)
    with pytest.raises(cfjax.InputError, match=r"lengths must give one number.*\(21,\)"):
        jax.eval_shape(model.loss, PARAMS, model.problem(MATRIX), KEY, 0)


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, graph, table, train):
        mixed = nn.Dense(8)(nn.BatchNorm(not train, momentum=0.8)(graph @ table))
        return table + 0.1 * nn.Dropout(0.2, deterministic=not train)(mixed)


class NormalisedModel(cfjax.GraphModel):
    def encoder(self):
        return Normalised()


@pytest.mark.cpu_only
def test_dropout_and_batch_statistics_train_resume_and_save(shop, tmp_path):
    model = NormalisedModel(dim=8, steps=60, group_size=64, negatives=16)
    problem = model.problem(shop[0].matrix)
    first = cfjax.fit(shop[0], model, checkpoint=tmp_path / "run.npz", stop_at=1)
    heard = problem.graph.todense() @ model.init_params(0, problem)["table"]
    assert_close(
        first.params["statistics"]["batch_stats"]["BatchNorm_0"]["mean"], 0.2 * heard.mean(0)
    )

    resumed = cfjax.fit(shop[0], model, checkpoint=tmp_path / "run.npz")
    whole = cfjax.fit(shop[0], model)
    assert whole.history[-1]["loss"] < 0.5 * whole.history[0]["loss"]
    resumed.save(tmp_path / "model.npz")
    params = cfjax.load(tmp_path / "model.npz").params
    jax.tree.map(np.testing.assert_array_equal, params, whole.params)

    norm = params["statistics"]["batch_stats"]["BatchNorm_0"] | params["encoder"]["BatchNorm_0"]
    x = (problem.graph.todense() @ params["table"] - norm["mean"]) / np.sqrt(norm["var"] + 1e-5)
    layer = params["encoder"]["Dense_0"]
    mixed = (x * norm["scale"] + norm["bias"]) @ layer["kernel"] + layer["bias"]
    assert_close(whole.scorer.items, (params["table"] + 0.1 * mixed)[300:])


def test_a_module_that_never_asks_whether_it_trains():
    class Always(nn.Module):
        rate: float

        @nn.compact
        def __call__(self, graph, table):
            return nn.Dropout(self.rate, deterministic=False)(nn.BatchNorm(False)(table))

    class AlwaysModel(cfjax.GraphModel):
        dropped: float = 0.0

        def encoder(self):
            return Always(self.dropped)

    problem = AlwaysModel().problem(MATRIX)
    params = AlwaysModel(dim=3).init_params(0, problem)
    table = params["table"]
    expected = (table - table.mean(0)) / np.sqrt(table.var(0) + 1e-5)
    assert_close(jax.jit(AlwaysModel().embed)(params, problem), expected)
    with pytest.raises(cfjax.InputError, match="deterministic=not train"):
        jax.eval_shape(AlwaysModel(dropped=0.5).embed, params, problem)
