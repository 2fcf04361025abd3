import numpy as np
import pytest
import scipy.sparse as sp

from cfjax._backend.native import dense, threads
from cfjax.graph import normalise, spectral
from cfjax.graph.neighbours import item_neighbours
from cfjax.graph.spectral import truncated_svd
from tests import oracles
from tests.oracles import assert_close


@pytest.mark.parametrize("flip", [False, True])
def test_truncated_svd_matches_the_dense_one(shop, flip):
    matrix = sp.csr_array(shop[0].matrix.T) if flip else shop[0].matrix
    _, values, right = np.linalg.svd(oracles.normalised(matrix))
    found = truncated_svd(normalise(matrix, 0.5, 0.5), 7, tolerance=1e-5)
    assert_close(found.values, values[:7])
    assert_close(found.vectors @ found.vectors.T, right[:7].T @ right[:7], 1e-4)


@pytest.mark.parametrize(
    ("matrix", "rank"),
    [(np.eye(3), 3), (np.ones((3, 3)), 1), (np.kron(np.eye(2), np.ones((200, 300))), 2)],
)
def test_the_rank_is_clamped_to_the_matrix(matrix, rank):
    found = truncated_svd(normalise(sp.csr_array(matrix), 0.5, 0.5), 16)
    assert_close(found.values, np.ones(rank))
    assert_close(found.vectors.T @ found.vectors, np.eye(rank))


def test_item_neighbours_match_the_dense_formula():
    matrix = oracles.random_matrix(30, 40, 0.06)
    r = matrix.toarray().astype(float)
    totals = (r.T @ r).sum(1)
    omega = (
        r.T
        @ r
        * oracles.power(totals, -1)[:, None]
        * np.sqrt(np.outer(totals + 1, 1 / (totals + 1)))
    )
    items, weights = item_neighbours(matrix, 5)
    assert (weights == 0).any(), "some items should have too few neighbours"
    assert_close(weights, -np.sort(-omega)[:, :5])
    assert_close(np.take_along_axis(omega, items, 1) * (weights > 0), weights)


def test_a_dense_matrix_whose_first_value_dwarfs_the_rest():
    matrix = oracles.random_matrix(400, 500, 0.95)
    found = truncated_svd(normalise(matrix, 0.5, 0.5), 20)
    expected = np.linalg.svd(oracles.normalised(matrix), compute_uv=False)[:20]
    np.testing.assert_allclose(found.values, expected, rtol=0.01)


def test_earlier_vectors_save_rounds_on_a_grown_matrix(shop, monkeypatch):
    matrix, steps = normalise(shop[0].matrix, 0.5, 0.5), []
    start = truncated_svd(matrix[:-2, :-2], 7, tolerance=1e-3).vectors
    ritz = spectral._ritz
    monkeypatch.setattr(spectral, "_ritz", lambda *args: steps.append(1) or ritz(*args))
    cold, cold_steps = truncated_svd(matrix, 7, tolerance=0.03), len(steps)
    warm = truncated_svd(matrix, 7, tolerance=0.03, start=start)
    assert len(steps) - cold_steps < cold_steps
    np.testing.assert_allclose(warm.values, cold.values, rtol=5e-3)


def test_the_accelerators_form_finds_the_same_vectors(monkeypatch):
    matrix = normalise(oracles.random_matrix(90, 100, 0.1), 0.5, 0.5)
    host = truncated_svd(matrix, 5, tolerance=1e-4)
    monkeypatch.setenv("CFJAX_KERNELS", "portable")
    device = truncated_svd(matrix, 5, tolerance=1e-4)
    assert_close(device.vectors @ device.vectors.T, host.vectors @ host.vectors.T, 1e-3)


@pytest.mark.parametrize("shape", [(2, 300, 33), (5, 3, 7), (397, 4000, 70), (193, 193, 64)])
def test_dense_products_are_exact_and_the_same_on_any_number_of_cores(shape, monkeypatch):
    random = np.random.default_rng(0)
    a, b = (random.random(size, np.float32) for size in (shape[:2], shape[1:]))
    found = dense.matmul(a, b)
    assert_close(found, a.astype(float) @ b)
    assert_close(dense.matmul(a, a.T, symmetric=True), a.astype(float) @ a.T)
    monkeypatch.setattr(threads, "_WORK_PER_PART", 1 << 60)
    assert np.array_equal(found, dense.matmul(np.asfortranarray(a), np.asfortranarray(b)))
