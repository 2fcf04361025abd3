import numpy as np
import pytest
import scipy.sparse as sp

import cfjax
from cfjax import InputError
from cfjax.graph import Rows
from cfjax.graph.neighbours import strongest
from cfjax.scoring import Embeddings, Histories, ItemGraph, Popularity, Product, ranking
from tests import oracles

USERS, ITEMS = 70, 2500


class Table(cfjax.Scorer):
    table: np.ndarray = cfjax.array("users", "items")

    def scores(self, users, histories):
        return self.table[users].T


class Sum(Table):
    def scores(self, users, histories):
        return Product(2 * self.table.T, np.eye(USERS, dtype="f")[users], -self.table[users].T)


def scorer_and_scores(form, seen):
    """Whole numbers, so that there are many ties and every form's sums are exact."""
    random = np.random.default_rng(0)
    scores = random.integers(-6, 6, (USERS, ITEMS)).astype("f")
    scores[1], scores[2] = np.arange(ITEMS), 0
    if form == "sum":
        return Sum(scores), scores
    if form == "shared":
        return Popularity(scores[0]), scores[[0] * USERS]
    if form == "sparse":
        graph = oracles.random_matrix(ITEMS, ITEMS, 0.002, seed=5)
        graph.data = random.choice([-1, 1, 2], graph.nnz).astype("f")
        return ItemGraph(Rows.of(graph)), (seen @ graph).toarray()
    return Table(scores) if form == "dense" else Embeddings(
        np.eye(USERS, dtype="f"), scores.T
    ), scores


@pytest.mark.parametrize("form", ["dense", "product", "sum", "portable", "sparse", "shared"])
def test_lists_match_a_stable_sort(form, monkeypatch):
    if form == "portable":
        monkeypatch.setenv("CFJAX_KERNELS", "portable")
    seen, hidden, only = (
        oracles.random_matrix(USERS, ITEMS, density, seed)
        for seed, density in enumerate((0.3, 0.1, 0.02))
    )
    scorer, scores = scorer_and_scores(form, seen)
    data, allowed = cfjax.read(seen), np.random.default_rng(3).random(ITEMS) < 0.8
    limited = np.arange(USERS) % 7 == 2
    barred = (seen + hidden).toarray() + ~allowed + (limited[:, None] & (only.toarray() == 0))
    masked = np.where(barred, -np.inf, scores)
    order = np.argsort(-masked, kind="stable")
    for users, k in [(np.arange(USERS), 20), ([5], 3), ([9, 2, 3, 9], 3000)]:
        rules = {"hidden": Rows.of(hidden[users]), "allowed": allowed}
        rules["only"] = ranking.Only(limited[users], Rows.of(only[users]))
        lists = ranking.top_k(scorer, data, users, k, **rules)
        best = np.take_along_axis(masked, order, 1)[users, :k]
        np.testing.assert_array_equal(lists.scores, best)
        np.testing.assert_array_equal(lists.items, np.where(best > -np.inf, order[users, :k], -1))
    users, items = np.random.default_rng(4).integers((USERS, ITEMS), size=(500, 2)).T
    assert (ranking.scores_of(scorer, data, users, items) == scores[users, items]).all()


def test_large_scores_keep_their_order_and_seen_items_can_stay():
    scorer, data = Table(np.array([[18, 20, 18]], "f")), cfjax.read(sp.csr_array([[0, 1.0, 0]]))
    assert ranking.top_k(scorer, data, k=3, exclude_seen=False).items.tolist() == [[1, 0, 2]]


def test_someone_without_a_history_gets_popular_items():
    data = cfjax.read(sp.csr_array([[0, 1.0, 1], [0, 0, 0], [0, 0, 1]]))
    scorer, users = Table(np.full((3, 3), 9, "f")), np.array([1, 0, -1])
    assert ranking.top_k(scorer, data, users, 1).items.tolist() == [[2], [0], [2]]
    assert ranking.scores_of(scorer, data, users, np.array([2, 2, 1])).tolist() == [2, 9, 1]


def test_histories_carry_places_ages_and_weights():
    ids = cfjax.data.Vocabulary.range(3)
    events = {"times": np.array([5, 9, 5, 2, 7]), "weights": np.array([1.0, 2, 4, 0, 1])}
    data = cfjax.Interactions.from_indices([0, 0, 0, 0, 2], [2, 2, 0, 1, 1], ids, ids, **events)
    histories = Histories.of(data, [2, -1, 0])
    assert histories.events.items.tolist() == [1, 1, 2, 0, 2]
    assert (histories.places.tolist(), histories.ages.tolist()) == (
        [0, 3, 2, 1, 0],
        [0, 7, 4, 4, 0],
    )
    assert histories.likes.to_scipy().toarray().tolist() == [[0, 1, 0], [0, 0, 0], [4, 0, 3]]
    assert histories.seen.columns.tolist() == [1, 0, 1, 2, 2]


@pytest.mark.parametrize("cells_a_pass", [100, 10_000])
def test_the_strongest_entries_of_a_product(cells_a_pass, monkeypatch):
    monkeypatch.setattr("cfjax.graph.neighbours._CELLS_A_PASS", cells_a_pass)
    random = np.random.default_rng(0)
    left = oracles.random_matrix(90, 40, 0.2).toarray() * random.standard_normal((90, 40))
    right, scale = oracles.random_matrix(40, 90, 0.2, 1, True).toarray(), random.random(90)
    whole = np.maximum(left @ right * scale * (1 - np.eye(90)), 0)
    expected = whole * (whole >= np.sort(whole)[:, -7, None])
    oracles.assert_close(strongest(left, right, 7, scale).to_scipy().toarray(), expected)


@pytest.mark.parametrize("k", [0, -1, 2.5, "3", True])
def test_a_bad_k_is_refused(k):
    with pytest.raises(InputError, match="k must be"):
        ranking.top_k(Table(np.ones((1, 1))), cfjax.read(sp.eye_array(1)), k=k)
