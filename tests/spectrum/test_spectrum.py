import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax import spectrum
from cfjax.spectrum import fourier
from tests import oracles
from tests.oracles import assert_close

MATRIX = oracles.random_matrix(90, 70, density=0.08)
NODES = 160


def dense(operator):
    plain, normalised = oracles.adjacency(MATRIX, 0, 0), oracles.adjacency(MATRIX)
    return {
        "adjacency": normalised,
        "normalised_laplacian": np.eye(NODES) - normalised,
        "laplacian": np.diag(plain.sum(1)) - plain,
    }[operator]


every_operator = pytest.mark.parametrize("operator", fourier._OPERATORS)


@every_operator
def test_the_exact_transform_diagonalises_its_operator(operator):
    basis, signal = spectrum.fourier_basis(MATRIX, operator), oracles.normal(NODES, 3)
    coefficients = basis.transform(signal)
    assert_close(basis.inverse(coefficients), signal, 1e-10)
    scaled = basis.inverse(basis.eigenvalues[:, None] * coefficients)
    assert_close(scaled, dense(operator) @ signal, 1e-10)
    assert basis.eigenvalues[0] == pytest.approx(float(operator == "adjacency"), abs=1e-9)


@every_operator
def test_a_truncated_basis_holds_the_extreme_eigenpairs(operator, monkeypatch):
    exact = spectrum.fourier_basis(MATRIX, operator).eigenvalues
    monkeypatch.setattr(fourier, "MOST_EXACT_NODES", 10)
    values, vectors = spectrum.fourier_basis(MATRIX, operator, rank=5)
    assert_close(
        values, exact[:5] if operator == "laplacian" else np.r_[exact[:5], exact[-5:]], 1e-4
    )
    assert_close(dense(operator) @ vectors, vectors * values, 5e-3)
    assert_close(vectors.T @ vectors, np.eye(len(values)), 1e-4)
    with pytest.raises(cfjax.InputError, match="Give a rank"):
        spectrum.fourier_basis(MATRIX, operator)


def test_the_density_matches_a_histogram(shop):
    estimate = spectrum.density(shop[0], bins=11, probes=256, order=400)
    eigenvalues = np.linalg.eigvalsh(oracles.adjacency(shop[0].matrix)).clip(-1, 1)
    exact = np.histogram(eigenvalues, estimate.edges)[0] / len(eigenvalues)
    np.testing.assert_allclose(estimate.shares, exact, atol=0.004)
    assert estimate.shares.sum() == pytest.approx(1)


def test_the_ideal_response_is_the_diagonal_of_the_held_out_graph(shop):
    values, vectors = np.linalg.eigh(oracles.adjacency(shop[0].matrix))
    gains = np.diag(vectors.T @ oracles.adjacency(shop[1].matrix) @ vectors)
    ends = np.r_[0:8, -8:0]
    response = spectrum.ideal_response(*shop, rank=8)
    assert_close(response.eigenvalues, values[::-1][ends])
    assert_close(response.gains, gains[::-1][ends], 2e-3)


def test_movielens_matches_the_figure_of_jgcfs_paper(real_data):
    data = cfjax.read(real_data / "raw/ml-100k.data")
    responses = [spectrum.ideal_response(*cfjax.split(data, seed=s), rank=943) for s in range(3)]
    values, gains = (np.mean([each[n][2:5] for each in responses], axis=0) for n in (0, 1))
    np.testing.assert_allclose(values, [0.50, 0.46, 0.41], atol=0.015)
    assert (abs(gains - [0.43, 0.38, 0.16]) < [0.03, 0.03, 0.06]).all()
    middle, low = np.mean([r.bands((0, 0.4, 1)).correlation for r in responses], axis=0)
    assert low > 0.95
    assert abs(middle) < 0.12


def test_a_models_response_is_that_of_its_lists(shop):
    fitted = cfjax.fit(shop[0], cfjax.GFCF(rank=8))
    expected = spectrum.ideal_response(shop[0], fitted.recommend(k=5)[["user_id", "item_id"]], 8)
    assert_close(spectrum.measured_response(fitted, k=5, rank=8).gains, expected.gains)


def test_smoothing_tends_to_its_closed_form_in_each_component():
    matrix = sp.csr_array(sp.block_diag([oracles.random_matrix(9, 7, 0.5), np.ones((2, 3)), [[0]]]))
    operator, table = oracles.adjacency(matrix, self_loops=True), oracles.normal(23, 4)
    limit = np.linalg.matrix_power(operator, 4096) @ table
    assert_close(spectrum.smoothing_limit(matrix, table), limit)
    distances = [
        np.linalg.norm(np.linalg.matrix_power(operator, k) @ table - limit) for k in range(9)
    ]
    assert_close(spectrum.smoothing(matrix, 8, table).distance, np.divide(distances, distances[0]))
    assert spectrum.smoothing(matrix, 60).linked_cosine.iloc[-1] == pytest.approx(1, abs=1e-4)


def test_score_terms_follow_ultragcns_expansion():
    table, r = oracles.normal(NODES, 4), MATRIX.toarray().astype(float)
    (users, items), c_u, c_i = np.split(table, [90]), r.sum(1) + 1, r.sum(0) + 1
    u, i = 3, 5
    others, theirs = r[u] / np.sqrt(c_u[u] * c_i) @ items, r[:, i] / np.sqrt(c_i[i] * c_u) @ users
    expected = {
        "user_item": users[u] @ items[i] / (c_u[u] * c_i[i]),
        "item_item": others @ items[i] / c_i[i],
        "user_user": users[u] @ theirs / c_u[u],
        "neighbour_neighbour": others @ theirs,
    }
    assert spectrum.score_terms(MATRIX, table, u, i).iloc[0].to_dict() == pytest.approx(
        expected, abs=1e-6
    )
    layer = oracles.adjacency(MATRIX, self_loops=True) @ table
    assert_close(
        spectrum.score_terms(MATRIX, table).sum(axis=1), (layer[:90] @ layer[90:].T)[r > 0]
    )
    with pytest.raises(cfjax.InputError, match="row and column"):
        spectrum.score_terms(MATRIX, table, 0, 70)


def test_groups_add_up_to_the_whole_evaluation(shop):
    fitted = cfjax.fit(shop[0], "popular")
    groups, result = (
        spectrum.accuracy_by_degree(fitted, shop[1], k=10),
        fitted.evaluate(shop[1], 10),
    )
    users, items = (groups[groups.side == side] for side in ("user", "item"))
    assert np.average(users.recall, weights=users["count"]) == pytest.approx(result["recall@10"])
    hits = result["precision@10"] * 10 * result["users"]
    assert (items["count"].sum(), items.recall @ items["count"]) == pytest.approx(
        (len(shop[1]), hits)
    )
    assert (items.recall.iloc[0], items.recall.iloc[-1] > 0.5) == (0, True)
    assert (users.low.to_numpy()[1:] > users.high.to_numpy()[:-1]).all()
