"""Times every feature, through Python and through the command, on synthetic logs of many shapes.

    python -m experiments.survey --shapes=10k,hub [--models=all]

Each shape runs in a new process, so first calls include compilation. It prints a table of seconds.
The command serves the first model's file.
"""

import functools
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

import cfjax
from cfjax.data.writing import write_table
from experiments.choices import Choice, launch_models
from experiments.launch import check_names, in_new_process, markdown, peak_rss_mb, two_digits

SHAPES = {  # users, items, events
    "10k": (500, 300, 10_000),
    "300k": (10_000, 6_000, 300_000),  # the shapes from "dense" on are set against this one
    "3m": (100_000, 60_000, 3_000_000),
    "dense": (1_500, 1_000, 300_000),
    "sparse": (100_000, 50_000, 300_000),
    "users": (75_000, 300, 300_000),
    "long": (60, 30_000, 300_000),  # histories of thousands
    "hub": (10_000, 6_000, 300_000),  # plus a user with every item, and an item with every user
    "items": (10_000, 6_000, 300_000),  # plus one event for each of a million more items
    "instant": (10_000, 6_000, 300_000),  # all at one time
}
STEPS, LISTS, NEW_EVENTS = 10, 2000, 10_000

_SHAPES = flags.DEFINE_list("shapes", list(SHAPES), "The shapes to time.")
_CPU = flags.DEFINE_boolean("cpu", False, "Count processor time, for a busy machine.")


def _write_files(shape: str, folder: Path) -> None:
    """The log, its items' categories, later events, and pairs to score."""
    shop, random = cfjax.synthetic_shop(*SHAPES[shape]), np.random.default_rng(0)
    log, users, items = shop.to_frame(), shop.users.ids, shop.items.ids
    extras: dict[str, Callable[[], list[Any]]] = {
        "hub": lambda: [("everything", items), (users, "everyone's")],
        "items": lambda: [(np.resize(users, 10**6), [f"rare{item}" for item in range(10**6)])],
    }
    for user, item in extras.get(shape, list)():
        more = pd.DataFrame({"user_id": user, "item_id": item})
        log = pd.concat([log, more.assign(time=random.choice(log.time, len(more)))])
    log = log.assign(time=log.time.max()) if shape == "instant" else log
    log, catalogue = log.sample(frac=1, random_state=0), log.item_id.unique()
    pairs = pd.DataFrame(
        {name: random.choice(log[name], NEW_EVENTS) for name in ("user_id", "item_id")}
    )
    categories = [f"c{number % 50}" for number in range(len(catalogue))]
    for name, frame in {
        "log.parquet": log,
        "items.parquet": pd.DataFrame({"item_id": catalogue, "category": categories}),
        "later.csv": pairs.assign(time=log.time.max()),
        "pairs.csv": pairs,
    }.items():
        write_table([frame], folder / name)


def _processor_time() -> float:
    return time.process_time() + sum(os.times()[2:4])  # with finished children's


class _Timings:
    """Seconds by feature. A refusal is a result too."""

    def __init__(self, cpu: bool) -> None:
        self.clock = _processor_time if cpu else time.perf_counter
        self.cells: dict[str, str] = {}

    def time(self, name: str, call: Callable[[], Any], repeats: int = 1) -> Any:
        """The median of up to this many calls; slow ones are not repeated."""
        seconds: list[float] = []
        try:
            while len(seconds) < repeats and sum(seconds) < 0.5:
                began, result = self.clock(), call()
                seconds.append(self.clock() - began)
            self.cells[name] = two_digits(statistics.median(seconds))
        except cfjax.InputError as error:
            result, self.cells[name] = None, "refused"
            print(error, file=sys.stderr)
        print(f"{name}: {self.cells[name]}", file=sys.stderr, flush=True)
        return result


