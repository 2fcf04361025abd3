import logging

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from jax.experimental.sparse import BCOO
from pandas.testing import assert_frame_equal

import cfjax
from cfjax import InputError
from cfjax.scoring import Embeddings
from cfjax.serving import frames
from tests.oracles import assert_close


def test_lists_are_ranked_unseen_and_the_same_alone_or_together(fitted, orders):
    everyone = fitted.recommend(k=5)
    assert list(everyone) == ["user_id", "item_id", "score", "rank"]
    assert everyone["rank"].tolist() == [1, 2, 3, 4, 5] * 300
    assert (everyone.groupby("user_id").score.diff().dropna() <= 0).all()
    assert everyone.merge(orders[:5500]).empty  # returns included
    expected = everyone[everyone.user_id == "u7"].reset_index(drop=True)
    for alone in ("u7", ["u7"], np.array(["u7"]), pd.Series(["u7"])):
        assert_frame_equal(fitted.recommend(alone, k=5), expected, rtol=1e-4)


def test_a_short_list_starts_a_longer_one_and_pages_follow_on(fitted):
    whole = {}

    @given(st.integers(0, 5), st.integers(1, 450), st.integers(0, 450), st.booleans())
    def check(user, k, offset, unseen):
        def ask(**options):
            return fitted.recommend(f"u{user}", exclude_seen=unseen, **options)

        if (user, unseen) not in whole:
            whole[user, unseen] = ask(k=10**6)
        assert ask(k=k).equals(whole[user, unseen][:k])
        page = whole[user, unseen][offset : offset + k].reset_index(drop=True)
        assert ask(k=k, offset=offset).equals(page)

    check()
    assert all(len(frame) == 402 for (_, unseen), frame in whole.items() if not unseen)


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_score_gives_the_scores_of_the_lists_in_the_callers_order(fitted, exclude_seen):
    users = ["u1", "u2", "new"]
    listed = fitted.recommend(users, k=402, unknown="popular", exclude_seen=exclude_seen)
    pairs = listed.sample(1500, replace=True, random_state=0)
    scored = fitted.score(pairs.drop(columns="score"), unknown="popular")
    assert_frame_equal(scored[list(pairs)], pairs, rtol=1e-4, atol=1e-5)


def test_score_follows_the_policy_for_unknown_ids(gfcf, log, tmp_path):
    pairs = log(("u1", "i1"), ("nobody", "i1"), ("u1", "nothing"), ("u1", "i1"))
    with pytest.raises(InputError, match="'nobody'"):
        gfcf.score(pairs)
    assert gfcf.score(pairs, unknown="skip").index.tolist() == [0, 3]
    scores = gfcf.score(pairs, unknown="popular").score
    assert scores.isna().tolist() == [False, False, True, False]
    assert list(pairs) == ["user", "item"]
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    assert gfcf.score(tmp_path / "pairs.csv", unknown="popular").score.equals(scores)
    assert gfcf.score(pairs[:0]).empty


@pytest.mark.parametrize("repeats", [False, True])
def test_evaluate_scores_the_lists_that_recommend_gives(fitted, orders, repeats):
    test = orders[5500:].query("quantity > 0")[["user_id", "item_id"]].drop_duplicates()
    ours = fitted.evaluate(test, repeats=repeats)
    if not repeats:
        test = test.merge(orders[:5500], how="left").query("time.isna()")[list(test)]
    hits = fitted.recommend(k=20, exclude_seen=not repeats).merge(test).groupby("user_id").size()
    recall = (hits / test.groupby("user_id").size()).fillna(0).mean()
    assert ours["recall@20"] == pytest.approx(recall, abs=1e-6)


@pytest.mark.parametrize("name", ["auto", "gfcf", "itemknn", "ials", "buyagain", "mine"])
def test_a_log_of_histories_is_served_like_its_owners(fit, name, orders):
    rec = fit(name)
    some = orders[:5500].query("user_id in ['u7', 'u8']")
    for unseen in (True, False):
        own = rec.recommend(["u7", "u8"], exclude_seen=unseen)
        assert_frame_equal(rec.recommend_from(some, exclude_seen=unseen), own)


def test_a_scorer_is_told_that_a_history_has_no_row(gfcf):
    class ByRow(cfjax.Scorer):
        def scores(self, users, histories):
            return np.tile(users, (histories.catalogue, 1))

    rec = cfjax.Recommender(gfcf.data, ByRow(), "Mine", {})
    assert set(rec.recommend_from(gfcf.data, k=1).score) == {-1}


