import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy import stats

from cfjax._backend import randomness
from cfjax.training.sampling import Sampler
from cfjax.training.sampling.rows import SortedRows
from tests import oracles
from tests.oracles import assert_close

KEY = jax.random.key(0)


def many(draw, steps):
    return jax.jit(lambda: jax.lax.map(draw, jnp.arange(steps)))()


@pytest.mark.parametrize("replacement", [True, False])
@pytest.mark.parametrize(("by", "share"), [("user", 0.5), ("edge", 0.1)])
def test_users_are_drawn_by_user_or_by_edge(by, share, replacement):
    r = np.zeros((3, 12))
    r[0, 0] = r[2, 2:11] = 1
    sampler = Sampler.from_matrix(sp.csr_array(r), by)
    batches = many(lambda step: sampler.batch(KEY, step, 14, replacement=replacement), 2000)
    users, items = np.ravel(batches.users), np.ravel(batches.items) - 3
    assert (users == 0).mean() == pytest.approx(share, abs=0.01)
    assert r[users, items].all()
    assert stats.chisquare(np.bincount(items[users == 2])[2:]).pvalue > 1e-3


def test_a_negative_is_uniform_over_the_items_a_user_lacks():
    r = np.array([[1, 1, 0, 1, 0, 0, 1], [0, 0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1, 0]])
    rows = SortedRows.of(sp.csr_array(r))
    for user, draws in enumerate(rows.lacking(KEY, jnp.repeat(jnp.arange(3), 6000).reshape(3, -1))):
        assert_close(
            np.bincount(draws, minlength=7) / 6000, (1 - r[user]) / (1 - r[user]).sum(), 0.1
        )
        assert not r[user, draws].any()


def test_a_user_with_every_item_yields_no_negative():
    sampler = Sampler.from_matrix(sp.csr_array([[1.0, 1.0], [1.0, 0.0]]))
    for batch in (sampler.batch(KEY, 0, 16), sampler.batch(KEY, 0, 16, group_size=8)):
        np.testing.assert_array_equal(batch.weights > 0, batch.users == 1)


def test_contains_matches_the_matrix_for_hubs_and_repeats(kernels):
    r = oracles.random_matrix(20, 9000, 0.002).toarray()
    r[3, ::2], r[4] = 1, 0
    random = np.random.default_rng(0)
    users = random.integers(20, size=(300, 9), dtype=np.int32)
    items = random.choice([0, 1, 8192, 8193, 8999, *r[5].nonzero()[0]], (300, 6)).astype(np.int32)
    found = SortedRows.of(sp.csr_array(r)).contains(users, items)
    np.testing.assert_array_equal(found, r[users[..., None], items[:, None]] > 0)


@pytest.mark.parametrize(("count", "size"), [(64, 1000), (50, 50), (7, 1), (30, 11)])
def test_a_pass_holds_every_number_and_the_next_is_shuffled_anew(count, size):
    steps = -(-size // count)
    passes = many(lambda step: randomness.shuffled(KEY, step, count, size), 2 * steps).reshape(
        2, -1
    )
    for numbers in passes:
        assert sorted(numbers[:size].tolist()) == list(range(size))
    assert size == 1 or (passes[0] != passes[1]).mean() > 0.7


def test_uniform_tables_are_uniform_and_uncorrelated():
    table = np.asarray(randomness.uniform_table(KEY, 4000, 16))
    assert stats.kstest(table.ravel(), "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(np.hstack([table[1:], table[:-1]]).T) - np.eye(32)).max() < 0.07
