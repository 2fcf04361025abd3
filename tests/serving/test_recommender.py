import logging

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import cfjax
from cfjax import InputError
from cfjax.models import NAMES, TrainedModel, model_class
from cfjax.scoring.scorers import Embeddings
from cfjax.serving import lists
from tests.oracles import assert_close


def small(name):
    model = model_class(name)()
    if isinstance(model, TrainedModel):
        return model.replace(steps=100, dim=16, group_size=64, negatives=16)
    return model if name in ("popular", "auto") else model.replace(rank=8)


@pytest.fixture(scope="module", params=NAMES)
def fitted(request, shop):
    return cfjax.fit(shop[0], small(request.param))


@pytest.fixture(scope="module")
def gfcf(shop):
    return cfjax.fit(shop[0], small("gfcf"))


def log(*pairs):
    return pd.DataFrame(pairs, columns=["user", "item"])


def history_of(fitted, user):
    frame = fitted.data.to_frame()
    return frame.item_id[frame.user_id == user].tolist()


def test_lists_are_ranked_unseen_and_the_same_alone_or_together(fitted):
    everyone = fitted.recommend(k=5)
    assert list(everyone) == ["user_id", "item_id", "score", "rank"]
    assert everyone["rank"].tolist() == [1, 2, 3, 4, 5] * 300
    assert (everyone.groupby("user_id").score.diff().dropna() <= 0).all()
    assert everyone.merge(fitted.data.to_frame()).empty
    alone = fitted.recommend("u7", k=5)
    expected = everyone[everyone.user_id == "u7"].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, expected, rtol=1e-4)


def test_evaluate_scores_the_lists_that_recommend_gives(fitted, shop):
    ours, theirs = fitted.evaluate(shop[1]), cfjax.evaluate(fitted.recommend(k=20), shop[1])
    assert ours["ndcg@20"] == pytest.approx(theirs["ndcg@20"], abs=1e-9)


def test_a_history_is_served_like_its_owner(fitted, shop):
    own, folded = fitted.recommend(k=20), fitted.recommend_from(shop[0], k=20)
    if isinstance(fitted.model, TrainedModel):
        quality = [cfjax.evaluate(frame, shop[1])["ndcg@20"] for frame in (folded, own)]
        assert quality[0] > 0.9 * quality[1]
    else:
        pd.testing.assert_frame_equal(folded, own)
    single = fitted.recommend_from(history_of(fitted, "u7") * 2, k=20)
    assert_close(single.score, folded.score[folded.user_id == "u7"])


def test_contributions_add_up_to_the_score(fitted):
    best = fitted.recommend(["u7"], k=1).iloc[0]
    reasons = fitted.explain("u7", best.item_id)
    assert reasons.contribution.sum() == pytest.approx(best.score, rel=1e-4)
    assert set(reasons.item_id) <= {*history_of(fitted, "u7"), "(remainder)"}
    assert ("(remainder)" in set(reasons.item_id)) != isinstance(fitted.model, cfjax.HistoryModel)


def test_a_contribution_is_what_that_item_alone_would_score(gfcf):
    for reason in gfcf.explain("u7", "i9").itertuples():
        alone = gfcf.recommend_from([reason.item_id], allow=["i9"], exclude_seen=False)
        assert reason.contribution == pytest.approx(alone.score[0], abs=1e-6)


def test_similar_items_leave_the_item_out(fitted):
    similar = fitted.similar_items(["i1", "i2"], k=200)
    assert list(similar) == ["target_item_id", "item_id", "score", "rank"]
    assert len(similar) == 2 * 119
    assert (similar.target_item_id != similar.item_id).all()


