"""What every model must do."""

import json

import jax
import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax._base.settings import describe
from cfjax.models import NAMES, HistoryModel, TrainedModel, model_class

every_model = pytest.mark.parametrize("name", NAMES)


def quick(name, **changes):
    model = model_class(name)()
    if isinstance(model, TrainedModel):
        return model.replace(
            **{"steps": 5, "batch_size": 256, "group_size": 32, "negatives": 16} | changes
        )
    return model


@pytest.mark.parametrize("name", sorted(NAMES.keys() - {"popular"}))
def test_a_planted_pattern_is_recovered(name):
    """Users like the items of their own one of four groups, and have seen most of them."""
    liked = np.arange(160)[:, None] % 4 == np.arange(60) % 4
    seen = liked & (np.random.default_rng(0).random(liked.shape) < 0.7)
    model = quick(name, steps=150, dim=8)
    model = model.replace(rank=4) if isinstance(model, HistoryModel) else model
    result = cfjax.fit(sp.csr_array(seen), model).evaluate(sp.csr_array(liked & ~seen), k=15)
    assert result["ndcg@15"] > 0.97


@every_model
def test_degenerate_graphs(name):
    """A user with every item that has an edge, a user and an item with none, and a tiny rank."""
    matrix = sp.csr_array(np.array([[1, 1, 0], [0, 1, 0], [0, 0, 0]], np.float32))
    fitted = cfjax.fit(matrix, quick(name))
    lists = fitted.recommend(k=5, exclude_seen=False)
    assert len(lists) == 9
    assert np.isfinite(lists.score).all()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves([fitted.params, fitted.scorer]))
    assert fitted.recommend([0]).item_id.tolist() == [2]
    assert np.isfinite(fitted.similar_items().score).all()
    assert np.isfinite(fitted.recommend_from([2]).score).all()


@every_model
def test_everyone_has_everything(name):
    fitted = cfjax.fit(sp.csr_array(np.ones((1, 1))), quick(name))
    assert fitted.recommend().empty
    assert np.isfinite(fitted.recommend(exclude_seen=False).score).all()


_HUB = """
import json, resource, sys
import numpy as np, scipy.sparse as sp, cfjax
from cfjax.models import NAMES, model_class, HistoryModel, TrainedModel
size = 200_000
hub = sp.csr_array((np.arange(size) < 50_000)[None] * 1.0)
data, lengths = cfjax.read(sp.vstack([sp.eye_array(size), hub])), []
for kind in map(model_class, NAMES):
    model = kind(steps=2, dim=16) if issubclass(kind, TrainedModel) else kind()
    model = model.replace(rank=8) if isinstance(model, HistoryModel) else model
    lengths.append(len(cfjax.fit(data, model).recommend([0, size], k=5)))
unit = 1 if sys.platform == "darwin" else 1024
print(json.dumps([lengths, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit]))
"""


@pytest.mark.cpu_only
def test_memory_follows_edges_in_every_model(python):
    """Users × items would be 160 GB here, the hub's item pairs 10 GB, and padded rows 40 GB."""
    lengths, peak = json.loads(python("-c", _HUB).stdout)
    assert lengths == [10] * len(NAMES)
    assert peak < 2.5e9


@every_model
def test_settings_are_frozen_checked_and_round_trip(name):
    kind = model_class(name)
    for model in (kind(), kind.paper()):
        assert kind(**json.loads(json.dumps(model.to_dict()))) == model
    assert all(setting.help for setting in describe(kind).values())
    with pytest.raises(cfjax.InputError, match="no setting"):
        kind(layer=3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"layers": -1}, "layers must be at least 0"),
        ({"dim": 1.5}, "whole number"),
        ({"l2": float("nan")}, "finite"),
        ({"a": -1}, "above -1"),
        ({"objective": "hinge"}, "one of bpr"),
        ({"layer_weights": [1, 2]}, "takes 4 weights"),
        ({"layer": 2}, "Did you mean layers"),
    ],
)
def test_bad_settings_name_the_cause(changes, cause):
    with pytest.raises(cfjax.InputError, match=cause):
        cfjax.JGCF(**changes)


def test_work_that_cannot_fit_is_refused_at_once(shop):
    with pytest.raises(cfjax.InputError, match="GB of memory"):
        cfjax.fit(shop[0], cfjax.LightGCN(dim=10**9))