def test_a_history_without_times_happens_now(gfcf, log, orders):
    class Clock(cfjax.Scorer):
        def scores(self, users, histories):
            return np.tile(histories.events.times[-1] - orders.time[5499], (402, 1))

    rec = cfjax.Recommender(gfcf.data, Clock(), "Mine", {})
    lists = (
        rec.recommend_from("i1"),
        rec.recommend_from(log(("x", "i1"))),
        rec.similar_items("i1"),
    )
    assert set(pd.concat(lists).score) == {0}


def test_a_list_is_a_visit_in_order():
    """Each user steps to the next item, or half the time jumps at random."""
    random = np.random.default_rng(0)
    walks = np.where(random.random(3600) < 0.5, 1, random.integers(60, size=3600)).cumsum() % 60
    users, steps = np.divmod(np.arange(3600), 6)
    log = pd.DataFrame({"user": users, "item": walks, "time": 1000 * users + steps * (users % 2)})
    rec = cfjax.fit(log, cfjax.Auto(holdout="last", effort="low"))
    assert rec.recommend_from([40, 10], k=1).item_id.tolist() == [11]
    assert rec.recommend_from([10, 40], k=1).item_id.tolist() == [41]
    counted = pd.DataFrame({"user": "a", "item": [40, 10], "time": [1_700_000_009, 1_700_000_001]})
    assert rec.recommend_from(counted, k=1).item_id.tolist() == [41]
    assert rec.recommend_from(counted[["user", "item"]], k=1).item_id.tolist() == [11]
    assert rec.recommend_from({"a": [10, 40], "b": [40, 10]}, k=1).item_id.tolist() == [41, 11]


def test_a_historys_weights_are_used_in_every_form(gfcf, log, unoptimised):
    def scores(history):
        listed = gfcf.recommend_from(history, k=402, exclude_seen=False)
        return listed.set_index("item_id").score.sort_index()

    expected = 100 * scores(["i1"]) + scores("i2")
    row = np.zeros((1, 402))
    row[0, gfcf.data.items.lookup(["i1", "i2"])] = 100, 1
    weighted = cfjax.read(log(("x", "i1"), ("x", "i2")).assign(quantity=[100, 1]), weighted=True)
    counts = pd.Series(["i1"] * 100 + ["i2"]).value_counts()
    matrices = (
        sp.csr_array(row),
        sp.coo_array(row[0]),
        row,
        row[0],
        BCOO.from_scipy_sparse(sp.coo_array(row)),
    )
    for history in ({"i1": 100, "i2": 1}, {"x": counts.to_dict()}, weighted, counts, *matrices):
        assert_close(scores(history), expected)
    assert_close(scores(["i1", "i2", "i1"]), scores(row[0] > 0))
    assert "i2" not in set(gfcf.recommend_from({"i1": 1, "i2": -1}, k=402).item_id)
    assert_close(scores({"i1": 1, "i2": -1}), scores(["i1"]))


