"""Archives, workbooks and folders of parts; and what reading leaves behind."""

import bz2
import datetime
import gzip
import io
import lzma
import signal
import subprocess
import sys
import tarfile
import zipfile

import duckdb
import openpyxl
import pandas as pd
import pytest

from cfjax._base.errors import InputError
from cfjax.data import read
from cfjax.data.database import database

CSV, PAIRS = b"user,item\nu,007\nv,b\n", {("u", "007"), ("v", "b")}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in members.items():
            archive.writestr(name, part)
    return content.getvalue()


def taped(part):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("./log.csv")).size = len(part)
        archive.addfile(member, io.BytesIO(part))
    return content.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        bz2.compress,
        lzma.compress,
        taped,
        lambda text: zipped({"x/log.csv": text, "__MACOSX/._log.csv": "junk", "README.txt": "hi"}),
        lambda text: zipped({"log.parquet": pd.read_csv(io.BytesIO(text)).to_parquet()}),
    ],
)
def test_archives_are_known_by_their_content_and_checked(write, pairs, pack):
    assert pairs(read(write(pack(CSV), "log"))) == PAIRS
    with pytest.raises(InputError, match="damaged"):
        read(write(pack(CSV)[:-12], "log"))


def test_one_of_several_tables_is_chosen_by_its_path(write, pairs):
    path = write(zipped({"ml/ratings.csv": CSV, "ml/movies.csv": "id,title"}), "ml.zip")
    with pytest.raises(InputError, match=r"several tables: ml/ratings\.csv, ml/movies\.csv"):
        read(path)
    assert pairs(read(path / "ratings.csv")) == PAIRS


def test_unpacking_stops_at_the_memory_budget(write, monkeypatch):
    monkeypatch.setenv("CFJAX_MEMORY_GB", "0.001")
    with pytest.raises(InputError, match="unpacks to over"):
        read(write(gzip.compress(CSV * 10**5)))


def test_a_workbook(tmp_path, pairs):
    book, noon = openpyxl.Workbook(), datetime.datetime(1970, 1, 1, 12)
    for row in (["Sales"], [], ["user", "item", "date"], [17850, "007", noon], [3, 5, noon.date()]):
        book.active.append(row)
    other = book.create_sheet("Returns")
    book.save(path := tmp_path / "a.xlsx")
    data = read(path)
    assert pairs(data) == {("17850", "007"), ("3", "5")}
    assert data.times.tolist() == [0, 12 * 3600 * 10**6]
    other.append(["hello"])
    book.save(path)
    with pytest.raises(InputError, match="several tables: Sheet, Returns"):
        read(path)
    assert len(read(path / "Sheet")) == 2


def test_folders_of_parts(write, pairs):
    frame = pd.read_csv(io.BytesIO(CSV), dtype=str)
    for at, user in enumerate("uv"):
        row = frame[at : at + 1]
        folder = write(row.to_parquet(), f"flat/part-0000{at}.snappy.parquet").parent
        write(row.to_csv(index=False), f"text/part-0000{at}.csv")
        write("", "hive/_SUCCESS")
        write(row[["item"]].to_parquet(), f"hive/user={user}/0.parquet")
    write("", "flat/_SUCCESS")
    for name in ("flat", "text", "hive"):
        assert pairs(read(folder.parent / name)) == PAIRS


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without names")
def test_a_killed_reader_leaves_no_copy_and_none_needs_pyarrow_or_widgets(write, tmp_path):
    code = f"""if True:
        import os, signal, sys, tempfile, types
        sys.modules.update(pyarrow=None, ipywidgets=None)
        kernel = types.SimpleNamespace(config={{"IPKernelApp": {{}}}})
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: kernel)
        tempfile.tempdir = {str(write("", "scratch/_").parent)!r}
        import polars
        from cfjax.data import read, writing
        from cfjax.data.reading import log
        data = read(polars.LazyFrame({{"user": ["u"], "item": [7]}}))
        writing.write_table([data.to_frame()], sys.argv[1] + ".parquet")
        assert read(sys.argv[1] + ".parquet").fingerprint() == data.fingerprint()
        log.read_rows = lambda table: os.kill(os.getpid(), signal.SIGTERM)
        read(sys.argv[1])
    """
    assert subprocess.call([sys.executable, "-c", code, write(CSV)]) == -signal.SIGTERM
    assert [file.name for file in (tmp_path / "scratch").rglob("*") if file.is_file()] == ["_"]


@pytest.mark.parametrize("error", [RuntimeError("Query interrupted"), duckdb.InterruptException()])
def test_an_interrupted_query_is_a_keyboard_interrupt(error):
    with pytest.raises(KeyboardInterrupt), database("Cannot read"):
        raise error
