import math

import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax.models import history_model
from experiments import presets
from tests import oracles
from tests.oracles import assert_close, power

MATRIX = oracles.random_matrix(25, 30, 0.15, seed=2)
R, N = MATRIX.toarray().astype(float), oracles.normalised(MATRIX)
P, EYE, DEGREES = N.T @ N, np.eye(30), R.sum(0)
V = np.linalg.svd(N)[2][:5].T
F = power(DEGREES, -0.5)[:, None] * V @ V.T * power(DEGREES, 0.5)


def sharpen(time):
    return sum(np.linalg.matrix_power(-time * P, n) / math.factorial(n) for n in range(5))


def chebycf():
    terms = [EYE, EYE - 2 * P]
    while len(terms) < 9:
        terms.append(2 * (EYE - 2 * P) @ terms[-1] - terms[-2])
    weights = [0.5, -0.49268, 0, -0.03233, 0, 0.02112, 0, -0.00111, 0]
    series = np.tensordot(weights, terms, 1)
    return R * power(DEGREES, -0.4) @ (series + 0.2 * V @ V.T) * power(DEGREES, 0.4)


FORMULAS = {
    ("gfcf", "gowalla"): lambda: R @ P + 0.3 * R @ F,
    ("gfcf", "amazon-book"): lambda: R @ P,
    ("bspm", "gowalla"): lambda: (R @ P + 0.2 * R @ F) @ sharpen(2.5),
    ("bspm", "yelp2018"): lambda: (R @ P + (R @ P + 0.3 * R @ F) @ (EYE - 1.2 * P)) / 2,
    ("bspm", "amazon-book"): lambda: R @ P @ sharpen(1.1) @ sharpen(1.1),
    ("chebycf", "gowalla"): chebycf,
}


def all_scores(fitted):
    lists = fitted.recommend(k=10**6, exclude_seen=False)
    return lists.pivot(index="user_id", columns="item_id", values="score").to_numpy()


@pytest.mark.parametrize(("name", "data"), FORMULAS)
def test_scores_match_the_papers_formula(name, data):
    fitted = cfjax.fit(MATRIX, presets.model(name, "paper", data).replace(rank=5))
    assert_close(all_scores(fitted)[R.any(1)], FORMULAS[name, data]()[R.any(1)], 1e-4)


def test_the_portable_path_gives_the_same_scores(portable):
    assert_close(
        all_scores(cfjax.fit(MATRIX, cfjax.ChebyCF.paper(rank=5)))[R.any(1)],
        chebycf()[R.any(1)],
        1e-4,
    )


def test_long_weighted_histories():
    matrix = oracles.random_matrix(3, 5000, 0.9, weighted=True)
    n = matrix.toarray() * power(matrix.sum(1), -0.5)[:, None] * power(matrix.sum(0), -0.5)
    v, degrees = np.linalg.svd(n, full_matrices=False)[2][0], matrix.sum(0)
    history = matrix.toarray()[1]
    expected = n.T @ (n @ history) + 0.3 * (history * power(degrees, -0.5) @ v) * v * degrees**0.5
    fitted = cfjax.fit(cfjax.read(matrix, weighted=True), cfjax.GFCF(rank=1, alpha=0.3))
    lists = fitted.recommend([1], k=5000, exclude_seen=False).sort_values("item_id")
    assert_close(lists.score, expected)


def test_popular_counts_users():
    assert_close(all_scores(cfjax.fit(MATRIX, cfjax.Popular()))[0], DEGREES)


def test_a_lower_order_serves_below_the_singular_vectors(monkeypatch):
    monkeypatch.setattr(history_model, "_LARGE", 0)
    matrix = oracles.random_matrix(150, 200, 0.2)
    r, n, model = (
        matrix.toarray(),
        oracles.normalised(matrix),
        cfjax.ChebyCF.paper(rank=40, alpha=1e-6),
    )
    eigenvalues, vectors = np.linalg.eigh(n.T @ n)
    response = np.polynomial.chebyshev.chebval(1 - 2 * eigenvalues, model.coefficients())
    expected = r * r.sum(0) ** -0.4 @ (vectors * response) @ vectors.T * r.sum(0) ** 0.4
    fitted = cfjax.fit(matrix, model)
    assert len(fitted.scorer.polynomial.scale) < 3
    assert_close(all_scores(fitted), expected, 1e-3)


def test_gfcf_can_prune_its_linear_filter():
    weighted = oracles.random_matrix(25, 30, 0.3, weighted=True)
    weighted.data += np.random.default_rng(0).random(weighted.nnz, np.float32)  # no ties
    r, n = weighted.toarray(), oracles.normalised(weighted)
    p, v = n.T @ n, np.linalg.svd(n)[2][:5].T
    s = p * (p >= np.sort(p)[:, -4, None]) + 0.3 * (v @ v.T) * np.sqrt(r.sum(0) / r.sum(0)[:, None])
    model = cfjax.GFCF(rank=5, alpha=0.3, neighbours=4)
    fitted = cfjax.fit(cfjax.read(weighted, weighted=True), model)
    assert_close(all_scores(fitted), r @ s, 1e-4)
    parts = fitted.explain(3, 7)
    assert_close(parts.contribution, (r[3] * s[:, 7])[parts.item_id.tolist()], 1e-4)


@pytest.mark.parametrize("kind", [cfjax.GFCF, cfjax.BSPM, cfjax.ChebyCF])
def test_defaults_are_the_papers_on_a_broad_log_and_smaller_on_a_narrow_one(kind):
    broad = sp.csr_array(sp.kron(sp.eye_array(2000), np.ones((6, 6))))
    assert kind().resolved(broad) == kind.paper().resolved(broad)
    assert kind().resolved(MATRIX).rank == 8
    assert kind(rank=100).resolved(MATRIX).rank == 100
