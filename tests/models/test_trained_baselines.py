"""Each loss and its gradient, against the formula in dense float64."""

import jax
import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax import training
from tests import oracles
from tests.oracles import assert_close
from tests.training import dense
from tests.training.dense import DENSE, KEY, MATRIX, TABLE, USERS, unit


def test_ngcf():
    model, graph = cfjax.NGCF(layers=2, l2=0.1, dim=3), oracles.adjacency(MATRIX, 1, 0, True)
    weights = {
        f"Dense_{n}": {"kernel": oracles.normal(3, 3, seed=n), "bias": oracles.normal(3, seed=n)}
        for n in range(4)
    }
    params = jax.tree.map(lambda a: a.astype(np.float32), {"table": TABLE, "encoder": weights})

    def transform(x, number):
        y = x @ weights[f"Dense_{number}"]["kernel"] + weights[f"Dense_{number}"]["bias"]
        return np.maximum(y, 0.2 * y)

    def output(table, kept=(1, 1)):
        layer, outputs = table, [table]
        for k in range(2):
            heard = graph @ layer
            layer = kept[k] * (transform(heard, 2 * k) + transform(layer * heard, 2 * k + 1))
            outputs.append(unit(layer))
        return np.hstack(outputs)

    value, gradient, batch, (layers, final) = dense.evaluated(
        model, params, lambda forward: (forward.layers, model.embed(params, forward.problem))
    )
    kept = np.stack(layers[1:]) != 0
    assert 0.8 < kept.mean() < 0.97
    assert_close(final, output(TABLE))
    dense.assert_matches(
        value,
        gradient,
        lambda x: dense.bpr(output(x, kept / 0.9), batch) + 0.1 * dense.squares(x, batch),
    )


def test_lightgcnpp():
    value, gradient, batch, _ = dense.evaluated(cfjax.LightGCNPP(l2=0.1))
    graph = oracles.adjacency(MATRIX, 0.6, -0.1)

    def reference(table):
        first = graph @ unit(table)
        z = 0.2 * table + 0.8 * (first + graph @ unit(first)) / 2
        return dense.bpr(z, batch) + 0.1 * dense.squares(table, batch)

    dense.assert_matches(value, gradient, reference)


def test_directau():
    value, gradient, batch, _ = dense.evaluated(cfjax.DirectAU(gamma=3.0, layers=1))
    left, right = np.triu_indices(4, 1)

    def reference(table):
        z = unit(table + DENSE @ table)
        users, items = z[batch.users], z[batch.items]
        distances = (((x[:, left] - x[:, right]) ** 2).sum(-1) for x in (users, items))
        spread = sum(np.log(np.exp(-2 * d).mean()) for d in distances)
        return ((users - items) ** 2).sum(-1).mean() + 1.5 * spread

    dense.assert_matches(value, gradient, reference)
    with pytest.raises(cfjax.InputError, match="no objective"):
        cfjax.DirectAU(objective="softmax")


def test_simgcl_equals_three_whole_passes(monkeypatch):
    """Its noise is fixed here; `signed_noise` has its own test."""
    noise = unit(abs(oracles.normal(21, 3, seed=5)))
    signs = iter([1, 1, 0.5, 0.5])

    def fixed(key, layer):
        return next(signs) * noise * jax.numpy.sign(jax.lax.stop_gradient(layer))

    monkeypatch.setattr("cfjax.models.simgcl.signed_noise", fixed)
    value, gradient, batch, _ = dense.evaluated(cfjax.SimGCL(layers=2, contrast=0.5, l2=0.1))

    def output(layer, size):
        total = 0
        for _ in range(2):
            layer = DENSE @ layer
            layer = layer + size * noise * np.sign(layer)
            total = total + layer / 2
        return total

    def reference(x):
        clean, contrast = output(x, 0), dense.contrast(output(x, 0.1), output(x, 0.05), batch, 0.2)
        return dense.bpr(clean, batch) + 0.1 * dense.norms(clean, batch) + 0.5 * contrast

    dense.assert_matches(value, gradient, reference)


def test_sgl_contrasts_two_renormalised_graphs_against_all_nodes():
    model = cfjax.SGL(layers=1, l2=0.1, contrast=0.3, view_dropout=0.3, contrast_negatives=None)

    def graphs(forward):
        keys = [
            model.replace(**dense.SIZES).forward(*forward[:2], KEY, step).epoch_key
            for step in (0, 1, 9)
        ]
        return [each.todense() for each in model.view_graphs(forward)], list(
            map(jax.random.key_data, keys)
        )

    value, gradient, batch, (dropped, keys) = dense.evaluated(model, also=graphs)
    assert (keys[0] == keys[1]).all() and (keys[0] != keys[2]).any(), "a pair of graphs an epoch"
    kept = [sp.csr_array(1.0 * (graph[:USERS, USERS:] > 0)) for graph in dropped]
    assert all(0.5 < each.nnz / MATRIX.nnz < 0.9 for each in kept) and (kept[0] != kept[1]).nnz
    adjacencies = [oracles.adjacency(each) for each in kept]

    def reference(x):
        views = [x + graph @ x for graph in adjacencies]
        sides = (batch.users, slice(USERS)), (batch.items, slice(USERS, None))
        contrast = sum(dense.nce(*views, ids.ravel(), among, 0.2) for ids, among in sides)
        return (
            dense.bpr((x + DENSE @ x) / 2, batch) + 0.1 * dense.squares(x, batch) + 0.3 * contrast
        )

    dense.assert_matches(value, gradient, reference)


def test_drawn_nodes_stand_for_all_of_them():
    table, view = oracles.normal(2, 400, 3)
    ids = np.arange(100, 164, dtype=np.int32).reshape(8, 8)

    def estimate(table, view):
        return training.contrast_with_all(table, view, ids, range(100, 400), 0.5, 100, KEY)

    expected = dense.nce(table, view, ids.ravel(), slice(100, None), 0.5)
    assert_close(jax.jit(estimate)(table, view), expected, 5e-3)


def test_a_layers_weights_and_biases_learn_at_the_matrix_rate():
    optimizer = cfjax.NGCF(learning_rate=0.2, matrix_rate=0.01).optimizer()
    layer = {"kernel": np.ones((2, 2)), "bias": np.ones(2), "gain": np.ones(2)}
    slopes = {"table": np.ones((3, 2)), "encoder": layer}
    updates = optimizer.update(slopes, optimizer.init(slopes))[0]
    assert_close([-step.mean() for step in jax.tree.leaves(updates)], [0.01, 0.2, 0.01, 0.2])


@pytest.mark.parametrize("name", ["directau", "simgcl"])
def test_defaults_that_spread_vectors_hold_on_a_narrow_log_with_a_long_tail(name, real_data):
    """Here twice the γ, or twice the contrast at a lower rate, loses half the recall or more."""
    train, test = cfjax.split(cfjax.read(real_data / "raw/ml-latest-small.csv"))
    own, popular = (cfjax.fit(train, m).evaluate(test)["recall@20"] for m in (name, "popular"))
    assert own > 1.6 * popular