def test_saving_keeps_every_answer(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = cfjax.load(tmp_path / "model")
    assert (loaded.model, loaded.history, loaded.seed) == (
        fitted.model,
        fitted.history,
        fitted.seed,
    )
    for ask in (
        lambda each: each.recommend(),
        lambda each: each.recommend_from(["i1", "i7"]),
        lambda each: each.similar_items(["i3"]),
        lambda each: each.explain("u1", "i9"),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(fitted), check_exact=True)


def test_exported_vectors_give_the_scores(fitted, tmp_path):
    if isinstance(fitted.model, cfjax.HistoryModel | cfjax.Auto):
        with pytest.raises(InputError, match="no vectors"):
            fitted.vectors()
        rank = fitted.settings.get("rank") or fitted.model.plan(fitted.data.matrix).rank
        assert fitted.vectors(approximate=True).item_vectors.shape == (120, rank)
        return
    best = fitted.recommend(["u7"], k=1).iloc[0]
    for name in ("v.npz", "v.parquet"):
        fitted.export(tmp_path / name)
    arrays, table = np.load(tmp_path / "v.npz"), pd.read_parquet(tmp_path / "v.parquet")
    user = arrays["user_vectors"][arrays["user_ids"] == "u7"][0]
    item = table.set_index(["kind", "id"]).loc["item", best.item_id]
    assert user @ item == pytest.approx(best.score, rel=1e-4)


@pytest.mark.parametrize("name", ["gfcf", "auto"])
def test_a_warm_model_never_compiles(name, shop, caplog):
    warm = cfjax.fit(shop[0], small(name)).warm_up()
    with jax.log_compiles():
        for count in (1, 2, 5, 100):
            warm.recommend(shop[0].users.ids[:count], k=count)
            warm.recommend_from(shop[0].items.ids[:count], deny=["i5"])
            warm.similar_items(shop[0].items.ids[:count])
        warm.recommend(["u1", "nobody"], unknown="popular")
    assert "Compiling" not in caplog.text


def test_filters_apply_before_the_top_k(gfcf):
    tiny = cfjax.fit(log(("u", "a"), ("v", "a"), ("v", "b"), ("v", "c")))
    assert tiny.recommend(["u"], k=10, deny=["b"]).item_id.tolist() == ["c"]
    worst = gfcf.recommend(["u7"], k=500).item_id[-3:].tolist()
    assert gfcf.recommend(["u7"], k=2, allow={*worst, "retired"}).item_id.tolist() == worst[:2]
    assert gfcf.recommend(["u7"], allow=[]).empty
    assert gfcf.recommend([]).empty


def test_cosine_ignores_length():
    data = cfjax.read(log(("u", "a"), ("u", "b"), ("u", "c")))
    tables = Embeddings(jnp.ones((1, 2)), jnp.array([[3.0, 4], [6, 8], [90, 10]]))
    best = cfjax.Recommender(data, tables, "LightGCN", {}).similar_items("a").iloc[0]
    assert (best.item_id, best.score) == ("b", pytest.approx(1))


def test_unknown_ids_follow_the_policy(gfcf, shop, caplog):
    with pytest.raises(InputError, match="'nobody'"):
        gfcf.recommend(["u1", "nobody"])
    with pytest.raises(InputError, match="'nothing'"):
        gfcf.recommend_from(["i1", "nothing"])
    with pytest.raises(InputError, match="unknown must be"):
        gfcf.recommend(["u1"], unknown="ignore")
    popular = shop[0].to_frame().item_id.value_counts().tolist()[:3]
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


def test_ids_come_back_as_typed(tmp_path):
    ids = ["007", "7", "NA", "null", "9000000000", "16777217"]
    (tmp_path / "log.csv").write_text("user,item\n" + "".join(f"{each},{each}\n" for each in ids))
    fitted = cfjax.fit(tmp_path / "log.csv")
    assert set(fitted.recommend().item_id) == set(fitted.recommend().user_id) == set(ids)
    assert set(fitted.recommend([7]).user_id) == {"7"}
    assert cfjax.fit(log((1, 10), (2, 20))).recommend(["1"]).item_id.tolist() == [20]


def test_a_refit_sees_a_changed_file(tmp_path):
    for rows, expected in (("u,a\nu,b\nv,b\n", []), ("u,a\nv,b\n", ["b"])):
        (tmp_path / "log.csv").write_text("user,item\n" + rows)
        assert cfjax.fit(tmp_path / "log.csv").recommend(["u"]).item_id.tolist() == expected


@pytest.mark.parametrize("name", ["lists.csv", "lists.tsv.gz", "lists.parquet"])
def test_lists_stream_to_a_file_in_pieces(gfcf, tmp_path, monkeypatch, name):
    monkeypatch.setattr(lists, "_ROWS_A_FRAME", 100)
    monkeypatch.setattr(cfjax.scoring.ranking, "block_width", lambda *_: 64)
    options, sizes = {"k": 3, "names": {"i1": "One, two"}}, []
    gfcf.recommend(out=lambda frames: sizes.extend(map(len, frames)), **options)
    assert max(sizes) == 64 * 3
    gfcf.recommend(out=tmp_path / name, **options)
    separator = "\t" if "tsv" in name else ","
    path = tmp_path / name
    written = pd.read_parquet(path) if "parquet" in name else pd.read_csv(path, sep=separator)
    expected = gfcf.recommend(**options)
    pd.testing.assert_frame_equal(written.fillna(""), expected.fillna(""), check_dtype=False)


def test_formulas_stay_text(tmp_path):
    exact = ["-6tvdu_Q", "+4412", "-a-b", "@name", "a=b"]
    formulas = ["=SUM(A1)", "+SUM(A1)", "-2+3", "@SUM(A1)", " =1"]
    fitted = cfjax.fit(log(*(("u", item) for item in exact + formulas)), cfjax.Popular())
    options = {"exclude_seen": False, "names": {"+4412": "=HYPERLINK(1)", "a=b": "<b>"}}
    for name in ("out.csv", "out.parquet"):
        fitted.recommend(out=tmp_path / name, **options)
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert set(written.item_id) == {*exact, *(f"'{each}" for each in formulas)}
    assert set(written.item_name.dropna()) == {"'=HYPERLINK(1)", "<b>"}
    assert set(pd.read_parquet(tmp_path / "out.parquet").item_id) == set(fitted.data.items.ids)
    assert "&lt;b&gt;" in fitted.recommend(**options).to_html()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "lightgnc"}, "Choose from"),
        ({"model": 3}, "Expected a model"),
        ({"seed": -1}, "seed"),
        ({"validation": 0.1}, "trained in steps"),
        ({"model": "lightgcn", "layers": 2}, r"LightGCN\(layers="),
    ],
)
def test_bad_arguments_name_the_cause(shop, arguments, cause):
    with pytest.raises(InputError, match=cause):
        cfjax.fit(shop[0], **arguments)


def test_histories_from_a_file_keep_their_weights(tmp_path):
    (tmp_path / "log.csv").write_text(
        "user,item,quantity\nu,a,5\nu,b,1\nv,b,2\nv,c,1\nw,a,1\nw,d,3\n"
    )
    fitted = cfjax.fit(cfjax.read(tmp_path / "log.csv", weighted=True))
    for history in (str(tmp_path / "log.csv"), fitted.data):
        pd.testing.assert_frame_equal(fitted.recommend_from(history), fitted.recommend())


@pytest.mark.parametrize("name", ["xsimgcl", "ultragcn", "chebycf", "auto"])
def test_jax_in_64_bit_mode(shop, name):
    with jax.enable_x64():
        fitted = cfjax.fit(shop[0], small(name))
        assert fitted.warm_up().evaluate(shop[1])["recall@20"] > 0.3
