"""Times the whole path on power-law logs of growing size, with each stage's peak memory.

    python -m experiments.scale --millions=1,10,100

Each million interactions brings 20,000 users and 5,000 items.
"""

import contextlib
import gc
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import psutil
from absl import flags

import cfjax
from cfjax import training
from cfjax.data.writing import write_table
from cfjax.models import TrainedModel
from experiments.launch import in_new_process, launch, markdown, whole_numbers
from experiments.runs import DEVICES

_MILLIONS = flags.DEFINE_list("millions", "1,10,100", "The sizes, in millions of interactions.")
_MODELS = flags.DEFINE_list("models", "gfcf,auto,lightgcn,ultragcn", "The models to run.")
_LISTS, _STEPS, _ROWS_A_FRAME = 10_000, 3, 1 << 22


def _write_log(millions: int, path: Path) -> None:
    import pandas as pd

    shop = cfjax.synthetic_shop(20_000 * millions, 5_000 * millions, 1_000_000 * millions)
    columns = {"user_id": shop.rows, "item_id": shop.matrix.indices, "time": shop.times}
    order = np.random.default_rng(0).permutation(len(shop))  # as in a real log
    pieces = np.array_split(order, -(-len(order) // _ROWS_A_FRAME))
    write_table((pd.DataFrame(columns, copy=False).take(rows) for rows in pieces), path)


class _Stages(dict[str, str]):
    @contextlib.contextmanager
    def timing(self, name: str, units: int = 1) -> Iterator[None]:
        """The process's own high-water mark never falls, so a thread samples its memory."""
        gc.collect()
        process, done = psutil.Process(), threading.Event()
        sizes = [process.memory_info().rss]

        def watch() -> None:
            while not done.wait(0.02):
                sizes.append(process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        began = time.perf_counter()
        yield
        seconds = (time.perf_counter() - began) / units
        done.set()
        self[name] = f"{float(f'{seconds:.2g}'):g} s, {max(sizes) / 1e9:.1f} GB"
        print(f"{name}: {self[name]}", flush=True)


def _steps(
    stages: _Stages, model: TrainedModel, data: cfjax.Interactions, on: cfjax.Devices
) -> None:
    model, name = model.resolved(data.matrix), type(model).__name__
    with stages.timing(f"{name}: set up, compile, first step"):
        problem = model.problem(data.matrix)
        state, problem = training.init_state(model, problem, devices=on), on.place(problem)
        state, _ = jax.block_until_ready(training.run_steps(model, problem, state, 1))
    with stages.timing(f"{name}: a step", _STEPS):
        jax.block_until_ready(training.run_steps(model, problem, state, _STEPS))


def _serve(stages: _Stages, name: str, path: Path, on: cfjax.Devices) -> None:
    with stages.timing(f"{name}: load"):
        loaded = cfjax.load(path, on)
    with stages.timing(f"{name}: stream {_LISTS:,} lists"):
        users = np.random.default_rng(0).choice(loaded.data.users.ids, _LISTS, replace=False)
        loaded.recommend(users, out=path.with_name("lists.parquet"), progress=False)


def _measure(log: Path, name: str, devices: str | None) -> dict[str, str]:
    stages, on, model = _Stages(), cfjax.Devices.of(devices), cfjax.models.model_class(name)()
    with stages.timing("Read Parquet"):
        data = cfjax.read(log)
    if isinstance(model, TrainedModel):
        _steps(stages, model, data, on)
        return stages
    name, saved = type(model).__name__, log.with_name("model.npz")
    with stages.timing(f"{name}: fit"):
        fitted = cfjax.fit(data, model, devices=on, progress=False)
    with stages.timing(f"{name}: save"):
        fitted.save(saved)
    del data, fitted
    _serve(stages, name, saved, on)
    return stages


def main() -> None:
    for name in _MODELS.value:
        cfjax.models.model_class(name)  # a wrong name fails before any work
    sizes, columns = whole_numbers(_MILLIONS), []
    for millions in sizes:
        with tempfile.TemporaryDirectory() as folder:
            log, column = Path(folder, "log.parquet"), dict[str, str]()
            in_new_process(_write_log, millions, log)
            for name in _MODELS.value:
                column |= in_new_process(_measure, log, name, DEVICES.value)
            columns.append(column)
    lines = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print(markdown(["Stage", *(f"{millions} million" for millions in sizes)], lines))


if __name__ == "__main__":
    launch(main)
