"""The timed jobs. Each runs the code that `fit` and `recommend` run, at fixed shapes."""

import functools
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

import cfjax
from cfjax import Interactions, training
from cfjax.models import TrainedModel
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.model import Model

DIM, K = 64, 20

Call = Callable[[], Any]


class Job(NamedTuple):
    """`prepare` is untimed. A job with one run is timed cold; any other is warmed up first."""

    prepare: Callable[[Interactions], Call]
    runs: int
    baseline: str
    units: int = 1  # steps in a call

    def seconds(self, data: Interactions) -> float:
        call, times = self.prepare(data), []
        for _ in range(self.runs + (self.runs > 1)):
            began = time.perf_counter()
            jax.block_until_ready(call())
            times.append(time.perf_counter() - began)
        return statistics.median(times[-self.runs :]) / self.units


def shop_of(millions: int) -> Interactions:
    """Timed events, with 20,000 users and 5,000 items for each million."""
    return cfjax.synthetic_shop(20_000 * millions, 5_000 * millions, 1_000_000 * millions)


def _table(rows: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((rows, DIM), np.float32)


def _spmm(data: Interactions) -> Call:
    graph = cfjax.Graph.from_interactions(data)
    product = jax.jit(lambda graph, table: graph @ table)
    return functools.partial(product, graph, jax.device_put(_table(graph.num_nodes)))


def _step_job(model: TrainedModel, baseline: str, steps: int) -> Job:
    """Training runs many steps in each call, so this does too. Sampling is included."""

    def prepare(data: Interactions) -> Call:
        resolved = model.resolved(data.matrix)
        problem = resolved.problem(data.matrix)
        state = training.init_state(resolved, problem)

        def call() -> jax.Array:
            nonlocal state
            state, losses = training.run_steps(resolved, problem, state, steps)
            return losses

        return call

    return Job(prepare, 3, baseline, steps)


def _topk(data: Interactions) -> Call:
    tables = Embeddings(_table(data.shape[0]), _table(data.shape[1], seed=1))
    fitted = cfjax.Recommender(data, tables, "LightGCN", {})
    return functools.partial(fitted.recommend, k=K, progress=False)


def _fit_and_rank_job(model: Model) -> Job:
    def prepare(data: Interactions) -> Call:
        fit = cfjax.fit  # imports, Numba's among them, are not part of the job
        importlib.import_module("cfjax._backend.native.sparse")
        return lambda: fit(data, model, progress=False).recommend(k=K, progress=False)

    return Job(prepare, 1, "gfcf")


JOBS = {
    "spmm": Job(_spmm, 30, "spmm"),
    "paper_step": _step_job(cfjax.LightGCN.paper(), "paper_step", 30),
    "fast_step": _step_job(
        cfjax.LightGCN(batch_size=65536, group_size=512, negatives=128), "fast_step", 20
    ),
    "topk": Job(_topk, 3, "topk_implicit"),
    "gfcf": _fit_and_rank_job(cfjax.GFCF()),
    "chebycf": _fit_and_rank_job(cfjax.ChebyCF()),
    "auto_low": _fit_and_rank_job(cfjax.Auto(effort="low", use_order=False)),
    "auto": _fit_and_rank_job(cfjax.Auto(use_order=False)),
}
