import hashlib
import os

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cfjax
from cfjax import Auto, InputError, terms
from cfjax.evaluation.holdout import holdout_for
from cfjax.models.auto import term
from cfjax.models.auto.holdouts import rounds

LOW = Auto(effort="low")


@pytest.fixture(scope="module")
def future():
    return cfjax.split(cfjax.data.synthetic_log(700, 300), 0.1, by="time")


@pytest.fixture(scope="module")
def rec(future):
    return cfjax.fit(future[0], progress=False)


def recall(rec, test, **options):
    return rec.evaluate(test, 10, **options)["recall@10"]


def test_one_fit_beats_the_simple_methods_on_new_items_and_on_repeats(rec, future):
    train, test = future
    for name in ("trending", "ease"):
        assert recall(rec, test) > 1.05 * recall(cfjax.fit(train, name), test)
    again = cfjax.fit(train, "buyagain")
    assert recall(rec, test, repeats=True) > 1.05 * recall(again, test, repeats=True)


def test_its_report_is_a_forecast_beside_the_baselines(rec, future):
    result, report = rec.evaluate(future[1], 20), rec.tuning
    known = np.diff(rec.data.matrix.indptr)[rec.data.users.lookup(result.user_ids)] > 0
    real = result.per_user["recall@20"][known].mean()
    assert report["validation"]["recall@20"] == pytest.approx(real, rel=0.2)
    assert report["holdout"] == "time"
    assert report["baselines"].keys() == {"trending", "item kNN", "EASE", "user kNN"}
    assert "trend: half-life 0.03" in report["weights"]


def test_people_without_a_history_get_what_is_trending(rec, future):
    cold, trending = (
        each.recommend(["nobody"], unknown="popular").item_id.tolist()
        for each in (rec, cfjax.fit(future[0], "trending"))
    )
    assert cold == trending


def test_a_list_never_depends_on_its_length_or_its_filters():
    rec = cfjax.fit(cfjax.synthetic_shop(400, 600, 6000), LOW)
    users, allow = rec.data.users.ids[:40], rec.data.items.ids[::30]
    for seen in (True, False):
        whole = rec.recommend(users, 600, exclude_seen=seen)
        assert (rec.score(whole).score == whole.score).all()
        for k in (10, 128, 300):
            short = rec.recommend(users, k, exclude_seen=seen)
            assert short.equals(whole[whole["rank"] <= k].reset_index(drop=True))
        narrow = rec.recommend(users, 15, exclude_seen=seen, allow=allow)
        kept = whole[whole.item_id.isin(allow)].groupby("user_id").head(15)
        assert narrow.item_id.tolist() == kept.item_id.tolist()


def chains(users=300, items=60, length=8):
    """Each user walks up a ring of items, from a place of their own."""
    steps = np.tile(np.arange(length), users)
    firsts = np.random.default_rng(0).integers(items, size=users).repeat(length)
    rows = {"user": np.arange(users).repeat(length), "item": (firsts + steps) % items}
    return pd.DataFrame(rows | {"time": steps + np.arange(users).repeat(length)})


def test_a_list_is_a_visit_in_order_and_its_last_item_explains_the_next():
    rec = cfjax.fit(chains(), LOW.replace(holdout="last"))
    assert rec.recommend_from([30, 31, 32, 10, 11, 12], 1).item_id.item() == 13
    assert rec.recommend_from([10, 11, 12, 30, 31, 32], 1).item_id.item() == 33
    assert rec.explain_from([10, 11, 12, 30, 31, 32], 33).item_id[0] == 32


def test_without_order_no_term_reads_order_or_times():
    log, model = chains(), LOW.replace(holdout="random", use_order=False)
    shuffled = log.assign(time=np.random.default_rng(1).permutation(len(log)))
    first, second = (cfjax.fit(each, model) for each in (log, shuffled))
    assert first.recommend().equals(second.recommend())
    assert first.recommend_from([1, 9, 5]).equals(first.recommend_from([5, 1, 9]))


def test_the_unit_of_time_does_not_matter():
    log = cfjax.data.synthetic_log(200, 80).events_frame()
    log["time"] = pd.factorize(log.time, sort=True)[0]
    lists = [cfjax.fit(log.assign(time=log.time * unit), LOW).recommend(k=5) for unit in (1, 1024)]
    assert (lists[0].item_id == lists[1].item_id).mean() > 0.97


def test_carts_count_for_more_than_views_and_dislikes_against():
    """People cart things of one group, view another and return a third. The first comes next."""
    random, rows = np.random.default_rng(0), []
    for user in range(400):
        groups, kinds = random.permutation(6)[:3], random.permutation([0, 1, 2] * 3)
        items = [10 * groups[kind] + random.integers(10) for kind in [*kinds, 0, 0]]
        names = [("cart", "view", "return")[kind] for kind in [*kinds, 1, 1]]
        rows += [(user, *event) for event in zip(items, range(11), names, strict=True)]
    log = cfjax.read(
        pd.DataFrame(rows, columns=["user", "item", "time", "event"]), kind_col="event"
    )
    train, test = cfjax.split(log, by="last")
    blind = LOW.replace(use_order=False)  # or the last item would give the group away
    marked, plain = (cfjax.fit(train, model) for model in (blind, blind.without_terms("kinds")))
    assert marked.evaluate(test, 5)["recall@5"] > 1.1 * plain.evaluate(test, 5)["recall@5"]


