"""`update` and `forget`."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cfjax
from cfjax.scoring import Popularity

SECRET = "secret@example.com"


@pytest.fixture(scope="module")
def later(orders):
    strangers = orders[-3:].assign(user_id="new", item_id=["i1", "i2", "fresh"], quantity=1)
    return pd.concat([orders[5500:], strangers])


def test_an_update_knows_new_events_users_and_items(fitted, later, orders, tmp_path):
    before = fitted.recommend()
    today = fitted.update(later)
    assert fitted.recommend().equals(before)
    assert today.data.shape == (301, 403)
    lists = today.recommend(k=403)
    assert lists.merge(pd.concat([orders, later])).empty
    assert (lists.item_id == "fresh").sum() == 300
    assert np.array_equal(today.popularity.counts, Popularity.of(today.data).counts)
    today.save(tmp_path / "today.npz")
    assert cfjax.load(tmp_path / "today.npz").recommend(k=403).equals(lists)


def test_a_batch_sent_twice_or_late_or_in_pieces_gives_the_same(fitted, later):
    whole = fitted.update(later)
    expected = whole.recommend(k=5)
    assert whole.update(later).recommend(k=5).equals(expected)
    assert whole.update(later[:0]).recommend(k=5).equals(expected)
    pieces = fitted.update(later[250:]).update(later[:300])
    assert pieces.data.events_frame().equals(whole.data.events_frame())
    gaps = abs(pieces.score(expected).score - expected.score) / abs(expected.score).mean()
    # Auto's trends only approximate a recount after late events.
    assert gaps.mean() < 0.02 if fitted.model_name == "Auto" else gaps.max() < 1e-3


@pytest.mark.parametrize("name", ["gfcf", "itemknn", "ials", "mine"])
def test_an_updated_history_scores_as_that_history(fit, name, orders):
    history = fit(name).recommend_from(orders, unknown="skip")
    assert_frame_equal(fit(name).update(orders[5500:]).recommend(), history)


def test_a_new_user_of_a_trained_model_is_folded_in(fit, later):
    rec = fit("tables").update(later)
    folded = rec.recommend_from(["i1", "i2", "fresh"])
    assert_frame_equal(rec.recommend("new").drop(columns="user_id"), folded, rtol=1e-4)
    old, new = fit("tables").params["table"], rec.params["table"]
    assert np.array_equal(new, np.insert(old, [300, 702], 0, axis=0))


def test_events_are_read_as_the_training_log_was(tmp_path):
    (tmp_path / "log.csv").write_text(
        "a,b,c,d\nu,x,5,01/02/2024\nv,x,5,02/02/2024\nv,y,4,03/02/2024\nv,z,4,03/02/2024\n"
    )
    columns = {"user_col": "a", "item_col": "b", "value_col": "c", "time_col": "d"}
    data = cfjax.read(tmp_path / "log.csv", **columns, min_value=4, time_format="%d/%m/%Y")
    cfjax.fit(data, "popular").save(tmp_path / "m.npz")
    (tmp_path / "more.csv").write_text("d,c,b,a\n04/02/2024,1,y,u\n")
    for more in (tmp_path / "more.csv", pd.read_csv(tmp_path / "more.csv")):
        today = cfjax.load(tmp_path / "m.npz").update(more)
        assert today.recommend("u").item_id.tolist() == ["z"]  # y is seen
        assert today.popularity.counts.tolist() == [2, 1, 1]  # but no like
        assert np.ptp(today.data.events.times) == 3 * 86_400 * data.ticks_per_second


def test_an_update_brings_attributes(gfcf, later):
    table = pd.DataFrame({"item_id": ["fresh", "soon", "i1"], "category": "sale"})
    rec = gfcf.update(later, items=table)
    on_sale = rec.recommend_from([], allow_where={"category": "sale"})
    assert on_sale.item_id.tolist() == ["i1", "fresh", "soon"]
    assert len(rec.recommend_from([], allow_where={"category": "rare"})) == 5
    assert len(gfcf.update(later).recommend_from([], 500, deny_where={"category": "c0"})) == 304


def test_a_forgotten_user_leaves_the_file(fitted, orders, tmp_path):
    theirs = orders[:6].assign(user_id=SECRET, time=1_700_000_123, quantity=77)
    known = fitted.update(theirs)
    known.save(tmp_path / "with.npz")
    known.forget([SECRET, "u7"]).save(tmp_path / "without.npz")
    rec, row = cfjax.load(tmp_path / "without.npz"), fitted.data.users.lookup("u7")[0]
    traces = [SECRET.encode(), np.int64(1_700_000_123).tobytes()]
    if "table" in fitted.params:
        traces += [fitted.params["table"][row].tobytes(), known.scorer.users[-1].tobytes()]
    for trace in traces:
        assert trace in (tmp_path / "with.npz").read_bytes()
        assert trace not in (tmp_path / "without.npz").read_bytes()
    assert (rec.data.users.lookup([SECRET, "u7"]) == -1).all()
    assert np.array_equal(rec.popularity.counts, Popularity.of(rec.data).counts)
    assert len(rec.recommend(k=1)) == 299


@pytest.mark.parametrize("name", ["tables", "itemknn", "ials"])
def test_forgetting_leaves_the_others_their_lists(fit, name):
    before = fit(name).recommend().query("user_id != 'u7'").reset_index(drop=True)
    assert_frame_equal(fit(name).forget("u7").recommend(), before)


def test_a_notice_that_quotes_a_forgotten_user_goes_too(tmp_path):
    (tmp_path / "log.csv").write_text(f"user,item\n{SECRET} ,a\nu,a\nv,b\nw,b\n")
    rec = cfjax.fit(tmp_path / "log.csv", "gfcf")
    assert SECRET in str(rec.data.report)
    rec.forget(f"{SECRET} ").save(tmp_path / "m.npz")
    assert SECRET.encode() not in (tmp_path / "m.npz").read_bytes()
