"""Measures serving beside implicit's ALS, and prints the table of docs/production.md. Linux only.

python -m experiments.serving --rival_python=PYTHON_WITH_IMPLICIT
python -m experiments.serving --jobs=week   # daily updates beside daily refits
"""

import contextlib
import json
import logging
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import scipy.sparse as sp
from absl import flags

import cfjax
from experiments.launch import check_names, launch, markdown
from experiments.serving_probe import own_mb

ROOT = Path(__file__).parent.parent
_DAY = 86_400
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_ENVIRONMENT = {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}  # as implicit asks

Rows = Iterator[list[str]]


def write_programs(folder: Path) -> dict[str, str]:
    """The manual's programs, by the names in their first lines."""
    page = (ROOT / "docs/production.md").read_text(encoding="utf-8")
    programs = {
        name: code for code, name in re.findall(r"```python\n(# (\w+\.py).*?)```", page, re.S)
    }
    for name, code in programs.items():
        (folder / name).write_text(code, encoding="utf-8")
    return programs


class Service:
    """The manual's service, under gunicorn with two workers, on a free port of the loopback."""

    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port, bound = listener.getsockname()[1], listener.fileno()
            options = ["--preload", "--workers=2", f"--bind=fd://{bound}", "--log-level=warning"]
            self.process = subprocess.Popen(
                [sys.executable, "-m", "gunicorn", "service:app", "--no-control-socket", *options],
                cwd=folder,
                env=os.environ | _ENVIRONMENT,
                pass_fds=[bound],
            )

    def get(self, query: str) -> bytes:
        with _DIRECT.open(f"http://127.0.0.1:{self.port}/?{query}", timeout=300) as response:
            return response.read()

    def worker_mb(self) -> float:
        return max(own_mb(each.pid) for each in psutil.Process(self.process.pid).children())

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()


def _seconds(call: Callable[..., Any], *args: Any, **options: Any) -> float:
    began = time.perf_counter()
    call(*args, **options)
    return time.perf_counter() - began


def _run(python: str, *words: Any) -> tuple[str, float]:
    """A module's first line of output, and the seconds from its start until that."""
    command, began = [python, "-m", *map(str, words)], time.perf_counter()
    environment = os.environ | _ENVIRONMENT | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=environment, cwd=ROOT, stdout=subprocess.PIPE) as process:
        assert process.stdout
        line, seconds = process.stdout.readline().decode(), time.perf_counter() - began
        process.stdout.read()
    if process.returncode:
        raise cfjax.InputError(f"{' '.join(command)} failed, for the reason above.")
    return line, seconds