def test_a_matrix_of_histories_follows_the_catalogue(log):
    rec = cfjax.fit(log((1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (3, 4)), cfjax.GFCF(rank=2))
    assert rec.recommend_from(rec.data.matrix[[1]]).score.equals(rec.recommend(2).score)
    with pytest.raises(InputError, match="each of the 4 items"):
        rec.recommend_from(sp.csr_array(np.ones((1, 3))))


def test_histories_from_a_file_keep_their_weights(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("user,item,quantity\nu,a,5\nu,b,1\nv,b,2\nv,c,1\nw,a,1\nw,d,3\n")
    fitted = cfjax.fit(cfjax.read(path, weighted=True))
    for history in (str(path), fitted.data):
        assert_frame_equal(fitted.recommend_from(history), fitted.recommend())


def test_an_item_under_the_threshold_is_still_seen(tmp_path):
    (tmp_path / "log.csv").write_text("user,item,rating\nu,a,5\nu,b,1\nv,b,5\nv,c,5\n")
    cfjax.fit(cfjax.read(tmp_path / "log.csv", min_value=4), "popular").save(tmp_path / "m")
    assert cfjax.load(tmp_path / "m").recommend("u").item_id.tolist() == ["c"]


def test_a_test_file_is_read_as_the_log_was(tmp_path):
    (tmp_path / "log.csv").write_text("a,b,rating\nu,x,5\nv,y,5\nv,z,5\n")
    (tmp_path / "test.csv").write_text("a,b,rating\nu,y,1\nu,z,5\n")
    rec = cfjax.fit(
        cfjax.read(tmp_path / "log.csv", user_col="a", item_col="b", min_value=4), "popular"
    )
    assert rec.evaluate(tmp_path / "test.csv", k=1)["recall@1"] == 0


def test_a_small_catalogues_table_gives_the_filters_scores(fit, monkeypatch, log, tmp_path):
    plain = fit("chebycf")
    monkeypatch.setattr(cfjax.scoring.history_filter, "_LEAST_WORK", 0)
    cfjax.fit(plain.data, plain.model).save(tmp_path / "m.npz")
    tabled, more = cfjax.load(tmp_path / "m.npz"), log(("u1", "fresh"), ("u2", "i7"))
    assert plain.scorer.table is None
    assert tabled.scorer.table.shape == (402, 402)
    for ours, theirs in ((tabled, plain), (tabled.update(more), plain.update(more))):
        lists = theirs.recommend(["u1", "u2"], k=403, exclude_seen=False)
        assert_close(ours.score(lists).score, lists.score)


def test_similar_items_leave_the_item_out(fitted):
    similar = fitted.similar_items(["i1", "i2"], k=500)
    assert list(similar) == ["target_item_id", "item_id", "score", "rank"]
    assert len(similar) == 2 * 401
    assert (similar.target_item_id != similar.item_id).all()


def test_cosine_ignores_length(log, unoptimised):
    data = cfjax.read(log(("u", "a"), ("u", "b"), ("u", "c")))
    tables = Embeddings(jax.numpy.ones((1, 2)), jax.numpy.array([[3.0, 4], [6, 8], [90, 10]]))
    best = cfjax.Recommender(data, tables, "LightGCN", {}).similar_items("a").iloc[0]
    assert (best.item_id, best.score) == ("b", pytest.approx(1))


@pytest.mark.parametrize("name", ["tables", "ials", "popular"])
def test_exported_vectors_give_the_scores(fit, name, tmp_path):
    best = fit(name).recommend(["u7"], k=1).iloc[0]
    for file in ("v.npz", "v.parquet"):
        fit(name).export(tmp_path / file)
    arrays, table = np.load(tmp_path / "v.npz"), pd.read_parquet(tmp_path / "v.parquet")
    user = arrays["user_vectors"][arrays["user_ids"] == "u7"][0]
    item = table.set_index(["kind", "id"]).loc["item", best.item_id]
    assert user @ item == pytest.approx(best.score, rel=1e-4)


@pytest.mark.parametrize("name", ["gfcf", "auto"])
def test_a_filter_has_only_approximate_vectors(fit, name):
    with pytest.raises(InputError, match="no vectors"):
        fit(name).vectors()
    assert len(fit(name).vectors(approximate=True).item_vectors) == 402


def test_unknown_ids_follow_the_policy(gfcf, caplog):
    with pytest.raises(InputError, match="'nobody'"):
        gfcf.recommend(["u1", "nobody"])
    with pytest.raises(InputError, match="'nothing'"):
        gfcf.recommend_from(["i1", "nothing"])
    popular = gfcf.data.to_frame().item_id.value_counts().tolist()[:3]
    with caplog.at_level(logging.WARNING):
        mixed = gfcf.recommend(["nobody", "u1"], k=3, unknown="popular")
    assert "nobody" in caplog.text
    assert mixed.user_id.tolist() == ["nobody"] * 3 + ["u1"] * 3
    assert mixed.score[:3].tolist() == popular
    assert set(gfcf.recommend(["nobody", "u1"], unknown="skip").user_id) == {"u1"}
    assert gfcf.recommend_from(["nothing"], k=3, unknown="popular").score.tolist() == popular
    assert gfcf.recommend_from([], k=3).score.tolist() == popular
    assert gfcf.recommend_from(["nothing"], unknown="skip").empty
    assert gfcf.recommend_from(["nothing", "i1"], unknown="skip").equals(gfcf.recommend_from("i1"))
    assert gfcf.recommend([]).empty


def test_auto_gives_a_stranger_what_is_trending(fit, orders):
    craze = orders[5500:].assign(item_id="i399", quantity=1).drop_duplicates("user_id")[:14]
    rec = fit("auto").update(craze)
    assert rec.data.to_frame().item_id.value_counts().index[0] != "i399"
    assert rec.recommend("new", k=1, unknown="popular").item_id.tolist() == ["i399"]
    assert rec.recommend_from([], k=1).item_id.tolist() == ["i399"]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (lambda rec: rec.recommend("u1", k=0), "k must be"),
        (lambda rec: rec.recommend("u1", k="3"), "k must be"),
        (lambda rec: rec.recommend("u1", offset=-1), "offset must be"),
        (lambda rec: rec.recommend("u1", offset=1.5), "offset must be"),
        (lambda rec: rec.recommend("u1", unknown="ignore"), "unknown must be"),
        (lambda rec: rec.recommend("u1", exclude=["i1"]), "no option exclude"),
        (lambda rec: rec.recommend("u1", exclude_seen="no"), "exclude_seen must be"),
        (lambda rec: rec.recommend([["u1"]]), "Expected user ids"),
        (lambda rec: rec.recommend(np.ones(300, bool)), "Expected user ids"),
        (lambda rec: rec.recommend(rec.data.to_frame()), "Give one column"),
        (lambda rec: rec.recommend("u1", names={"x": "Tea"}), "--id_col"),
        (lambda rec: rec.recommend("u1", out=3), "out must be"),
        (lambda rec: rec.recommend_from(None), "Expected a history"),
        (lambda rec: rec.recommend_from({"i1": "much"}), "maps items to numbers"),
        (lambda rec: rec.recommend_from({"x": {"i1": "much"}}), "maps items to numbers"),
        (lambda rec: rec.recommend_from({"i1": np.nan}), "finite"),
        (lambda rec: rec.score(pd.DataFrame({"user_id": ["u1"]})), "item"),
        (lambda rec: rec.score(3), "table"),
        (lambda rec: rec.explain("u1", "nothing"), "'nothing'"),
        (lambda rec: rec.explain_from(rec.data, "i1"), "one person"),
        (lambda rec: rec.save(None), "path of a file"),
        (lambda rec: rec.update(), "needs events"),
        (lambda rec: rec.update(pd.DataFrame({"user_id": ["u1"]})), "item"),
        (lambda rec: rec.forget("nobody"), "'nobody'"),
        (lambda rec: rec.forget(None), "needs the ids"),
    ],
)
def test_a_bad_request_names_the_cause_and_changes_nothing(gfcf, request_, cause):
    before = gfcf.recommend("u1")
    with pytest.raises(InputError, match=cause):
        request_(gfcf)
    assert gfcf.recommend("u1").equals(before)


