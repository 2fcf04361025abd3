import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cfjax
from cfjax.evaluation.holdout import Holdout
from cfjax.graph import neighbours
from cfjax.models import auto
from cfjax.models.auto.blend import Blend
from cfjax.scoring import ranking
from cfjax.scoring.histories import Histories
from tests import oracles
from tests.oracles import assert_close

TRAIN, TEST = cfjax.split(cfjax.synthetic_shop(600, 400, 12_000))


@pytest.fixture(scope="module")
def fitted():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(auto, "_SMALL", 0)  # so that this small log trains an embedding too
        return cfjax.fit(TRAIN)


def every_score(blend, matrix, users):
    scores = blend.scores(users, Histories.of(matrix, users))
    return ranking.scores_at(scores, np.tile(np.arange(matrix.shape[1]), (len(users), 1)))


def test_it_is_the_default_and_reports_its_choice(fitted):
    assert fitted.model == cfjax.Auto()
    report = fitted.tuning
    assert "LightGCN" in report["chosen"]
    assert report["validation"]["recall@20"] > 1.5 * report["popular"]["recall@20"] > 0
    assert list(report["weights"]) == fitted.scorer.terms.names
    fixed = max(cfjax.fit(TRAIN, cfjax.GFCF(rank=n)).evaluate(TEST)["ndcg@20"] for n in (16, 256))
    assert fitted.evaluate(TEST)["ndcg@20"] > 0.98 * fixed