def _serve(timings: _Timings, name: str, rec: Any, saved: Path) -> None:
    data = rec.data
    users, items = data.users.ids, data.items.ids[:20].tolist()
    lengths = np.diff(data.events.starts)
    usual, longest = (users[[row]] for row in np.argsort(lengths)[[len(users) // 2, -1]])
    some, later = users[:LISTS], pd.read_csv(saved.with_name("later.csv"))
    pairs, first = later[["user_id", "item_id"]], later[:1]
    many = functools.partial(rec.recommend, some, progress=False)
    timings.time(f"{name}: first list", lambda: rec.recommend(usual))
    requests: dict[str, Callable[[], Any]] = {
        "one user": lambda: rec.recommend(usual),
        "the longest history": lambda: rec.recommend(longest),
        "one user, with repeats": lambda: rec.recommend(usual, exclude_seen=False),
        "one user, page 20": lambda: rec.recommend(usual, offset=190),
        "one user, 20 allowed": lambda: rec.recommend(usual, allow=items),
        "one user, one category": lambda: rec.recommend(usual, allow_where={"category": "c1"}),
        "one user, capped": lambda: rec.recommend(usual, at_most={"category": 1}),
        "a stranger": lambda: rec.recommend(["nobody"], unknown="popular"),
        "a history": lambda: rec.recommend_from(items),
        "similar items": lambda: rec.similar_items(items[:1]),
        "explain": lambda: rec.explain(usual[0], items[0]),
        "explain the longest history": lambda: rec.explain(longest[0], items[0]),
        "explain a history": lambda: rec.explain_from(items[1:], items[0]),
        "update, one event": lambda: rec.update(first),
    }
    jobs: dict[str, Callable[[], Any]] = {
        f"up to {LISTS:,} users": many,
        "the same, each with denials": lambda: many(deny=pairs),
        f"score {NEW_EVENTS:,} pairs": lambda: rec.score(pairs),
        f"update, {NEW_EVENTS:,} events": lambda: rec.update(later),
        "forget a user": lambda: rec.forget(usual),
        "save": lambda: rec.save(saved),
        "load": lambda: cfjax.load(saved),
    }
    for feature, call in (requests | jobs).items():
        timings.time(f"{name}: {feature}", call, 21 if feature in requests else 1)


def _through_python(folder: Path, models: dict[str, cfjax.Model], cpu: bool) -> dict[str, str]:
    logging.getLogger("cfjax").setLevel(logging.ERROR)  # or each repeat gives its notice
    timings, items = _Timings(cpu), folder / "items.parquet"
    data = timings.time("read Parquet", lambda: cfjax.read(folder / "log.parquet"))
    for by in ("user", "time", "last"):
        timings.time(f"split by {by}", functools.partial(cfjax.split, data, by=by))
    for number, (name, model) in enumerate(models.items()):
        fit = functools.partial(cfjax.fit, data, model, items=items, progress=False)
        if fitted := timings.time(f"{name}: fit", fit):
            _serve(timings, name, fitted, folder / f"{number}.npz")
    timings.time("backtest itemknn", lambda: cfjax.backtest(data, ["itemknn"], progress=False))
    return timings.cells | {"peak memory, GB": two_digits(peak_rss_mb() / 1024)}


def _through_command(folder: Path, cpu: bool) -> dict[str, str]:
    """The command fits only simple models here: the others' time is that of Python's."""
    timings = _Timings(cpu)

    def run(words: str) -> None:
        words_here = (word.replace("/", f"{folder}{os.sep}") for word in words.split())
        command = [sys.executable, "-m", "cfjax", *words_here]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise (cfjax.InputError if done.returncode == 2 else RuntimeError)(done.stderr)

    for words in (
        "--help",
        "info /log.parquet",
        "recommend /0.npz --users=u0",
        "similar /0.npz --items=i0",
        "explain /0.npz --user=u0 --item=i0",
        "score /0.npz /pairs.csv",
        "update /0.npz /later.csv --out=/next.npz",
        "fit /log.parquet --items=/items.parquet --model=trending --out=/next.npz",
        "backtest /log.parquet --models=popular,trending --out=/report.html",
    ):
        timings.time(f"`cfjax {words.split()[0]}`", functools.partial(run, words))
    return timings.cells


def _short(choice: Choice) -> cfjax.Model:
    model = choice.model()
    untouched = "steps" in model.to_dict() and not {"steps", "epochs"} & set(choice.changes)
    return model.replace(steps=STEPS) if untouched else model


def main(choices: list[Choice]) -> None:
    check_names(_SHAPES.value, SHAPES, "shape")
    models, columns = {choice.label: _short(choice) for choice in choices}, []
    for shape in _SHAPES.value:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            in_new_process(_write_files, shape, folder)
            column = in_new_process(_through_python, folder, models, _CPU.value)
            columns.append(column | _through_command(folder, _CPU.value))
    features = dict.fromkeys(name for column in columns for name in column)
    lines = [[name, *(column.get(name, "") for column in columns)] for name in features]
    print(markdown(["Seconds", *_SHAPES.value], lines))


if __name__ == "__main__":
    launch_models(main, "auto,itemknn,lightgcn")
