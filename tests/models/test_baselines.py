"""The item graphs and iALS against dense float64 formulas."""

import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax.graph import neighbours
from tests import oracles
from tests.oracles import assert_close, power

# Weights without ties, so that the k largest are the same for everyone.
R = oracles.random_matrix(40, 30, 0.25).toarray() * np.random.default_rng(1).uniform(1, 3, (40, 30))
R[:, 29] = 0
DATA, OFF = cfjax.read(sp.csr_array(R), weighted=True), 1 - np.eye(30)


def all_scores(rec):
    lists = rec.recommend(k=30, exclude_seen=False)
    return lists.pivot(index="user_id", columns="item_id", values="score").to_numpy()


def largest(matrix, k):
    return matrix * (abs(matrix) >= np.sort(abs(matrix))[:, -k, None])


def itemknn():
    scale = ((R**2).sum(0) + 3 * (R[R > 0] ** 2).mean()) ** -0.5
    cosines = largest(R.T @ R * np.outer(scale, scale) * OFF, 5) ** 2.3
    tilt = np.outer(power((R**2).sum(0), -0.2), power((R**2).sum(0), 0.2))
    return cosines.T * power(cosines.sum(1), -0.5) * tilt


def rp3beta():
    steps = (R.T * power(R.sum(0), -1)[:, None]) ** 0.8 @ (R / R.sum(1)[:, None]) ** 0.8
    walks = largest(steps * power(R.sum(0), -0.3) * OFF, 5)
    return walks * power(walks.sum(1), -1)[:, None]


def ease():
    inverse = np.linalg.inv(R.T @ R + 7 * np.eye(30))
    return -inverse / inverse.diagonal() * OFF


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (cfjax.ItemKNN(neighbours=5, shrinkage=3, asymmetry=0.2, normalise=0.5), itemknn()),
        (cfjax.RP3beta(alpha=0.8, beta=0.3, neighbours=5), rp3beta()),
        (cfjax.EASE(penalty=7), ease()),
        (cfjax.EASE(penalty=7, exact_items=0), ease()),
        (cfjax.EASE(penalty=7, keep=6), largest(ease(), 6)),
    ],
)
def test_item_graphs_match_their_formulas(model, weights):
    rec = cfjax.fit(DATA, model)
    assert_close(all_scores(rec), R @ weights)
    parts = rec.explain(3, 7)
    assert_close(parts.contribution, (R[3] * weights[:, 7])[parts.item_id.tolist()])


def test_unreached_items_follow_by_popularity_and_before_negative_ones():
    rows = [[0, 1], [0, 1], [1, 2], [1, 2], [3], [4], [4], [4], [5], [5]]
    matrix = np.array([np.isin(np.arange(6), row) for row in rows])
    rec = cfjax.fit(sp.csr_array(matrix), cfjax.EASE(penalty=1))
    for k in (2, 4, 5):
        assert rec.recommend_from([0], k=k).item_id.tolist() == [1, 4, 5, 3, 2][:k]


def solved(histories, table, model):
    """Rendle et al.'s equation for each row."""
    shared = model.unseen_weight * table.T @ table
    growth = (histories.sum(1) + model.unseen_weight * len(table)) ** model.exponent
    matrices = (table.T * histories[:, None]) @ table + shared
    matrices += model.penalty * growth[:, None, None] * np.eye(table.shape[1])
    return np.linalg.solve(matrices, (histories @ table)[..., None])[..., 0]


@pytest.mark.parametrize("exponent", [0, 1])
def test_ials_reaches_a_fixed_point_and_folds_in_exactly(exponent):
    rec = cfjax.fit(DATA, cfjax.IALS(dim=5, epochs=300, exponent=exponent))
    users, items = (np.asarray(table, float) for table in rec.scorer.vectors(DATA, False))
    assert np.linalg.matrix_rank(items, 0.01) == 5
    assert_close(users, solved(R, items, rec.model))
    assert_close(items, solved(R.T, users, rec.model), 1e-3)
    assert_close(all_scores(rec), users @ items.T)
    visit = np.bincount([2, 9], [5.0, 1.0], 30)
    expected = items @ solved(visit[None], items, rec.model)[0]
    lists = rec.recommend_from({2: 5, 9: 1}, k=30, exclude_seen=False)
    assert_close(lists.score, expected[lists.item_id])
    assert_close(rec.explain_from({2: 5, 9: 1}, 4).contribution.sum(), expected[4])


@pytest.mark.parametrize("name", ["itemknn", "rp3beta", "ease", "ials"])
def test_defaults_do_not_depend_on_the_unit_of_the_weights(name):
    logs = [DATA, cfjax.read(sp.csr_array(1000 * R), weighted=True)]
    one, other = (all_scores(cfjax.fit(data, name)) for data in logs)
    assert_close(one / one.max(), other / other.max(), 0.02)


@pytest.mark.parametrize("name", ["itemknn", "rp3beta", "chebycf"])
def test_defaults_lean_on_popularity_where_most_items_have_one_user(name):
    random = np.random.default_rng(0)
    items = np.where(random.random(9000) < 0.25, random.zipf(1.3, 9000) % 300, np.arange(9000))
    matrix = sp.csr_array((np.ones(9000), (random.integers(900, size=9000), items))).sign()
    train, test = cfjax.split(cfjax.read(matrix))
    own, popular = (cfjax.fit(train, m).evaluate(test)["recall@20"] for m in (name, "popular"))
    assert own > 0.85 * popular


def test_a_flood_of_items_with_one_user_gets_no_neighbours(monkeypatch):
    flooded = sp.csr_array(np.hstack([R, np.eye(40)]))
    assert neighbours.thinned(flooded).nnz == flooded.nnz
    monkeypatch.setattr(neighbours, "_MOST_ALONE", 39)
    assert_close(neighbours.thinned(flooded).toarray(), np.hstack([R, np.zeros((40, 40))]))


_FIT = """
import hashlib, sys, cfjax
from cfjax.graph.spectral import truncated_svd
data = cfjax.synthetic_shop(1500, 700, 30_000)
digest = hashlib.sha256(truncated_svd(data.matrix, 200).vectors)
for name in ("trending", "buyagain", "itemknn", "rp3beta", "ease", "ials"):
    digest.update(cfjax.fit(data, name).recommend().score.to_numpy().tobytes())
assert "jax" not in sys.modules
print(digest.hexdigest())
"""


@pytest.mark.cpu_only
def test_they_need_no_jax_and_give_the_same_bits_on_any_number_of_cores(python):
    runs = [python("-c", _FIT, NUMBA_NUM_THREADS=n, OPENBLAS_NUM_THREADS=n) for n in "13"]
    assert runs[0].stdout == runs[1].stdout
