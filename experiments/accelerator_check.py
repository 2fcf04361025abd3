"""The whole check of a GPU or TPU, in ten minutes at most.

    python -m experiments.accelerator_check [--baseline=SCRIPT]

It compares the sparse product with cuSPARSE, fits LightGCN and Auto cold and warm, times the hot
jobs, and runs the tests. Each measurement is one JSON line.
"""

import importlib.util
import json
import os
import subprocess
import sys
import time
from typing import Any

import jax
from absl import flags

import cfjax
from experiments import presets, protocols
from experiments.jobs import DIM, JOBS
from experiments.launch import launch

_BASELINE = flags.DEFINE_string("baseline", None, "A baseline script for experiments.benchmark.")
_DATA = flags.DEFINE_string("data", "gowalla", "A benchmark, or its folder.")
_MINUTES = flags.DEFINE_float("minutes", 10, "A stage that runs past this is stopped.", 0)
_STAGE = flags.DEFINE_enum(
    "stage", None, ["product", "lightgcn", "auto"], "Run only this stage, on any device."
)
_TESTS = "tests/graph tests/backend tests/scoring tests/training tests/models tests/test_filters.py"


def _print(**record: Any) -> None:
    print(json.dumps(record | {"device": jax.devices()[0].device_kind}), flush=True)


def _compare_products(data: cfjax.Interactions) -> None:
    """cfjax's product beside JAX's BCSR, which a CUDA device hands to cuSPARSE."""
    from jax.experimental.sparse import BCSR

    jax.config.update("jax_bcoo_cusparse_lowering", True)
    graph, multiply = cfjax.Graph.from_interactions(data), jax.jit(lambda a, x: a @ x)
    table = jax.random.normal(jax.random.key(0), (graph.num_nodes, DIM))
    library = BCSR(graph.by_row[::-1], shape=graph.shape, indices_sorted=True, unique_indices=True)
    with_cusparse = "cusparse" in multiply.lower(library, table).as_text().lower()

    def timed(matrix: Any) -> float:
        job = JOBS["spmm"]._replace(prepare=lambda _: lambda: multiply(matrix, table))
        return job.seconds(data)

    _print(
        job="product",
        seconds=timed(graph),
        library="cuSPARSE" if with_cusparse else "BCSR",
        library_seconds=timed(library),
        difference=float(abs(multiply(graph, table) - multiply(library, table)).max()),
    )


def _fit_twice(name: str, parts: protocols.Parts) -> None:
    """The second fit finds its code compiled."""
    model = presets.model(name, "fast", parts.name)
    model = model.replace(use_order=False) if name == "auto" else model
    for state in ("cold", "warm"):
        began = time.perf_counter()
        fitted = cfjax.fit(parts.train, model, progress=False)
        middle = time.perf_counter()
        metrics = fitted.evaluate(parts.test, progress=False)
        seconds = {"fit_seconds": middle - began, "evaluate_seconds": time.perf_counter() - middle}
        _print(job=name, state=state, **seconds, **metrics)


def _passes(words: list[str], seconds: float) -> bool:
    try:
        return not subprocess.run([sys.executable, *words], timeout=max(seconds, 0)).returncode
    except subprocess.TimeoutExpired:
        print(f"Out of time: {' '.join(words)}", file=sys.stderr)
        return False


def main() -> None:
    if _STAGE.value:
        parts = protocols.load(_DATA.value, "published")
        if _STAGE.value == "product":
            return _compare_products(parts.train)
        return _fit_twice(_STAGE.value, parts)
    deadline = time.monotonic() + 60 * _MINUTES.value
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # several processes share it
    if not _passes(["-c", "import jax, sys; sys.exit(jax.default_backend() == 'cpu')"], 120):
        raise cfjax.InputError(
            'JAX sees no accelerator. Install one\'s build, such as "jax[cuda13]".'
        )
    data, baseline = f"--data={_DATA.value}", _BASELINE.value and f"--baseline={_BASELINE.value}"
    own = ["-m", "experiments.accelerator_check", data]
    stages = [[*own, f"--stage={stage}"] for stage in ("product", "lightgcn", "auto")]
    stages.append(["-m", "experiments.benchmark", data, *filter(None, [baseline])])
    # A TPU serves one process at a time.
    workers = "0" if importlib.util.find_spec("libtpu") else str(min(os.cpu_count() or 1, 8))
    stages.append(["-m", "pytest", "-q", "-n", workers, "-m", "not cpu_only", *_TESTS.split()])
    passed = [_passes(words, deadline - time.monotonic()) for words in stages]
    sys.exit(not all(passed))


if __name__ == "__main__":
    launch(main)
