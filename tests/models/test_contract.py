"""What every model must do. Each is fitted once, since compiling is what these tests cost."""

import functools
import json
import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from jax.extend.core import subjaxprs

import cfjax
from cfjax import training
from cfjax._base.settings import describe
from cfjax.models import NAMES, TrainedModel, model_class
from tests.oracles import assert_close

pytestmark = pytest.mark.usefixtures("unoptimised")
every_model = pytest.mark.parametrize("name", NAMES)
TRAINED = [name for name in NAMES if issubclass(model_class(name), TrainedModel)]
IMPERSONAL = {"popular", "trending", "buyagain"}

# Users like the items of their own one of four groups, and have seen most of them. The last two
# have everything that anyone has, and nothing. Nobody has the last item.
LIKED = np.pad(np.arange(160)[:, None] % 4 == np.arange(60) % 4, ((0, 2), (0, 1)))
SEEN = LIKED & (np.random.default_rng(0).random(LIKED.shape) < 0.7)
SEEN[160, :60] = True


def quick(name, **changes):
    small = {"steps": 150, "dim": 8, "rank": 4, "batch_size": 256, "group_size": 32}
    small |= {"negatives": 16} | changes
    kind = model_class(name)
    return kind(**{key: value for key, value in small.items() if key in describe(kind)})


@functools.cache
def fitted(name):
    return cfjax.fit(sp.csr_array(SEEN), quick(name), progress=False)


@pytest.mark.parametrize("name", sorted(NAMES.keys() - IMPERSONAL))
def test_a_planted_pattern_is_recovered(name):
    rec = fitted(name)
    assert rec.evaluate(sp.csr_array(LIKED & ~SEEN), k=15)["ndcg@15"] > 0.97
    assert (rec.recommend_from([1, 5, 9, 13, 17, 21], k=5).item_id % 4 == 1).all()
    assert (rec.similar_items([2], k=5).item_id % 4 == 2).all()


@every_model
def test_lists_are_whole_ranked_and_finite(name):
    rec = fitted(name)
    whole, short = rec.recommend(k=100), rec.recommend(k=3)
    listed = sp.csr_array((np.ones(len(whole)), (whole.user_id, whole.item_id)), SEEN.shape)
    assert np.array_equal(listed.toarray(), ~SEEN)
    assert (whole.groupby("user_id").score.diff().dropna() <= 0).all()
    assert short.item_id.tolist() == whole[whole["rank"] <= 3].item_id.tolist()
    assert_close(rec.score(short[["user_id", "item_id"]]).score, short.score)
    leaves = [*jax.tree.leaves(rec.params), whole.score, rec.similar_items().score]
    assert all(np.isfinite(leaf).all() for leaf in leaves)
    assert np.isfinite(rec.recommend_from([60]).score).all()


@every_model
def test_a_saved_model_gives_the_same_answers(name, tmp_path):
    rec = fitted(name)
    rec.save(tmp_path / "model.npz")
    loaded = cfjax.load(tmp_path / "model.npz")
    assert loaded.model == rec.model
    for ask in (
        lambda each: each.recommend(),
        lambda each: each.recommend_from([3, 7]),
        lambda each: each.similar_items([3]),
        lambda each: each.explain(0, 4),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(rec), check_exact=True)


@every_model
def test_new_events_are_taken_in_and_a_user_is_forgotten(name):
    events = pd.DataFrame({"user_id": [500] * 6 + [0], "item_id": [3, 7, 11, 15, 19, 99, 99]})
    rec = fitted(name).update(events).forget([1])
    lists = rec.recommend([500], k=100)
    assert sorted([*lists.item_id, *events.item_id[:6]]) == [*range(61), 99]
    assert name in IMPERSONAL or (lists.item_id[:5] % 4 == 3).all()
    assert 1 not in rec.recommend(k=1).user_id.tolist()


# The trained models share one loop, whose shapes the first two cover.
@pytest.mark.parametrize("name", ["lightgcn", "ultragcn", *sorted(NAMES.keys() - set(TRAINED))])
def test_everyone_has_everything(name):
    rec = cfjax.fit(sp.csr_array(np.ones((1, 1))), quick(name, steps=2))
    assert rec.recommend().empty
    assert np.isfinite(rec.recommend(exclude_seen=False).score).tolist() == [True]


def largest_array(jaxpr):
    sizes = [getattr(out.aval, "size", 0) for equation in jaxpr.eqns for out in equation.outvars]
    return max([0, *sizes, *map(largest_array, subjaxprs(jaxpr))])


@every_model
def test_memory_follows_edges(name):
    """Users × items would be 3.6 GB here, padded rows 720 MB, and the hub's item pairs 144 MB."""
    size, model = 30_000, quick(name, neighbours=4)
    hub = sp.csr_array((np.arange(size) < 6_000)[None] * 1.0)
    data = cfjax.read(sp.vstack([sp.eye_array(size), hub]))
    fitted(name)  # so that imports are not counted
    tracemalloc.start()
    try:
        if name in TRAINED:
            model = model.resolved(data.matrix)
            problem = model.problem(data.matrix)
        else:
            assert len(cfjax.fit(data, model, progress=False).recommend([0, size], k=5)) == 10
        assert tracemalloc.get_traced_memory()[1] < 120e6
    finally:
        tracemalloc.stop()
    if name in TRAINED:  # XLA's arrays are measured in the traced program, without compiling it
        program = jax.make_jaxpr(lambda p: training.step(model, p, training.init_state(model, p)))
        assert 4 * largest_array(program(problem).jaxpr) < 60e6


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
