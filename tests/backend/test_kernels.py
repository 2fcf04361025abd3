"""Compiling, caching and threading the CPU kernels."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from cfjax._backend.native import threads
from tests.conftest import ROOT

_DOTS = """
import sys, numpy as np
from cfjax._backend.native import sparse
out, ids = np.zeros(2, "f"), np.arange(2, dtype="i")
sparse.dots(out, np.ones((2, 3), "f"), ids, ids)
print(out.tolist(), len(sparse._dots.stats.cache_hits), "scipy.linalg" in sys.modules)
"""
# Modes do not bind the superuser, so folders are made unwritable where Numba tries them.
_READ_ONLY = """
import tempfile
def refuse(*args, **options): raise PermissionError
from numba.core import caching
tempfile.TemporaryFile = caching.IndexDataCacheFile._open_for_write = refuse
"""


def test_the_cache_follows_imported_files_and_need_not_be_writable(tmp_path):
    shutil.copytree(ROOT / "cfjax", tmp_path / "cfjax", ignore=shutil.ignore_patterns("*.nb?"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}

    def printed(program):
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert printed(_DOTS).startswith("[3.0, 3.0] 0")
    assert printed(_READ_ONLY + _DOTS).strip() == "[3.0, 3.0] 1 False"
    file = tmp_path / "cfjax/_backend/native/threads.py"
    file.write_text(
        file.read_text().replace("return total * part //", "return 1 + total * part //")
    )
    assert printed(_READ_ONLY + _DOTS).startswith("[0.0, 3.0] 0")


@threads.kernel
def _total(first, others):
    return first.sum() + others[0].sum() + others[1].sum()


def test_read_only_arrays_share_the_compiled_form():
    plain, frozen = np.ones(3), np.frombuffer(np.full(3, 2.0).tobytes())
    calls = [(frozen, (plain, frozen)), (plain, (plain, plain)), (plain, (frozen, frozen))]
    assert [_total(*args) for args in calls * 2] == [15, 9, 15] * 2
    assert len(_total.signatures) == 1


def test_parts_may_nest_and_errors_reach_the_caller():
    done = np.zeros((8, 8), int)

    def inner(part, parts, row):
        row[part] += 1

    def outer(part, parts):
        threads.run(inner, done[part], work=1e9, most=8)

    threads.run(outer, work=1e9, most=8)
    assert (done == 1).all()
    with pytest.raises(ZeroDivisionError):
        threads.run(lambda part, parts: 1 / (part - 5), work=1e9, most=8)


_LATE = """
import os, threading

def together():
    from cfjax._backend.native.threads import run
    meeting = threading.Barrier(2, timeout=60)
    run(lambda part, parts: meeting.wait(), work=1e9, most=2)

def late():
    threading.main_thread().join()
    from cfjax._backend.native.threads import run
    done = []
    run(lambda part, parts: done.append(part), work=1e9, most=3)
    print(sorted(done))

if os.environ["FORK"]:
    together()
    if os.fork() == 0:
        together()
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
threading.Thread(target=late).start()
"""


@pytest.mark.parametrize("fork", ["", "yes"])
def test_threads_work_after_a_fork_and_after_the_main_thread_returns(python, fork):
    done = python("-c", _LATE, FORK=fork, NUMBA_NUM_THREADS="2")
    assert done.stdout.strip() == "[0, 1, 2]", done.stderr