def test_items_without_events_are_reached_through_their_attributes():
    random = np.random.default_rng(0)
    users, times = np.tile(np.arange(200), 20), np.arange(4000)
    newest = times // 200 + 2  # each department gets an item in each round, and people like it
    edition = np.where(random.random(4000) < 0.5, newest, random.integers(newest))
    log = pd.DataFrame({"user": users, "item": 5 * edition + users % 5, "time": times // 200})
    items = pd.DataFrame({"item_id": np.arange(130), "department": list("abcde") * 26})
    rec = cfjax.fit(log, items=items)
    assert (rec.recommend(k=10).item_id > log.item.max()).groupby(np.arange(2000) // 10).any().all()
    new = rec.recommend(k=4, allow=np.arange(110, 130))
    assert (new.item_id % 5 == new.user_id % 5).all()


def test_an_explanation_is_each_items_own_part(shop):
    """With too little to learn from, the network is linear, so each part can be worked out."""
    train = shop[0].select(shop[0].rows < 4)
    rec = cfjax.fit(train, Auto(use_order=False, terms=(terms.Neighbours(), terms.Popularity())))
    blend, (user, item) = rec.scorer, rec.recommend(train.users.ids[:1], 1).iloc[0, :2]
    assert not len(blend.network.outer)
    own, column = train.matrix[[0]].indices, train.items.lookup(item)[0]
    graphs = [g.to_scipy().toarray()[own, column] for g in blend.terms.columns["neighbours"].graphs]
    degrees = train.matrix.sum(0)
    parts = np.array([g * degrees[own] ** power for g in graphs for power in (0, -0.5, 0.5)])
    unit, mean, spread = blend.network.scales[:3]
    weights, sums = blend.network.linear / spread, parts.sum(1) / len(own) ** 0.5
    shares = weights[:6] * np.arcsinh(sums / unit[:6]) / np.where(sums, parts.sum(1), 1)
    expected = dict(zip(train.items.ids[own], shares @ parts, strict=True))
    expected["(popularity)"] = weights[6] * (np.arcsinh(degrees[column] / unit[6]) - mean[6])
    found = rec.explain(user, item).set_index("item_id").contribution
    assert found.to_dict() == pytest.approx(expected, abs=1e-5)


def test_explanations_add_up_with_no_remainder(rec):
    lists = rec.recommend(rec.data.users.ids[:30], 2, exclude_seen=False)
    labels = set()
    for user, item, score, _ in lists.itertuples(index=False):
        parts = rec.explain(user, item)
        assert parts.contribution.sum() == pytest.approx(score, abs=2e-3)
        labels |= {label for label in parts.item_id if label.startswith("(")}
    assert labels == {"(trend)", "(repeat)", "(popularity)"}


def test_terms_come_and_go_and_any_model_is_one(shop, tmp_path):
    model = LOW.without_terms("spectrum").with_terms(cfjax.IALS(dim=8), cfjax.IALS(dim=4))
    rec = cfjax.fit(shop[0], model)
    assert {"IALS: score", "IALS 2: score"} < rec.tuning["weights"].keys()
    assert not any(name.startswith("spectrum") for name in rec.tuning["weights"])
    rec.save(tmp_path / "model.npz")
    loaded = cfjax.load(tmp_path / "model.npz")
    assert (loaded.model, loaded.recommend().equals(rec.recommend())) == (model, True)
    with pytest.raises(InputError, match="no term 'trends'"):
        LOW.without_terms("trends")
    with pytest.raises(InputError, match="None of Auto's terms"):
        cfjax.fit(sp.eye_array(3), Auto(terms=(terms.Trend(),)))


def test_the_embedding_term_alone_learns_the_tastes(shop):
    rec = cfjax.fit(shop[0], Auto(effort="high", terms=(terms.Embedding(),)))
    best = cfjax.fit(shop[0], cfjax.Popular())
    assert recall(rec, shop[1]) > 1.5 * recall(best, shop[1])


def test_a_warm_start_keeps_fresh_weights_and_rebuilds_the_terms(rec, future):
    whole = future[0].extended(future[1].with_repeats())
    today = cfjax.fit(whole, warm_start=rec)
    assert today.scorer.network is rec.scorer.network
    assert today.scorer.terms.view.end == whole.events.times.max()
    stale = cfjax.fit(whole.select_events(whole.events.users < 300), LOW, warm_start=rec)
    assert "kept_weights" not in stale.tuning
    with pytest.raises(InputError, match="cannot start from Popular"):
        cfjax.fit(whole, Auto(), warm_start=cfjax.fit(whole, "popular"))


def test_the_holdout_looks_like_the_use(tmp_path):
    timed = cfjax.read(chains())
    parts = {by: cfjax.split(timed, by=by)[0] for by in ("user", "last", "time")}
    assert [holdout_for(each, "auto") for each in (timed, *parts.values())] == [
        "time",
        "random",
        "last",
        "time",
    ]
    for name, order, expected in (("walks", list, "order"), ("sorted", sorted, "random")):
        lines = (
            f"{u} {' '.join(map(str, order(own.item)))}" for u, own in chains().groupby("user")
        )
        (tmp_path / name).write_text("\n".join(lines))
        assert holdout_for(cfjax.read(tmp_path / name, format="adjacency"), "auto") == expected
    frozen = cfjax.read(chains().assign(time=5))
    assert holdout_for(frozen, "auto") == "order"
    for data, by, cause in (
        (frozen, "time", "All are equal"),
        (sp.eye_array(3), "last", "needs times"),
    ):
        with pytest.raises(InputError, match=cause):
            cfjax.fit(data, Auto(holdout=by))


def test_no_holdout_trains_on_what_it_asks(future):
    data = future[0]
    for make in rounds(data, "time", 1):
        holdout, (asked,) = make()
        cut = holdout.train.events.times.max()
        assert holdout.train.events.size == (data.events.times <= cut).sum()
        assert asked.histories.events.times.max() <= cut
        later = data.select_events(data.events.times > cut).matrix[asked.users]
        assert asked.answers.multiply(later).nnz == asked.answers.nnz > 0
    walks = cfjax.read(chains(length=30))
    for make in rounds(walks, "last", 1):
        holdout, questions = make()
        for asked in questions:
            last = asked.histories.events.items[asked.histories.events.starts[1:] - 1]
            assert (asked.answers.indices == (last + 1) % 60).all()
            assert not holdout.train.matrix[asked.users].multiply(asked.answers).nnz


def test_a_tiny_log_falls_back_to_sensible_weights():
    liked = np.arange(12)[:, None] % 2 == np.arange(8) % 2
    seen = liked & (np.arange(12)[:, None] // 2 % 4 != np.arange(8) // 2)
    assert cfjax.fit(sp.csr_array(seen)).evaluate(sp.csr_array(liked & ~seen), 1)["recall@1"] == 1


_DIGEST = (
    "import cfjax, hashlib, sys; log = cfjax.data.synthetic_log(700, 300);"
    "rec = cfjax.fit(cfjax.split(log, 0.1, by='time')[0], progress=False);"
    "print(hashlib.md5(rec.recommend().to_csv().encode()).hexdigest(), 'jax' in sys.modules)"
)


@pytest.mark.cpu_only
def test_one_core_gives_the_same_lists_and_needs_no_jax(rec, python):
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
    printed = python("-c", pin * hasattr(os, "sched_setaffinity") + _DIGEST, NUMBA_NUM_THREADS="1")
    assert printed.stdout.split() == [
        hashlib.md5(rec.recommend().to_csv().encode()).hexdigest(),
        "False",
    ]


def test_another_seed_keeps_the_lists(rec, future):
    lists = [
        each.recommend()[["user_id", "item_id"]] for each in (rec, cfjax.fit(future[0], seed=1))
    ]
    assert 0.9 < len(lists[0].merge(lists[1])) / len(lists[0]) < 1


def test_it_beats_the_fixed_filters_on_a_real_log(real_data):
    train, test = cfjax.split(cfjax.read(real_data / "raw/ml-100k.data"))
    assert recall(cfjax.fit(train), test) > 1.02 * recall(cfjax.fit(train, "ease"), test)


def test_a_huge_logs_costly_terms_learn_from_some_of_its_users(monkeypatch):
    train, test = cfjax.split(cfjax.data.synthetic_log(700, 300), by="last")
    monkeypatch.setattr(term, "_MOST_SAMPLED", train.events.size // 2 + 1)
    model = Auto(effort="high", holdout="last", lean=True)
    rec = cfjax.fit(train, model, progress=False)
    columns = rec.scorer.terms.columns
    kept, lengths = columns["similar moments"].sequences.lengths, np.diff(train.events.starts)
    assert (kept[::2] == lengths[::2]).all() and not kept[1::2].any()
    assert not columns["embedding"].proposing  # which would be a pass over the catalogue
    full = cfjax.fit(train, LOW.replace(holdout="last"), progress=False)
    assert recall(rec, test, repeats=True) > 0.9 * recall(full, test, repeats=True)


def test_a_huge_catalogue_gets_the_lean_plan():
    assert Auto().is_lean(events=10**6, items=10**6) and not Auto().is_lean(10**6, 10**5)
