import copy
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import cfjax
from cfjax import InputError
from cfjax._base import files
from cfjax.scoring import Embeddings

SAVED = Path(__file__).parent.parent / "saved"
EXPECTED = {
    f"v{version}_{kind}": answers
    for version in (1, 2)
    for kind, answers in json.loads((SAVED / f"v{version}_expected.json").read_text()).items()
}


@pytest.fixture
def saved(gfcf, tmp_path):
    gfcf.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.fixture
def mapped(monkeypatch):
    monkeypatch.setattr(files, "_SMALLEST_MAPPED", 0)


def test_a_saved_model_gives_the_answers_it_gave(fitted, tmp_path, mapped):
    fitted.save(tmp_path / "model")
    loaded = cfjax.load(tmp_path / "model")
    for name in ("model", "settings", "history", "seed", "tuning"):
        assert getattr(loaded, name) == getattr(fitted, name)
    assert loaded.data.events_fingerprint() == fitted.data.events_fingerprint()
    items = st.integers(0, 401).map("i{}".format)

    @given(st.integers(0, 299), st.lists(items, min_size=1), st.integers(1, 402), st.booleans())
    def check(user, history, k, unseen):
        for ask in (
            lambda rec: rec.recommend(f"u{user}", k, exclude_seen=unseen),
            lambda rec: rec.recommend_from(history, k, exclude_seen=unseen),
        ):
            assert ask(loaded).equals(ask(fitted))

    check()
    for ask in (
        lambda rec: rec.recommend(at_most={"category": 3}),
        lambda rec: rec.similar_items(["i3"]),
        lambda rec: rec.explain("u1", "i9"),
    ):
        assert_frame_equal(ask(loaded), ask(fitted), check_exact=True)


def test_a_subclass_is_saved_as_itself(fit, tmp_path):
    class Contrary(Embeddings):
        def scores(self, users, histories):
            return -self.items @ self.users[users].T

    plain = fit("tables")
    rec = cfjax.Recommender(plain.data, Contrary(plain.scorer.users, plain.scorer.items), "Own", {})
    rec.save(tmp_path / "m.npz")
    loaded = cfjax.load(tmp_path / "m.npz")
    assert loaded.recommend().equals(rec.recommend())
    assert loaded.recommend("u1", 1).item_id[0] == plain.recommend("u1", 402).item_id.iloc[-1]
    with pytest.raises(InputError, match="Own"):
        _ = loaded.model


def test_a_model_that_would_not_load_does_not_replace_a_good_one(fit, saved):
    before, rec = saved.read_bytes(), fit("mine")
    for vectors, cause in ((np.full((402, 4), np.nan), "not finite"), (print, "Cannot save")):
        broken = cfjax.Recommender(rec.data, rec.scorer.replace(vectors_=vectors), "Mine", {})
        with pytest.raises(InputError, match=cause):
            broken.save(saved)
    assert saved.read_bytes() == before


def test_a_loaded_model_outlives_its_file_and_can_be_copied(saved, fit, mapped):
    rec, expected = cfjax.load(saved), fit("gfcf").recommend("u1")
    clones = pickle.loads(pickle.dumps(rec)), copy.deepcopy(rec)
    fit("popular").save(saved)
    assert all(each.recommend("u1").equals(expected) for each in (rec, *clones))
    rec = cfjax.load(saved)
    shutil.copyfile(SAVED / "v1_bspm.npz", saved)
    with pytest.raises(InputError, match="overwritten while in use"):
        rec.recommend("u1")


@pytest.mark.parametrize("kind", EXPECTED)
def test_released_files_open_whole_and_save_again(kind, tmp_path):
    expected, old = EXPECTED[kind], cfjax.load(SAVED / f"{kind}.npz")
    old.save(tmp_path / "new.npz")
    assert header_of(tmp_path / "new.npz")["version"] == 2
    users, item = expected.get("users"), expected.get("item", "i1")
    for rec in (old, cfjax.load(tmp_path / "new.npz")):
        assert rec.model.to_dict().items() >= expected["settings"].items()
        was = header_of(SAVED / f"{kind}.npz")
        assert (rec.history, rec.tuning) == (was["history"], was.get("tuning", {}))
        found = {
            "lists": rec.recommend(users, k=expected.get("k", 2)),
            "with_seen": rec.recommend(users and users[:3], k=10, exclude_seen=False),
            "from": rec.recommend_from([item], k=3),
            "similar": rec.similar_items([item], k=3),
        }
        for name in found.keys() & expected.keys():
            assert found[name].item_id.tolist() == expected[name]["item_id"]
            np.testing.assert_allclose(found[name].score, expected[name]["score"], 1e-4, 1e-5)
    best = next(found["lists"].itertuples())
    rows = old.explain(best.user_id, best.item_id)
    assert rows.contribution.sum() == pytest.approx(best.score, rel=1e-3)
    changed = old.update(found["from"].assign(user_id="new", item_id=[item, "a", "b"]))
    changed.forget(best.user_id).save(tmp_path / "new.npz")
    assert len(cfjax.load(tmp_path / "new.npz").recommend("new", k=3)) == 3