def test_terms_match_their_formulas(fitted):
    terms, users = fitted.scorer.terms, np.arange(64)
    r, n = TRAIN.matrix.toarray().astype(float), oracles.normalised(TRAIN.matrix)
    histories, by_user, by_item = r[users], r.sum(1), r.sum(0)
    cosines = histories @ r.T / np.sqrt(np.outer(by_user[users], by_user))
    expected = {
        "linear filter": histories @ n.T @ n,
        "similar users": cosines**3 @ r * oracles.power(by_item, -0.5),
    }
    near = np.zeros((400, 400))
    np.add.at(near, (np.arange(400)[:, None], terms.neighbours), terms.cosines)
    expected |= {"near items": histories @ near, "items near to": histories @ near.T}
    vectors = np.asarray(terms.vectors, float)
    last = vectors[:, -(-vectors.shape[1] // 2) :]
    band = oracles.power(by_item, -0.5)[:, None] * last @ last.T * np.sqrt(by_item)
    expected["band 5, β = 0.5"] = histories @ band
    sums = terms.sums(Histories.of(TRAIN.matrix, users), 64)
    values = terms.values(sums, terms.rough(sums)[0], np.tile(np.arange(400), (64, 1)))
    for name, scores in expected.items():
        assert_close(values[..., terms.names.index(name)], scores / np.sqrt(by_user[users, None]))


def test_an_embedding_of_a_history_is_the_trained_users_own():
    from cfjax.models.auto.fitting import _embedding

    model = cfjax.LightGCN(layers=2, layer_weights=(0, 0.3, 0.7), steps=3, dim=8)
    term, _ = _embedding(model, TRAIN, None)
    codes = TRAIN.matrix @ np.asarray(term.encoder) / np.sqrt(TRAIN.matrix.sum(1))[:, None]
    assert_close(codes, cfjax.fit(TRAIN, model).scorer.users)


def test_cosine_neighbours_match_a_dense_search():
    matrix = oracles.random_matrix(40, 30)
    r = matrix.toarray().astype(float)
    cosines = r.T @ r / np.sqrt(np.outer(r.sum(0) + 3, r.sum(0) + 3)) * (1 - np.eye(30))
    items, found = neighbours.cosine_neighbours(matrix, 5)
    assert_close(found, -np.sort(-cosines, axis=1)[:, :5])
    assert_close(np.take_along_axis(cosines, items, 1), found)


def test_only_the_longest_histories_are_thinned(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_COOCCURRENCES", 1e6)
    matrix = sp.csr_array(sp.vstack([sp.eye_array(5000), np.ones((1, 5000))]))
    lengths = np.diff(neighbours._thinned(matrix, 0).indptr)
    assert (lengths[:-1] == 1).all()
    assert 800 < lengths[-1] < 1100


def test_the_shortlist_loses_almost_nothing(fitted):
    users = np.arange(64)
    scores = np.where(
        TRAIN.matrix[users].toarray(), -np.inf, every_score(fitted.scorer, TRAIN.matrix, users)
    )
    lists = ranking.top_k(fitted.scorer, TRAIN.matrix, users, 10)
    assert_close(lists.scores, np.take_along_axis(scores, lists.items, 1))
    assert (lists.items == np.argsort(-scores, axis=1, kind="stable")[:, :10]).mean() > 0.98


def test_filters_and_long_lists_reach_past_the_shortlist(fitted):
    everything = fitted.recommend(["u1"], k=1000)
    assert len(everything) == everything.item_id.nunique() == 400 - TRAIN.matrix[[1]].nnz
    assert everything.score.is_monotonic_decreasing
    worst = everything.item_id[-3:].tolist()
    assert fitted.recommend(["u1"], allow=worst).item_id.tolist() == worst
    top = everything.item_id[:4].tolist()
    assert fitted.recommend(["u1"], k=3, deny=top[:1]).item_id.tolist() == top[1:]
    assert fitted.recommend(["u1"], allow=[]).empty


def test_a_history_is_scored_as_its_user_is(fitted):
    history = TRAIN.items.ids[TRAIN.matrix[[1]].indices].tolist()
    own, folded = fitted.recommend(["u1"]), fitted.recommend_from(history)
    assert folded.item_id.tolist() == own.item_id.tolist()
    assert_close(folded.score, own.score)
    mixed = fitted.recommend(["nobody", "u1"], unknown="popular")
    popular = cfjax.fit(TRAIN, "popular").recommend(["nobody"], unknown="popular")
    assert mixed.item_id.tolist() == [*popular.item_id, *own.item_id]


def test_an_explanation_adds_up_and_follows_the_scores_slope(fitted):
    best = fitted.recommend(["u1"], k=1).iloc[0]
    parts = fitted.explain("u1", best.item_id).set_index("item_id").contribution
    assert parts.sum() == pytest.approx(best.score, abs=1e-4)
    # With the history's length held still, a linear blend of linear terms splits exactly.
    blend, item = fitted.scorer, TRAIN.items.lookup([best.item_id])[0]
    linear = np.array(
        [
            name not in ("similar users", "embedding 1", "item degree", "history length")
            for name in blend.terms.names
        ]
    )
    plain = blend.weights.replace(
        knee=0 * blend.weights.knee,
        mean=0 * blend.weights.mean,
        outer=0 * blend.weights.outer,
        linear=linear * np.float32(1),
    )
    blend, row = Blend(blend.terms, plain), np.array([1])
    contributions = blend.contributions(Histories.of(TRAIN.matrix, row), item)
    assert_close(contributions.sum(), every_score(blend, TRAIN.matrix, row)[0, item], 1e-4)


def test_it_saves_and_loads_whole(fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    loaded = cfjax.load(tmp_path / "model.npz")
    assert (loaded.model, loaded.tuning) == (fitted.model, fitted.tuning)
    pd.testing.assert_frame_equal(loaded.recommend(), fitted.recommend())
    pd.testing.assert_frame_equal(loaded.similar_items(["i1"]), fitted.similar_items(["i1"]))
    assert loaded.vectors(approximate=True).user_vectors.shape == (600, 64)
    arrays = dict(np.load(tmp_path / "model.npz"))
    np.savez(
        tmp_path / "model.npz", **arrays | {"blend/neighbours": arrays["blend/neighbours"] + 9}
    )
    with pytest.raises(cfjax.InputError, match="damaged"):
        cfjax.load(tmp_path / "model.npz")


def test_the_accelerators_code_gives_the_same_lists(fitted, request):
    native = fitted.recommend()
    request.getfixturevalue("portable")
    portable = fitted.recommend()
    assert_close(portable.score, native.score, 1e-4)
    assert (portable.item_id == native.item_id).mean() > 0.995


@pytest.mark.cpu_only
def test_a_seed_fixes_it_and_weights_survive_saving(tmp_path):
    matrix = TRAIN.matrix.copy()
    matrix.data = np.random.default_rng(0).lognormal(0, 2, matrix.nnz).astype(np.float32)
    weighted = dataclasses.replace(TRAIN, matrix=matrix)
    first, second = (cfjax.fit(weighted, cfjax.Auto(effort="low"), seed=3) for _ in range(2))
    second.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(first.recommend(), cfjax.load(tmp_path / "model.npz").recommend())
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(first.scorer))


def test_a_huge_log_skips_the_passes_over_the_graph(monkeypatch):
    monkeypatch.setitem(auto._HUGE, "medium", 1000)
    fitted = cfjax.fit(TRAIN)
    assert (fitted.scorer.terms.matrix, fitted.scorer.terms.embeddings) == (None, ())
    assert fitted.evaluate(TEST)["recall@20"] > 1.5 * fitted.tuning["popular"]["recall@20"]


def test_popular_items_are_found_where_the_graph_cannot_reach_them():
    """Each user has three items that nobody else has, and one of twenty hits."""
    random, users = np.random.default_rng(0), np.arange(1500)
    items = np.column_stack([random.integers(20, size=1500), 20 + np.arange(4500).reshape(-1, 3)])
    train, test = cfjax.split(
        cfjax.read(pd.DataFrame({"user": users.repeat(4), "item": items.ravel()}))
    )
    auto_recall, popular = (
        cfjax.fit(train, m).evaluate(test)["recall@20"] for m in (None, "popular")
    )
    assert auto_recall == pytest.approx(popular, rel=0.02)


def test_a_tiny_log_is_not_tuned():
    assert "too little" in cfjax.fit(cfjax.synthetic_shop(30, 20)).tuning["chosen"]


@pytest.mark.parametrize(
    ("by", "low", "high"), [("time", 1, 1), ("auto", 0.4, 0.7), ("random", 0, 0.2)]
)
def test_the_holdout_takes_the_latest_items(by, low, high):
    holdout = Holdout.of(dataclasses.replace(TRAIN, split_by=None), by, 10_000, seed=0)
    assert (holdout.train.matrix + holdout.truth != TRAIN.matrix).nnz == 0
    assert np.diff(holdout.train.matrix.indptr).min() > 0
    held_out = holdout.truth[TRAIN.rows, TRAIN.matrix.indices] > 0
    times = pd.Series(TRAIN.times)
    first_held = times[held_out].groupby(TRAIN.rows[held_out]).min()
    last_kept = times[~held_out].groupby(TRAIN.rows[~held_out]).max()
    assert low <= (first_held >= last_kept[first_held.index]).mean() <= high


@pytest.mark.parametrize(
    ("arrange", "by"), [(np.random.default_rng(0).permutation, "order"), (np.sort, "random")]
)
def test_an_adjacency_lists_ends_are_held_out_unless_it_is_sorted(arrange, by, tmp_path):
    lines = [arrange(row) for row in np.split(TRAIN.matrix.indices, TRAIN.matrix.indptr[1:-1])]
    (tmp_path / "log.txt").write_text(
        "\n".join(" ".join(map(str, [user, *line])) for user, line in enumerate(lines))
    )
    data = cfjax.read(tmp_path / "log.txt")
    holdout = Holdout.of(data, "auto", 10_000, seed=0)
    lasts = data.items.lookup([lines[int(user)][-1] for user in data.users.ids[holdout.users]])
    assert (holdout.by, holdout.truth[holdout.users, lasts].all()) == (by, by == "order")
    assert Holdout.of(cfjax.split(data)[0], "auto", 10_000, seed=0).by == "random"
    with pytest.raises(cfjax.InputError, match="needs times"):
        cfjax.fit(data, cfjax.Auto(holdout="time"))


@pytest.mark.parametrize(
    ("by", "expected"), [("user", "random"), ("time", "time"), ("last", "time")]
)
def test_the_holdout_follows_the_split_that_made_the_data(by, expected):
    assert Holdout.of(cfjax.split(TRAIN, by=by)[0], "auto", 10_000, seed=0).by == expected


def test_it_beats_the_fixed_filters_on_a_real_log(real_data):
    train, test = cfjax.split(cfjax.read(real_data / "raw/ml-latest-small.csv"))
    tuned = cfjax.fit(train, "chebycf", tune={"rank": [8, 32]})
    assert cfjax.fit(train).evaluate(test)["ndcg@20"] > 1.05 * tuned.evaluate(test)["ndcg@20"]
