import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp

from cfjax import InputError
from cfjax.scoring import ranking
from cfjax.scoring.scorers import Embeddings
from tests import oracles


def fixed(scores):
    scores = jnp.asarray(scores, jnp.float32)
    return Embeddings(jnp.eye(len(scores)), scores.T)


@pytest.mark.parametrize("as_factors", [True, False])
def test_lists_match_a_stable_sort(kernels, monkeypatch, as_factors):
    if not as_factors:
        factored = Embeddings.scores
        monkeypatch.setattr(Embeddings, "scores", lambda *args: ranking.as_array(factored(*args)))
    random = np.random.default_rng(0)
    scores = random.integers(-6, 6, (70, 2500)) * 1.0  # many ties
    scores[1], scores[2] = np.arange(2500), 0
    seen, hidden = (
        oracles.random_matrix(70, 2500, density, seed) for seed, density in enumerate((0.3, 0.1))
    )
    allowed = random.random(2500) < 0.8
    masked = np.where((seen + hidden).toarray() + ~allowed, -np.inf, scores)
    order = np.argsort(-masked, kind="stable")
    for users, k in [(np.arange(70), 20), ([5], 3), ([9, 2, 9], 3000)]:
        lists = ranking.top_k(fixed(scores), seen, users, k, hidden=hidden, allowed=allowed)
        best = np.take_along_axis(masked, order, 1)[users, :k]
        np.testing.assert_array_equal(lists.scores, best)
        np.testing.assert_array_equal(lists.items, np.where(best > -np.inf, order[users, :k], -1))


def test_large_scores_keep_their_order_and_seen_items_can_stay():
    lists = ranking.top_k(
        fixed([[18, 20, 18]]), sp.csr_array([[0, 1.0, 0]]), k=3, exclude_seen=False
    )
    assert lists.items.tolist() == [[1, 0, 2]]


@pytest.mark.parametrize("k", [0, -1, 2.5, "3", True])
def test_a_bad_k_is_refused(k):
    with pytest.raises(InputError, match="k must be"):
        ranking.top_k(fixed([[1.0]]), sp.csr_array((1, 1)), k=k)


@pytest.mark.cpu_only
def test_stopping_early_leaves_no_block_in_flight():
    slow, pending = jax.jit(lambda x: jnp.linalg.matrix_power(x, 64)[:, :512]), []

    class Slow:
        height = 600

        def scores(self, users, histories):
            pending.append(slow(jnp.eye(600)))
            return pending[-1]

    blocks = ranking.top_k_blocks(Slow(), sp.csr_array((9000, 600)), np.arange(9000), 1)
    next(blocks)
    blocks.close()
    assert len(pending) == 2
    assert pending[-1].is_ready()
