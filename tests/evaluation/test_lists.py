import numpy as np
import pandas as pd
import pytest
import pytrec_eval
import scipy.sparse as sp

import cfjax
from cfjax.evaluation.lists import evaluate
from cfjax.metrics import METRICS
from cfjax.scoring import ranking
from cfjax.scoring.embeddings import Embeddings
from tests import oracles


def pairs(**items_by_user):
    rows = [(user, item) for user, items in items_by_user.items() for item in items]
    return pd.DataFrame(rows, columns=["user_id", "item_id"])


def tables(users, items):
    return Embeddings(*(oracles.normal(n, 4, seed=n) for n in (users, items)))


def test_metrics_match_trec_eval():
    train, test = (
        oracles.random_matrix(40, 50, density, seed) for seed, density in enumerate((0.2, 0.1))
    )
    scorer, test = tables(40, 50), sp.csr_array(test > train)
    result = evaluate(scorer, cfjax.read(train), cfjax.read(test), [1, 5, 20])
    lists = ranking.top_k(scorer, cfjax.read(train), k=20).items
    truth = {str(u): {str(i): 1 for i in test[[u]].indices} for u in result.user_ids}
    names = {
        "recall": "recall",
        "ndcg": "ndcg_cut",
        "precision": "P",
        "hit_rate": "success",
        "map": "map_cut",
    }
    for k in (1, 5, 20):
        run = {u: {str(i): -float(rank) for rank, i in enumerate(lists[int(u), :k])} for u in truth}
        measures = {f"{name}.{k}" for name in names.values()} | {"recip_rank"}
        expected = pytrec_eval.RelevanceEvaluator(truth, measures).evaluate(run)
        for ours, theirs in [
            *((n, f"{name}_{k}") for n, name in names.items()),
            ("mrr", "recip_rank"),
        ]:
            values = [expected[user][theirs] for user in truth]
            np.testing.assert_allclose(result.per_user[f"{ours}@{k}"], values, atol=1e-6)
            assert result[f"{ours}@{k}"] == pytest.approx(np.mean(values), abs=1e-6)
        assert result[f"coverage@{k}"] == len(set(lists[result.user_ids, :k].ravel())) / 50


@pytest.mark.parametrize(
    ("truth", "listed", "metric", "expected"),
    [
        ("ab", "xay", "ndcg@3", 0.3869),
        ("a", "avwxy", "precision@5", 0.2),
        ("a", "a", "precision@5", 0.2),
        ("abc", "abc", "ndcg@2", 1),
        ("abc", "abc", "recall@2", 2 / 3),
        ("ab", "aa", "recall@2", 0.5),
    ],
)
def test_known_values_for_lists_from_any_tool(truth, listed, metric, expected):
    result = cfjax.evaluate(pairs(u=listed), pairs(u=truth), int(metric.split("@")[1]))
    assert result[metric] == pytest.approx(expected, abs=1e-4)


def test_a_user_without_a_list_scores_zero_and_is_reported():
    result = cfjax.evaluate(pairs(u="a", stranger="b"), pairs(u="a", v="b"), 1)
    assert (result["recall@1"], result["users"], result["users_without_list"]) == (0.5, 2, 1)


def test_padding_earns_no_hit():
    train, test = pairs(u="bc", v="ac"), pairs(u="a")
    result = cfjax.fit(train, "popular").evaluate(test, 10, mask=test)
    assert [result[f"{name}@10"] for name in METRICS] == [0] * len(METRICS)


def test_users_and_items_that_only_one_side_has():
    fitted = cfjax.fit(pairs(u1="b", u2="ab", u3="b"), cfjax.Popular())
    result = fitted.evaluate(pairs(u1="a"), k=1)
    assert (result["recall@1"], result["users"], result["skipped_users"]) == (1, 1, 2)
    assert fitted.evaluate(pairs(u1=["a", "never trained on"]), k=5)["recall@5"] == 0.5
    result = fitted.evaluate(pairs(u1="a", new="b", newer="a"), k=1)
    assert (result["users"], result["cold_users"]) == (3, 2)
    assert result.to_frame().set_index("user_id")["recall@1"].to_dict() == {
        "u1": 1,
        "new": 1,
        "newer": 0,
    }


def test_repeats_count_only_when_asked(caplog):
    fitted = cfjax.fit(pairs(u="ab", v="ac", w="ab"), cfjax.Popular())
    test = pairs(u="ac", v="c")
    new, every = (fitted.evaluate(test, 1, repeats=repeats) for repeats in (False, True))
    assert [new[name] for name in ("recall@1", "users", "repeat_pairs")] == [1, 1, 2]
    assert [every[name] for name in ("recall@1", "users", "repeat_pairs")] == [0.25, 2, 2]
    assert caplog.text.count("--repeats") == 1


def test_a_split_by_time_keeps_its_repeats_for_evaluation():
    log = pairs(u="abac", v="ab").assign(time=[1, 2, 8, 9, 1, 7])
    train, test = cfjax.split(cfjax.read(log), 0.4, by="time")
    fitted = cfjax.fit(train, cfjax.Popular())
    lists = fitted.recommend(k=1, exclude_seen=False)
    for result in (
        fitted.evaluate(test, 1, repeats=True),
        cfjax.evaluate(lists, test, 1, repeats=True),
    ):
        assert result.to_frame().set_index("user_id")["recall@1"].to_dict() == {"u": 0.5, "v": 0}
    assert fitted.evaluate(test, 1)["recall@1"] == 1


def test_a_mask_frees_ranks():
    fitted = cfjax.fit(pairs(u1="c", u2="abc", u3="a"), cfjax.Popular())
    assert fitted.evaluate(pairs(u1="b"), k=1)["recall@1"] == 0
    assert fitted.evaluate(pairs(u1="b"), k=1, mask=pairs(u1="a"))["recall@1"] == 1


def test_swapped_axes_and_foreign_ids_are_errors():
    matrix = oracles.random_matrix(4, 6)
    with pytest.raises(cfjax.InputError, match="shape"):
        cfjax.fit(matrix, cfjax.Popular()).evaluate(matrix.T)
    with pytest.raises(cfjax.InputError, match="columns"):
        cfjax.fit(pairs(u="a"), cfjax.Popular()).evaluate(pairs(a="u"))


def test_the_block_size_changes_nothing(monkeypatch):
    train, test = (cfjax.read(oracles.random_matrix(200, 50, 0.1, seed)) for seed in (0, 1))
    results = []
    for width in (100, 64, 1000):
        monkeypatch.setattr(ranking, "block_width", lambda *_, width=width: width)
        results.append(evaluate(tables(200, 50), train, test))
    assert results[0] == results[1] == results[2]