def test_changing_a_frame_changes_no_later_answer(fit):
    rec = fit("popular")
    before, frame = rec.recommend("u1").copy(), rec.recommend("u1")
    frame.loc[:, ["item_id", "score", "rank"]] = "x", 0, 0
    frame.columns.name = "changed"
    rec.vectors().item_vectors[:] = 0
    assert_frame_equal(rec.recommend("u1"), before)
    assert_frame_equal(before, pd.DataFrame(before.to_dict("list")).astype({"score": "f4"}))


def test_ids_come_back_as_typed(tmp_path, log):
    ids = ["007", "7", "NA", "null", "9000000000", "16777217"]
    (tmp_path / "log.csv").write_text("user,item\n" + "".join(f"{each},{each}\n" for each in ids))
    fitted = cfjax.fit(tmp_path / "log.csv")
    assert set(fitted.recommend().item_id) == set(fitted.recommend().user_id) == set(ids)
    assert set(fitted.recommend([7]).user_id) == {"7"}
    assert cfjax.fit(log((1, 10), (2, 20))).recommend(["1"]).item_id.tolist() == [20]


@pytest.mark.parametrize("name", ["lists.csv", "lists.tsv.gz", "lists.parquet"])
def test_lists_stream_to_a_file_in_pieces(gfcf, tmp_path, monkeypatch, name):
    monkeypatch.setattr(frames, "_ROWS_A_FRAME", 100)
    monkeypatch.setattr(cfjax.scoring.ranking, "block_width", lambda *_: 64)
    options, sizes = {"k": 3, "names": {"i1": "One, two"}}, []
    gfcf.recommend(out=lambda frames: sizes.extend(map(len, frames)), **options)
    assert max(sizes) == 64 * 3
    gfcf.recommend(out=(path := tmp_path / name), **options)
    separator = "\t" if "tsv" in name else ","
    written = pd.read_parquet(path) if "parquet" in name else pd.read_csv(path, sep=separator)
    expected = gfcf.recommend(**options)
    assert_frame_equal(written.astype(expected.dtypes), expected)


def test_formulas_stay_text(tmp_path, log):
    formulas = ["=SUM(A1)", "+SUM(A1)", "-2+3", "@SUM(A1)", " =1"]
    fitted = cfjax.fit(log(*(("u", item) for item in ["+4412", "a=b", *formulas])), "popular")
    options = {"exclude_seen": False, "names": {"+4412": "=HYPERLINK(1)", "a=b": "<b>"}}
    for name in ("out.csv", "out.parquet"):
        fitted.recommend(out=tmp_path / name, **options)
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert set(written.item_id) == {"+4412", "a=b", *(f"'{each}" for each in formulas)}
    assert set(written.item_name.dropna()) == {"'=HYPERLINK(1)", "<b>"}
    assert set(pd.read_parquet(tmp_path / "out.parquet").item_id) == set(fitted.data.items.ids)
    assert "&lt;b&gt;" in fitted.recommend(**options).to_html()