def _beside(label: str, ours: float, theirs: float, unit: str) -> list[str]:
    return [label, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{ours / theirs:.1f}"]


def _alone(label: str, figure: str) -> list[str]:
    return [label, figure, "", ""]


def lists(log: pd.DataFrame, folder: Path) -> Rows:
    data, auto = cfjax.load(folder / "shop.npz").data, folder / "shop.npz"
    sp.save_npz(folder / "matrix.npz", sp.csr_matrix(data.matrix), compressed=False)

    def probe(job: str, path: Path = folder) -> tuple[Any, ...]:
        rival = path == folder
        python = flags.FLAGS.rival_python if rival else sys.executable
        return python, "experiments.serving_probe", job, "implicit" if rival else "cfjax", path

    _run(*probe("fit"))
    command = (sys.executable, "cfjax", "recommend", auto, f"--users={data.users.ids[0]}")
    starts = [probe("start", auto), command, probe("start")]
    python, shell, rival = np.median([[_run(*s)[1] for s in starts] for _ in range(5)], 0)
    yield _beside("A new process to its first list, from Python", python, rival, "s")
    yield _beside("The same, from the command", shell, rival, "s")
    ours, theirs = (json.loads(_run(*probe("warm", path))[0]) for path in (auto, folder))
    yield _beside("A worker's own memory", ours["own_mb"], theirs["own_mb"], "MB")
    speedups = (f"{each['threads']:.2f}" for each in (ours, theirs))
    yield ["Requests a second on four threads, over one thread's", *speedups, ""]
    yield _beside("A warm list", ours["list_ms"], theirs["list_ms"], "ms")
    for name in flags.FLAGS.models:
        model = cfjax.LightGCN(steps=20) if name == "lightgcn" else name  # its speed is the same
        (rec := cfjax.fit(data, model, progress=False)).save(folder / "other.npz")
        found = json.loads(_run(*probe("warm", folder / "other.npz"))[0])
        yield _beside(f"A warm list of {rec.model_name}", found["list_ms"], theirs["list_ms"], "ms")


def updates(log: pd.DataFrame, folder: Path) -> Rows:
    copies = pd.concat([log.assign(user_id=log.user_id + f"-{copy}") for copy in range(2)])
    events = copies.sort_values("timestamp", kind="stable")[len(log) - 1_010_000 :]
    cfjax.load(folder / "shop.npz").update(events[:-10_000]).save(folder / "large.npz")
    rec, new = cfjax.load(folder / "large.npz"), events[-10_000:]
    for label, batches in (
        ("one event", [new[at : at + 1] for at in range(0, 10_000, 250)]),
        ("one event of a new user and item", [new[:1].assign(user_id="new", item_id="new")] * 20),
        ("10,000 events", [new] * 3),
    ):
        seconds = statistics.median(_seconds(rec.update, batch) for batch in batches)
        yield _alone(f"An update of {label}", f"{1e3 * seconds:.3g} ms")


def service(log: pd.DataFrame, folder: Path) -> Rows:
    write_programs(folder)
    rec, users = cfjax.load(folder / "shop.npz"), log.user_id.unique()
    with contextlib.closing(Service(folder)) as server, ThreadPoolExecutor(4) as clients:

        def load(count: int) -> list[float]:
            queries = (f"user={user}" for user in np.resize(users, count))
            return list(clients.map(lambda query: _seconds(server.get, query), queries))

        load(500)
        began, times = time.perf_counter(), load(5000)
        rate, slow = len(times) / (time.perf_counter() - began), 1e3 * np.quantile(times, 0.99)
        yield _alone("The service with four clients", f"{rate:,.0f} requests a second")
        yield _alone("Its 99th percentile", f"{slow:.3g} ms")
        sizes = []
        for swap in range(10):
            rec.update(log[-1:].assign(user_id=f"new{swap}")).save(folder / "shop.npz")
            load(200)
            sizes.append(server.worker_mb())
        yield _alone("A worker after 1 and 10 new models", f"{sizes[0]:.1f} and {sizes[-1]:.1f} MB")


def memory(log: pd.DataFrame, folder: Path) -> Rows:
    count, path = flags.FLAGS.requests, folder / "shop.npz"
    printed = _run(sys.executable, "experiments.serving_probe", "memory", "cfjax", path, count)[0]
    sizes = "{first_mb:.1f} and {last_mb:.1f} MB".format(**json.loads(printed))
    yield _alone(f"A worker after {count // 20:,} and {count:,} requests", sizes)


def week(log: pd.DataFrame, folder: Path) -> Rows:
    """Each of the last seven days with events is predicted from all before it."""
    days = log.timestamp // _DAY
    first, *tested = np.unique(days)[-8:]
    fitted = updated = warm = cfjax.fit(log[days < first], progress=False)
    found: dict[tuple[str, bool], list[np.ndarray]] = {}
    seconds = np.zeros(2)
    for yesterday, today in zip([first, *tested], tested, strict=False):
        data, updated = cfjax.read(log[days < today]), updated.update(log[days == yesterday])
        began = time.process_time()
        fitted = cfjax.fit(data, progress=False)
        between = time.process_time()
        warm = cfjax.fit(data, warm_start=warm, progress=False)
        seconds += between - began, time.process_time() - between
        rivals = {"refits": fitted, "warm refits": warm, "updates": updated}
        for name, rec in rivals.items():
            for repeats in (False, True):
                result = rec.evaluate(log[days == today], 10, repeats=repeats, progress=False)
                found.setdefault((name, repeats), []).append(result.per_user["ndcg@10"])
    for name in rivals:
        new, both = (np.concatenate(found[name, repeats]).mean() for repeats in (False, True))
        yield _alone(f"NDCG@10 with daily {name}: new items, and all", f"{new:.4f}, {both:.4f}")
    yield _alone("A warm refit's CPU time, over a cold one's", f"{seconds[1] / seconds[0]:.2f}")


JOBS = {job.__name__: job for job in (lists, updates, service, memory, week)}


def _flags() -> None:
    default = Path(os.environ.get("CFJAX_DATA", "."), "timed/online-retail/log.csv.gz")
    flags.DEFINE_string("log", str(default), "A CSV of user_id, item_id and timestamp.")
    flags.DEFINE_list("jobs", list(JOBS)[:-1], f"Some of: {', '.join(JOBS)}.")
    flags.DEFINE_list("models", "lightgcn,gfcf,itemknn,ials", "The other models to time.")
    flags.DEFINE_string("rival_python", sys.executable, "A Python that has implicit.")
    flags.DEFINE_integer("requests", 100_000, "How many the memory is watched over.", 20)


def main() -> None:
    check_names(flags.FLAGS.jobs, JOBS, "job")
    if not Path(flags.FLAGS.log).is_file():
        raise cfjax.InputError(f"There is no file {flags.FLAGS.log}. Name a log with --log.")
    log = pd.read_csv(flags.FLAGS.log, dtype={"user_id": str, "item_id": str})
    logging.getLogger("cfjax").setLevel("ERROR")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if flags.FLAGS.jobs != ["week"]:
            cfjax.fit(log, progress=False).save(folder / "shop.npz")
        rows = [row for job in flags.FLAGS.jobs for row in JOBS[job](log, folder)]
    print(markdown(["`Auto`, unless named", "cfjax", "`implicit`", "Ratio"], rows))


if __name__ == "__main__":
    launch(main, _flags)
