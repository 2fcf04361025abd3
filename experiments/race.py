"""Time to accuracy: cfjax's models beside other libraries', from a log in memory to all top 20s.

    python -m experiments.race --rivals_python=rivals/bin/python --out=docs/pictures/race.png

The rivals need `pip install implicit irspack similaripy`. Settings that have a grid come from
--settings, which --tune fills from validation data. A raw log's test set is a fifth of each
user's items.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from absl import flags

import cfjax
from cfjax import InputError, Interactions
from cfjax.evaluation.lists import holds
from experiments import protocols
from experiments.launch import check_names, figure, launch, markdown, two_digits
from experiments.race_plot import Result, drawn, first_to_reach

_MOST_TUNING_USERS = 6000


class Entry(NamedTuple):
    """Entries of one `library` and `name` share the best of the first one's `grid`."""

    library: str
    name: str
    label: str
    fixed: Mapping[str, Any] = MappingProxyType({})
    grid: Mapping[str, Sequence[Any]] = MappingProxyType({})
    most_items: float = np.inf


_WALKS = {"alpha": [0.7, 1.0], "beta": [0.15, 0.3, 0.45, 0.6, 0.7]}
_COUNTS = [10, 30, 200]
_RIDGES = [50.0, 100.0, 200.0, 400.0]
_ALS = {"regularization": [10.0, 60.0], "alpha": [3.0, 10.0, 40.0]}
_IALS = {"alpha0": [0.01, 0.05, 0.2], "reg": [0.003, 0.01]}
ENTRIES = [
    Entry("cfjax", "itemknn", "ItemKNN", grid={"neighbours": _COUNTS}),
    Entry(
        "cfjax",
        "rp3beta",
        "RP3beta",
        grid=_WALKS | {"neighbours": [30, 300], "normalise": [False, True]},
    ),
    Entry("cfjax", "ease", "EASE", {"keep": 300}, {"penalty": _RIDGES}),
    Entry("cfjax", "ials", "IALS"),
    Entry("cfjax", "gfcf", "GFCF"),
    Entry("cfjax", "chebycf", "ChebyCF"),
    Entry("cfjax", "auto", "Auto, low", {"effort": "low", "use_order": False}),
    Entry("cfjax", "auto", "Auto", {"use_order": False}),
    Entry("similaripy", "rp3beta", "RP3β", grid=_WALKS | {"k": [30, 300]}),
    Entry("implicit", "bm25", "BM25", grid={"K": _COUNTS}),
    Entry("implicit", "als", "ALS 64", {"factors": 64, "iterations": 8}, _ALS),
    Entry("implicit", "als", "ALS 256", {"factors": 256, "iterations": 8}),
    Entry("irspack", "ials", "iALS 64", {"n_components": 64, "train_epochs": 6}, _IALS),
    Entry("irspack", "ials", "iALS 256", {"n_components": 256, "train_epochs": 6}),
    Entry("irspack", "ease", "EASE", grid={"reg": _RIDGES}, most_items=12_000),
]
LIBRARIES = list(dict.fromkeys(entry.library for entry in ENTRIES))

_DATA = flags.DEFINE_list(
    "data", "gowalla,raw/online-retail.csv.gz,raw/steam-200k.csv.gz", "Benchmarks, or logs' files."
)
_LIBRARIES = flags.DEFINE_list("libraries", LIBRARIES, "Those that take part.")
_WITHOUT = flags.DEFINE_list("without", [], "Models to leave out, such as auto.")
_PYTHON = flags.DEFINE_string("rivals_python", sys.executable, "An interpreter with the rivals.")
_SETTINGS = flags.DEFINE_string(
    "settings", str(Path(__file__).with_name("race_settings.json")), "The tuned settings' file."
)
_TUNE = flags.DEFINE_boolean("tune", False, "Choose and store the settings, and run no race.")
_OUT = flags.DEFINE_string("out", "race.png", "Where the plot goes.")


def _parts(data: str) -> protocols.Parts:
    if not Path(data).suffix:
        return protocols.load(data, "published")
    name, log = protocols.all_pairs(data)
    return protocols.Parts(name, *cfjax.split(log))


