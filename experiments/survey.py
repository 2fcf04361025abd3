"""Times every feature, through Python and through the command, on synthetic logs of many shapes.

    python -m experiments.survey --shapes=10k,1m,hub

Each shape runs in a new process, so first calls include compilation. It prints a table of seconds.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

import cfjax
from experiments.launch import in_new_process, launch, markdown

SHAPES = {  # users, items, interactions
    "10k": (500, 300, 10_000),
    "1m": (30_000, 20_000, 1_000_000),
    "10m": (300_000, 60_000, 10_000_000),
    "dense": (6_000, 3_000, 1_000_000),
    "sparse": (300_000, 150_000, 1_000_000),
    "hub": (30_000, 20_000, 1_000_000),  # plus a user with every item, and an item with every user
    "users": (250_000, 500, 1_000_000),
}
STEPS, LISTS = 10, 2000

_SHAPES = flags.DEFINE_list("shapes", list(SHAPES), "The shapes to time.")


def _write_log(shape: str, path: Path) -> None:
    import pandas as pd

    shop = cfjax.synthetic_shop(*SHAPES[shape])
    frame = shop.to_frame()
    if shape == "hub":
        hubs = [("everything", shop.items.ids), (shop.users.ids, "everyone's")]
        extra = (pd.DataFrame({"user_id": u, "item_id": i, "time": 0}) for u, i in hubs)
        frame = pd.concat([frame, *extra])
    frame.sample(frac=1, random_state=0).to_parquet(path, index=False)


class _Timings(dict[str, float]):
    def once(self, name: str, call: Callable[..., Any], *args: Any, **options: Any) -> Any:
        began = time.perf_counter()
        result = call(*args, **options)
        self[name] = time.perf_counter() - began
        return result

    def warm(self, name: str, call: Callable[..., Any], *args: Any) -> None:
        times = []
        for _ in range(21):
            self.once(name, call, *args)
            times.append(self[name])
        self[name] = statistics.median(times)


def _serve(seconds: _Timings, name: str, fitted: Any, path: Path) -> None:
    users, items = fitted.data.users.ids, fitted.data.items.ids[:20].tolist()
    seconds.once(f"{name}: first list", fitted.recommend, users[:1])
    seconds.warm(f"{name}: one user", fitted.recommend, users[:1])
    seconds.once(
        f"{name}: {LISTS:,} users", fitted.recommend, np.resize(users, LISTS), progress=False
    )
    seconds.warm(f"{name}: a history", fitted.recommend_from, items)
    seconds.warm(f"{name}: similar items", fitted.similar_items, items[:1])
    seconds.warm(f"{name}: explain", fitted.explain, users[0], items[0])
    seconds.once(f"{name}: save", fitted.save, path)
    seconds.once(f"{name}: load", cfjax.load, path)


def _through_python(log: Path) -> dict[str, float]:
    seconds = _Timings()
    seconds.once("import", lambda: cfjax.fit)
    data = seconds.once("read Parquet", cfjax.read, log)
    seconds.once("split", cfjax.split, data)
    for name, kind in cfjax.models.NAMES.items():
        trained = issubclass(kind, cfjax.models.TrainedModel)
        model = kind(
            **({"steps": STEPS} if trained else {"effort": "low"} if name == "auto" else {})
        )
        label = f"fit {name}" + f", {STEPS} steps" * trained + ", low effort" * (name == "auto")
        fitted = seconds.once(label, cfjax.fit, data, model, progress=False)
        if name in ("auto", "gfcf", "lightgcn"):
            _serve(seconds, name, fitted, log.with_name("model.npz"))
    from experiments.runs import peak_rss_mb

    return seconds | {"peak memory, GB": peak_rss_mb() / 1024}


def _through_command(log: Path) -> dict[str, float]:
    seconds, model = _Timings(), log.with_name("model.npz")
    for words in (
        ["--help"],
        ["info", log],
        ["fit", log, f"--out={model}", "--model=gfcf"],
        ["recommend", model, "--users=u0"],
    ):
        command = [sys.executable, "-m", "cfjax", *map(str, words)]
        seconds.once(
            f"`cfjax {words[0]}`", subprocess.run, command, check=True, capture_output=True
        )
    return seconds


def main() -> None:
    for shape in set(_SHAPES.value) - set(SHAPES):
        raise cfjax.InputError(f"There is no shape {shape!r}. Choose from {', '.join(SHAPES)}.")
    columns = []
    for shape in _SHAPES.value:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log.parquet")
            in_new_process(_write_log, shape, log)
            columns.append(in_new_process(_through_python, log) | _through_command(log))
    lines = [
        [name, *(f"{float(f'{column[name]:.2g}'):g}" for column in columns)] for name in columns[0]
    ]
    print(markdown(["Seconds", *_SHAPES.value], lines))


if __name__ == "__main__":
    launch(main)
