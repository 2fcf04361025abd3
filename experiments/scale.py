"""Times the whole path on power-law logs of growing size, with each stage's peak memory.

    python -m experiments.scale --millions=1,10,100

Each million timed events brings 20,000 users and 5,000 items.
"""

import contextlib
import gc
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil
from absl import flags

import cfjax
from cfjax import training
from cfjax.data.writing import write_table
from experiments.choices import Choice, launch_models
from experiments.jobs import shop_of
from experiments.launch import check_names, in_new_process, markdown, two_digits, whole_numbers
from experiments.runs import DEVICES

_MILLIONS = flags.DEFINE_list("millions", "1,10,100", "The sizes, in millions of events.")
_EVERYONE = flags.DEFINE_list("everyone", "auto", "The models that stream every user's list.")
_LISTS, _STEPS, _ROWS_A_FRAME = 10_000, 3, 1 << 22


def _write_log(millions: int, path: Path) -> None:
    import pandas as pd

    shop = shop_of(millions)
    events = shop.events
    columns = {"user_id": events.users, "item_id": events.items, "time": events.times}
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
        self[name] = f"{two_digits(seconds)} s, {max(sizes) / 1e9:.1f} GB"
        print(f"{name}: {self[name]}", flush=True)


def _steps(stages: _Stages, model: Any, data: cfjax.Interactions, on: cfjax.Devices) -> None:
    model, name = model.resolved(data.matrix), type(model).__name__
    with stages.timing(f"{name}: set up, compile, first step"):
        problem = model.problem(data.matrix)
        state, problem = training.init_state(model, problem, devices=on), on.place(problem)
        state, _ = jax.block_until_ready(training.run_steps(model, problem, state, 1))
    with stages.timing(f"{name}: a step", _STEPS):
        jax.block_until_ready(training.run_steps(model, problem, state, _STEPS))


def _serve(stages: _Stages, name: str, path: Path, on: cfjax.Devices, everyone: bool) -> None:
    with stages.timing(f"{name}: load"):
        loaded = cfjax.load(path, on)
    out, ids = path.with_name("lists.parquet"), loaded.data.users.ids
    with stages.timing(f"{name}: stream {_LISTS:,} lists"):
        users = np.random.default_rng(0).choice(ids, _LISTS, replace=False)
        loaded.recommend(users, out=out, progress=False)
    if everyone:
        with stages.timing(f"{name}: stream every list"):
            loaded.recommend(out=out, progress=False)


def _measure(log: Path, model: cfjax.Model, devices: str | None, everyone: bool) -> dict[str, str]:
    stages, on = _Stages(), cfjax.Devices.of(devices)
    with stages.timing("Read Parquet"):
        data = cfjax.read(log)
    if "optimizer" in model.options and not everyone:  # a few steps tell the time of them all
        _steps(stages, model, data, on)
        return dict(stages)
    name, saved = type(model).__name__, log.with_name("model.npz")
    with stages.timing(f"{name}: fit"):
        fitted = cfjax.fit(data, model, devices=on, progress=False)
    with stages.timing(f"{name}: save"):
        fitted.save(saved)
    del data, fitted
    _serve(stages, name, saved, on, everyone)
    return dict(stages)


def main(choices: list[Choice]) -> None:
    if _EVERYONE.present:
        check_names(_EVERYONE.value, (choice.label for choice in choices), "chosen model")
    sizes, columns = whole_numbers(_MILLIONS), []
    for millions in sizes:
        with tempfile.TemporaryDirectory() as folder:
            log, column = Path(folder, "log.parquet"), dict[str, str]()
            in_new_process(_write_log, millions, log)
            for choice in choices:
                everyone = choice.label in _EVERYONE.value
                column |= in_new_process(_measure, log, choice.model(), DEVICES.value, everyone)
            columns.append(column)
    lines = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print(markdown(["Stage", *(f"{millions} million" for millions in sizes)], lines))


if __name__ == "__main__":
    launch_models(main, "gfcf,auto,lightgcn,ultragcn")