def _run(
    library: str, entries: list[tuple[str, Any]], parts: protocols.Parts, most_users: int
) -> Iterator[tuple[float, float]]:
    """The seconds and Recall@20 of each (name, settings), all in one new process."""
    train: Interactions = parts.train
    truth = parts.test.reindex(train.users, train.items).matrix[: len(train.users)]
    sizes = np.diff(truth.indptr)
    users = np.flatnonzero(np.minimum(sizes, np.diff(train.matrix.indptr))).astype(np.int32)
    users = users[:: -(-len(users) // most_users)]
    with tempfile.TemporaryDirectory() as name:
        folder, python = Path(name), sys.executable if library == "cfjax" else _PYTHON.value
        sp.save_npz(folder / "matrix.npz", train.matrix, compressed=False)
        arrays: dict[str, Any] = train.to_arrays()
        np.savez(folder / "log.npz", **arrays)
        np.save(folder / "users.npy", users)
        (folder / "entries.json").write_text(json.dumps(entries))
        command = [python, "-m", "experiments.contestants", library, name]
        done = subprocess.run(
            command, cwd=Path(__file__).parents[1], capture_output=True, text=True
        )
        if done.returncode:
            raise InputError(f"{library} failed: {done.stderr.strip().splitlines()[-1:]}")
        for number in range(len(entries)):
            with np.load(folder / f"{number}.npz") as found:
                hits = holds(truth, users[:, None], found["lists"]).sum(1)
                yield float(found["seconds"]), float((hits / sizes[users]).mean())


def _entries(library: str, parts: protocols.Parts) -> list[Entry]:
    fitting = (each for each in ENTRIES if len(parts.train.items) <= each.most_items)
    return [each for each in fitting if each.library == library and each.name not in _WITHOUT.value]


def _tuned(library: str, parts: protocols.Parts) -> dict[str, Any]:
    trials = [
        (entry, dict(zip(entry.grid, values, strict=True)))
        for entry in _entries(library, parts)
        if entry.grid
        for values in itertools.product(*entry.grid.values())
    ]
    runs = [(entry.name, {**entry.fixed, **settings}) for entry, settings in trials]
    recalls = [recall for _, recall in _run(library, runs, parts.for_tuning(), _MOST_TUNING_USERS)]
    return {f"{library}:{trials[at][0].name}": trials[at][1] for at in np.argsort(recalls)}


def _raced(library: str, parts: protocols.Parts, tuned: dict[str, Any]) -> list[Result]:
    entries = _entries(library, parts)
    runs = [(e.name, {**e.fixed, **tuned.get(f"{library}:{e.name}", {})}) for e in entries]
    measured = _run(library, runs, parts, len(parts.train.users))
    return [Result(library, e.label, *found) for e, found in zip(entries, measured, strict=True)]


def _verdicts(name: str, results: list[Result]) -> Iterator[list[str]]:
    def cell(result: Result) -> str:
        return f"{result.label}: {figure([result.recall])} in {two_digits(result.seconds)} s"

    for rival, ours in first_to_reach(results):
        reached = [cell(ours), two_digits(ours.seconds / rival.seconds)] if ours else ["none", ""]
        yield [name, f"`{rival.library}` {cell(rival)}", *reached]


def main() -> None:
    check_names(_LIBRARIES.value, LIBRARIES, "library")
    check_names(_WITHOUT.value, {entry.name for entry in ENTRIES}, "model")
    path, logs = Path(_SETTINGS.value), list(map(_parts, _DATA.value))
    stored = json.loads(path.read_text()) if path.exists() else {}
    if _TUNE.value:
        for parts, library in itertools.product(logs, _LIBRARIES.value):
            stored.setdefault(parts.name, {}).update(_tuned(library, parts))
            path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
        return
    for parts, library in itertools.product(logs, _LIBRARIES.value):
        tuned = stored.get(parts.name, {})
        if any(e.grid and f"{library}:{e.name}" not in tuned for e in _entries(library, parts)):
            raise InputError(f"{library} has no settings for {parts.name}. Run with --tune first.")
    results: dict[str, list[Result]] = {}
    for parts, library in itertools.product(logs, _LIBRARIES.value):
        for result in _raced(library, parts, stored.get(parts.name, {})):
            print(json.dumps({"data": parts.name} | result._asdict()), flush=True)
            results.setdefault(parts.name, []).append(result)
    drawn(results).savefig(_OUT.value, dpi=130)
    header = [
        "Data",
        "The rival's best Recall@20",
        "cfjax's quickest to reach it",
        "Time, as a share",
    ]
    print(markdown(header, [line for each in results.items() for line in _verdicts(*each)]))


if __name__ == "__main__":
    launch(main)
