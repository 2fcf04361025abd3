import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from cfjax._backend.native import threads
from cfjax.graph import ridge
from tests import oracles
from tests.oracles import assert_close


def regression(r, target, sources, penalty):
    x = r[:, sources]
    return np.linalg.solve(x.T @ x + penalty * np.eye(len(sources)), x.T @ r[:, target])


@pytest.mark.parametrize("shape", [(300, 401), (40, 130), (9, 3), (1, 1)])
def test_exact_weights_are_each_items_ridge_regression(shape):
    matrix = oracles.random_matrix(*shape, 0.2, weighted=True)
    weights, r = ridge.exact_weights(matrix, 30.0), matrix.toarray().astype(float)
    for item in range(0, shape[1], 57):
        others = np.delete(np.arange(shape[1]), item)
        assert_close(weights[others, item], regression(r, item, others, 30.0), 1e-4)
    assert not weights.diagonal().any()


@pytest.mark.parametrize("k", [3, 40])
def test_sparse_weights_average_the_inverses_among_the_most_telling_neighbours(k, monkeypatch):
    monkeypatch.setattr(ridge, "_LEAST_BATCH", 0)
    monkeypatch.setattr(ridge, "_PASS", 300)
    matrix = oracles.random_matrix(80, 150, 0.06, weighted=True)
    matrix.data += np.random.default_rng(0).random(matrix.nnz, np.float32)  # no ties
    r = matrix.toarray().astype(float)
    weights = ridge.ease_weights(matrix, 9.0, keep=150, exact_items=0, neighbours=k).toarray()
    gram, found = r.T @ r, ridge._local_inverse(matrix, 9.0, k).toarray()
    telling = gram / np.sqrt(gram.diagonal() + 9.0) * (1 - np.eye(150))
    for item in range(150):
        block, nearest = np.flatnonzero(found[:, item]), np.argsort(-telling[item])[:k]
        assert set(nearest[telling[item, nearest] > 0]) <= set(block)
        assert len(block) <= 2 * k + 1
        inverse = np.linalg.inv(gram[np.ix_(block, block)] + 9.0 * np.eye(len(block)))
        assert_close(found[block, item], inverse @ (block == item))
    means = (found + found.T) / np.maximum(1.0 * (found != 0) + (found.T != 0), 1)
    expected = -means / np.where(r.any(0), found.diagonal(), 1) * (1 - np.eye(150))
    assert_close(weights, np.where(found != 0, expected, expected.clip(0)))


@pytest.mark.parametrize("exact_items", [0, 1000])
def test_weights_have_the_same_bits_however_the_work_is_shared(exact_items, monkeypatch):
    matrix, found = oracles.random_matrix(300, 450, 0.1), []
    for work in (1, 1 << 60):
        monkeypatch.setattr(threads, "_WORK_PER_PART", work)
        found.append(ridge.ease_weights(matrix, 20.0, keep=7, exact_items=exact_items))
    assert np.array_equal(*(each.toarray() for each in found))
    assert np.diff(found[0].indptr).max() == 7


@given(oracles.matrices, st.integers(1, 9))
def test_pruning_keeps_the_first_of_the_largest(matrix, k):
    whole = matrix.toarray() * (-1.0) ** np.arange(matrix.shape[1])
    expected = whole.copy()
    np.put_along_axis(expected, np.argsort(-abs(whole), kind="stable")[:, k:], 0, 1)
    assert np.array_equal(ridge.pruned(sp.csr_array(whole), k).toarray(), expected)


@pytest.mark.parametrize("exact_items", [0, 1000])
def test_twin_items_with_huge_weights_predict_each_other(exact_items):
    half = oracles.random_matrix(60, 20, 0.3) * 1e5
    matrix = sp.hstack([half, half, sp.csr_array((60, 200))], "csr")
    weights = ridge.ease_weights(matrix, 1e-3, exact_items=exact_items).toarray()
    assert_close(weights[:40, :40], np.roll(np.eye(40), 20, 1), 0.02)