@pytest.mark.parametrize("times_found", [False, True])
def test_a_version_1_checkpoint_resumes(tmp_path, unoptimised, times_found):
    shutil.copyfile(SAVED / "v1_checkpoint.npz", tmp_path / "run.npz")
    finished = cfjax.load(SAVED / "v1_embeddings.npz")
    data = finished.data
    times = np.arange(len(data)) if times_found else None
    data = data.from_indices(data.rows, data.matrix.indices, data.users, data.items, times=times)
    resumed = cfjax.fit(data, finished.model, checkpoint=tmp_path / "run.npz", log=tmp_path / "log")
    assert json.loads((tmp_path / "log").read_text().splitlines()[0])["step"] == 11
    np.testing.assert_allclose(resumed.params["table"], finished.params["table"], atol=2e-3)


def header_of(path):
    return json.loads(np.load(path)["header"].tobytes())


def rewrite(path, **changes):
    np.savez(path, **dict(np.load(path)) | changes)


def reword(path, old, new):
    text = json.dumps(header_of(path)).replace(old, new)
    rewrite(path, header=np.frombuffer(text.encode(), np.uint8))


def damages(array):
    """A NaN, a wrong shape, and indices out of range."""
    yield np.ones((5,) if array.shape != (5,) else (6,), array.dtype)
    yield array[..., None]
    if array.size and array.dtype.kind == "f":
        yield np.where(np.arange(array.size).reshape(array.shape), array, np.nan).astype(
            array.dtype
        )
    elif array.size and array.dtype == np.int32:
        yield from (array + 10**6, array - 10**6)


@pytest.mark.parametrize("source", ["auto", "chebycf", "tables", "v1_blend", "v1_history_filter"])
def test_damage_to_any_array_is_refused(source, fit, tmp_path, monkeypatch):
    path = SAVED / f"{source}.npz"
    if not source.startswith("v1"):
        fit(source).save(path := tmp_path / "m.npz")
    archive = files.Archive(path, "cfjax model", 2)
    monkeypatch.setattr(cfjax.serving.storage, "Archive", lambda *_, **__: archive)
    sound, passed = archive.arrays, []
    # A missing rating is NaN, and an encoder's parameters may have any shape.
    for name in sound.keys() - {"data/events/values", "params/encoder/change"}:
        for damaged in (
            damages(sound[name]) if sound[name].dtype != np.uint8 and "lengths" not in name else ()
        ):
            archive.arrays = sound | {name: damaged}
            try:
                cfjax.load(path)
                passed.append((name, damaged.shape))
            except InputError as error:
                assert "damaged" in str(error)
    assert not passed


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was run",)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:2000]), "truncated"),
        (lambda path: path.write_bytes(pickle.dumps(Trap())), "not a cfjax model"),
        (lambda path: path.write_bytes(b""), "not a cfjax model"),
        (lambda path: np.savez(path, x=np.ones(3)), "not a cfjax model"),
        (lambda path: rewrite(path, extra=np.array([Trap()])), "damaged"),
        (lambda path: reword(path, '"version": 2', '"version": 99'), "version 99"),
        (lambda path: reword(path, '"scorer":', '"other":'), "damaged"),
        (lambda path: reword(path, "cfjax:HistoryFilter", "this:s"), "define that class first"),
        (Path.unlink, "No such file"),
    ],
)
def test_a_bad_file_names_the_cause(saved, damage, cause, capsys):
    damage(saved)
    with pytest.raises(InputError, match=cause):
        cfjax.load(saved)
    assert not capsys.readouterr().out  # importing `this` would print
