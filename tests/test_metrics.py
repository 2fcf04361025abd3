import jax
import numpy as np
import pytest

from cfjax.metrics import METRICS, of_lists


def test_vmapped_metrics_equal_the_numpy_ones_that_trec_eval_checks():
    random = np.random.default_rng(0)
    hits = random.random((60, 7)) < 0.3
    relevant = hits.sum(1) + random.integers(0, 9, 60) * (random.random(60) < 0.5)
    batched = jax.jit(lambda *both: {name: jax.vmap(f)(*both) for name, f in METRICS.items()})
    found, expected = batched(hits, relevant), of_lists(hits, relevant)
    assert (relevant == 0).any()
    for name in METRICS:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-6, equal_nan=False)


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_takes_one_list(name):
    with pytest.raises(AssertionError, match="rank"):
        METRICS[name](np.ones((2, 3), bool), np.ones(2, int))
