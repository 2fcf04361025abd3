import json
import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pytest

import cfjax
from cfjax import InputError

SAVED = Path(__file__).parent.parent / "saved"


@pytest.fixture
def saved(shop, tmp_path):
    cfjax.fit(shop[0], cfjax.GFCF(rank=8)).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("kind", ["embeddings", "history_filter", "popularity", "blend"])
def test_version_1_files_open_whole(kind):
    expected = json.loads((SAVED / "v1_expected.json").read_text())[kind]
    loaded = cfjax.load(SAVED / f"v1_{kind}.npz")
    assert loaded.model.to_dict().items() >= expected["settings"].items()
    for name, frame in (
        ("lists", loaded.recommend(k=2)),
        ("from", loaded.recommend_from(["i1"], k=3)),
    ):
        assert frame.item_id.tolist() == expected[name]["item_id"]
        np.testing.assert_allclose(frame.score, expected[name]["score"], rtol=1e-3, atol=1e-5)


def test_a_version_1_checkpoint_resumes(tmp_path):
    (tmp_path / "run.npz").write_bytes((SAVED / "v1_checkpoint.npz").read_bytes())
    finished = cfjax.load(SAVED / "v1_embeddings.npz")
    resumed = cfjax.fit(
        finished.data, finished.model, checkpoint=tmp_path / "run.npz", log=tmp_path / "log"
    )
    assert json.loads((tmp_path / "log").read_text().splitlines()[0])["step"] == 11
    np.testing.assert_allclose(resumed.params["table"], finished.params["table"], atol=2e-3)


def test_a_new_process_needs_only_the_file(python, tmp_path):
    (tmp_path / "log.csv").write_text("user,item\n007,é\n007,b\n7,b\n7,c\n", encoding="utf-8")
    fitted = cfjax.fit(tmp_path / "log.csv", cfjax.ChebyCF(beta=0.3))
    fitted.save(tmp_path / "model.npz")
    (tmp_path / "log.csv").unlink()
    script = (
        "import cfjax, sys; m = cfjax.load(sys.argv[1]); print(m.model, m.recommend().to_json())"
    )
    printed = python("-c", script, tmp_path / "model.npz").stdout
    assert printed.strip() == f"{fitted.model} {fitted.recommend().to_json()}"


def test_a_kill_while_saving_leaves_the_old_file(python, saved):
    before = saved.read_bytes()
    script = (
        "import cfjax, numpy, os, sys; m = cfjax.load(sys.argv[1]);"
        "numpy.savez = lambda f, **_: (f.write(b'PK'), f.flush(), os.kill(os.getpid(), 9));"
        "m.save(sys.argv[1])"
    )
    python("-c", script, saved, status=-signal.SIGKILL)
    assert saved.read_bytes() == before


def test_saving_again_keeps_a_private_file_private(saved):
    saved.chmod(0o600)
    cfjax.load(saved).save(saved)
    assert saved.stat().st_mode & 0o777 == 0o600
    assert os.listdir(saved.parent) == [saved.name]  # noqa: PTH208


def rewrite(path, **changes):
    np.savez(path, **dict(np.load(path)) | changes)


def newer(path):
    header = json.loads(np.load(path)["header"].tobytes()) | {"version": 99}
    rewrite(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8))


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
        (
            lambda path: rewrite(path, **{"seen/columns": np.load(path)["seen/columns"] + 500}),
            "damaged",
        ),
        (lambda path: rewrite(path, **{"low_rank/encoder": np.ones((3, 8))}), "damaged"),
        (newer, "version 99"),
        (Path.unlink, "No such file"),
    ],
)
def test_a_bad_file_names_the_cause(saved, damage, cause):
    damage(saved)
    with pytest.raises(InputError, match=cause):
        cfjax.load(saved)
