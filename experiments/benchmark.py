"""Times the hot jobs, and prints one JSON line for each.

    python -m experiments.benchmark --data=gowalla --jobs=spmm,paper_step,fast_step,topk,gfcf

With --baseline, each job alternates with a script's, and a table of ratios goes to standard error.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import flags

import cfjax
from cfjax import InputError, Interactions
from experiments.jobs import JOBS, shop_of
from experiments.launch import check_names, launch, markdown

_DATA = flags.DEFINE_list("data", "synthetic", "Benchmarks or folders.")
_MILLIONS = flags.DEFINE_integer(
    "millions", None, "Instead, a synthetic shop of this many events.", 1
)
_JOBS = flags.DEFINE_list("jobs", "spmm,paper_step,fast_step,topk,gfcf", f"From {', '.join(JOBS)}.")
_SHUFFLE = flags.DEFINE_boolean("shuffle", False, "Renumber users and items at random first.")
_BASELINE = flags.DEFINE_string(
    "baseline", None, 'A script, run as `python SCRIPT JOB FOLDER`, that prints {"seconds": ...}.'
)
_PYTHON = flags.DEFINE_string("baseline_python", sys.executable, "The interpreter that runs it.")
_ROUNDS = flags.DEFINE_integer("rounds", 1, "Alternations of a warm job; medians are kept.", 1)


def _logs() -> Iterator[tuple[str, Interactions]]:
    if _MILLIONS.value:
        yield f"{_MILLIONS.value} million", shop_of(_MILLIONS.value)
        return
    for benchmark in map(cfjax.load_benchmark, _DATA.value):
        yield benchmark.name, benchmark.train


def _shuffled(data: Interactions) -> Interactions:
    users, items = map(np.random.default_rng(0).permutation, data.shape)
    return Interactions.from_indices(
        users[data.rows], items[data.matrix.indices], data.users, data.items
    )


def _baseline_seconds(job: str, data: Interactions) -> float:
    on_cpu = jax.default_backend() == "cpu"
    job = job if on_cpu else job.removesuffix("_implicit")  # `implicit` is the rival on a CPU only
    with tempfile.TemporaryDirectory() as folder:
        rows = np.split(data.matrix.indices, data.matrix.indptr[1:-1])
        lines = (" ".join(map(str, [user, *items.tolist()])) for user, items in enumerate(rows))
        Path(folder, "train.txt").write_text("\n".join(lines))
        command = [
            _PYTHON.value,
            str(_BASELINE.value),
            job,
            folder,
            *([] if on_cpu else ["--device", "cuda"]),
        ]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"The baseline failed on {job}: {done.stderr.strip().splitlines()[-1:]}")
    return json.loads(done.stdout.splitlines()[-1])["seconds"]


def _measure(name: str, data: Interactions, cold: dict[str, float]) -> dict[str, Any]:
    job, ours, theirs = JOBS[name], [], []
    if job.runs == 1:
        jax.clear_caches()  # a cold job compiles everything itself
    for _ in range(_ROUNDS.value if job.runs > 1 else 1):
        ours.append(job.seconds(data))
        if _BASELINE.value:
            theirs.append(cold.get(job.baseline) or _baseline_seconds(job.baseline, data))
    if theirs and job.runs == 1:
        cold[job.baseline] = theirs[0]  # a long baseline serves all the jobs set against it
    record = {"job": name, "seconds": statistics.median(ours)}
    if theirs:
        baseline = statistics.median(theirs)
        record |= {
            "baseline_seconds": baseline,
            "ratio": round(baseline / statistics.median(ours), 2),
        }
    return record


def main() -> None:
    check_names(_JOBS.value, JOBS, "job")
    lines = []
    for label, log in _logs():
        data = _shuffled(log) if _SHUFFLE.value else log
        about = {
            "data": label,
            "shuffled": _SHUFFLE.value,
            "device": jax.default_backend(),
        }
        cold: dict[str, float] = {}
        for name in _JOBS.value:
            record = _measure(name, data, cold)
            print(json.dumps(record | about), flush=True)
            if "ratio" in record:
                figures = (f"{record[key]:.3g}" for key in ("seconds", "baseline_seconds", "ratio"))
                lines.append([label, name, *figures])
    if lines:
        print(markdown(["Data", "Job", "cfjax, s", "Baseline, s", "Ratio"], lines), file=sys.stderr)


if __name__ == "__main__":
    launch(main)
