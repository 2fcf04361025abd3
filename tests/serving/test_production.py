import contextlib
import gc
import json
import signal
import urllib.error
import weakref
from pathlib import Path

import pytest

import cfjax
from cfjax._base import files
from experiments import serving


def test_a_new_process_serves_from_forks_and_threads_without_jax(python, fit, tmp_path):
    names = ["auto", "gfcf", "itemknn", "ials", "buyagain", "tables"]
    for name in names:
        fit(name).save(tmp_path / name)
    script = Path(__file__).with_name("light_path.py")
    printed = python(script, *(tmp_path / n for n in names), CFJAX_KERNELS="", PYTHONPATH=".")
    assert printed.stdout.splitlines() == [fit("auto").recommend(k=3).to_json(), "[]", "[]", "True"]


def test_a_killed_update_leaves_the_old_file(python, fit, tmp_path):
    fit("popular").save(path := tmp_path / "model.npz")
    before = path.read_bytes()
    script = (
        "import cfjax, numpy, os, sys; rec = cfjax.load(sys.argv[1]).forget('u1');"
        "numpy.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), 9);"
        "rec.save(sys.argv[1])"
    )
    python("-c", script, path, status=-signal.SIGKILL)
    assert path.read_bytes() == before
    fit("popular").save(path)
    assert list(tmp_path.iterdir()) == [path]  # the draft held a part of the log


def test_a_replaced_model_is_freed_at_once(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SMALLEST_MAPPED", 0)
    fit("auto").save(tmp_path / "model.npz")
    gc.disable()
    try:
        rec = cfjax.load(tmp_path / "model.npz").warm_up()
        mapping = weakref.ref(rec._archive._mapping)
        del rec
        assert mapping() is None
    finally:
        gc.enable()


def test_the_manuals_jobs_and_service(orders, catalogue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs = serving.write_programs(tmp_path)
    catalogue.to_csv("items.csv", index=False)
    orders[:5500].to_csv("orders.csv", index=False)
    exec(programs["nightly.py"], {})

    def expected(user, **options):
        lists = cfjax.load("shop.npz").recommend(user, unknown="popular", **options)
        return lists.item_id.tolist()

    with contextlib.closing(serving.Service(tmp_path)) as service:

        def ask(query):
            return [row["item_id"] for row in json.loads(service.get(query))]

        first = ask("user=u1")
        assert first == expected("u1")
        assert ask("user=u1&k=3&offset=2") == first[2:5]
        assert ask("user=stranger") == expected("stranger")
        with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
            ask("user=u1&k=0")
        assert "k must be" in refusal.value.read().decode()

        orders[-1:].assign(user_id="u1", item_id=first[0]).to_csv("today.csv", index=False)
        exec(programs["refresh.py"], {})
        assert first[0] not in expected("u1")
        assert [ask("user=u1") for _ in range(10)] == [expected("u1")] * 10

        orders.to_csv("orders.csv", index=False)
        exec(programs["nightly.py"], {})
        assert [ask("user=u2") for _ in range(10)] == [expected("u2")] * 10
