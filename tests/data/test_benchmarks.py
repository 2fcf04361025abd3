import functools
import hashlib
import http.server
import threading

import pytest

from cfjax._base.errors import InputError
from cfjax.data import benchmarks, load_benchmark

TRAIN, TEST = "0 1 2\n1 \n2 0\r\n\n", "0 4\n3\n"


@pytest.fixture
def server(tmp_path, write, monkeypatch):
    """Serves a tiny `gowalla` on the loopback interface, with an empty data folder to fill."""
    write(TRAIN, "served/train.txt")
    write(TEST, "served/test.txt")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        sums = (hashlib.md5(text.encode()).hexdigest() for text in (TRAIN, TEST))
        download = benchmarks.Download(f"http://127.0.0.1:{server.server_port}/served", *sums)
        monkeypatch.setattr(benchmarks, "DOWNLOADS", {"gowalla": download})
        monkeypatch.setenv("CFJAX_DATA", str(tmp_path / "home"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def stored(tmp_path):
    return sorted(path.name for path in (tmp_path / "home").rglob("*") if path.is_file())


def go_offline(server):
    server.shutdown()
    server.server_close()


def test_parts_share_the_largest_shape(write, pairs):
    write(TRAIN, "mine/train.txt")
    write(TEST, "mine/test.txt")
    benchmark = load_benchmark(write("1 6\n", "mine/valid.txt").parent)
    assert benchmark.name == "mine"
    assert benchmark.train.shape == benchmark.test.shape == benchmark.valid.shape == (4, 7)
    assert pairs(benchmark.train) == {(0, 1), (0, 2), (2, 0)}


def test_an_edited_file_is_read_afresh(write, pairs):
    folder = write(TEST, "mine/test.txt").parent
    write("0 1 2\n", "mine/train.txt")
    assert len(load_benchmark(folder).train) == 2
    write("0 1  \n", "mine/train.txt")
    assert pairs(load_benchmark(folder).train) == {(0, 1)}
    assert sorted(path.name for path in folder.iterdir()) == ["test.txt", "train.txt"]


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ("0 a\n", "whole numbers"),
        ("0 -1\n", "negative"),
        ("", "no pairs"),
        ("0 9000000000\n", "32-bit"),
        (None, "train.txt: No such file"),
    ],
)
def test_bad_folders(write, train, message):
    if train is not None:
        write(train, "mine/train.txt")
    with pytest.raises(InputError, match=message):
        load_benchmark(write(TEST, "mine/test.txt").parent)


def test_a_download_happens_once(server, tmp_path):
    assert load_benchmark("gowalla").valid is None
    go_offline(server)
    assert len(load_benchmark("gowalla").train) == 3
    assert stored(tmp_path) == ["test.txt", "train.txt"]


def test_a_present_file_is_used_as_it_is(server, tmp_path, write):
    (tmp_path / "home").mkdir()
    write("0 1\n", "home/gowalla/train.txt")
    assert len(load_benchmark("gowalla").train) == 1


def test_a_corrupt_download_is_discarded(server, tmp_path, write):
    write("0 1", "served/test.txt")
    with pytest.raises(InputError, match=r"test\.txt is corrupt"):
        load_benchmark("gowalla")
    assert stored(tmp_path) == ["train.txt"]


def test_being_offline(server, tmp_path):
    go_offline(server)
    with pytest.raises(InputError, match=r"Could not download.*CFJAX_DATA"):
        load_benchmark("gowalla")
    assert stored(tmp_path) == []


@pytest.mark.parametrize(("name", "message"), [("gowala", "gowalla"), ("lastfm", "no download")])
def test_names_that_cannot_be_loaded(server, name, message):
    with pytest.raises(InputError, match=message):
        load_benchmark(name)
