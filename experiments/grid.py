"""Runs experiments over seeds, keeps each in a folder, and never repeats a finished one."""

import functools
import hashlib
import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import flags

import cfjax
from cfjax import Model
from cfjax._base.files import replacing
from experiments import protocols, runs
from experiments.code_key import code_key
from experiments.launch import figure, in_new_process, markdown, whole_numbers

_log = logging.getLogger("cfjax")


def define_flags() -> None:
    flags.DEFINE_list("seeds", "0", "The seeds to run and average over.")
    flags.DEFINE_string("out", "runs", "The folder that keeps each run.")
    flags.DEFINE_string("protocol", "published", protocols.HELP)
    flags.DEFINE_boolean(
        "isolate", True, "Give each run a new process, so that its time and memory are its own."
    )


class Split(NamedTuple):
    seed: int
    parts: protocols.Parts


def splits(data: str) -> list[Split]:
    """One for each of --seeds. Only the random protocol's differ, and the others share one."""
    protocol, seeds = flags.FLAGS.protocol, whole_numbers(flags.FLAGS["seeds"])
    load = functools.cache(lambda seed: protocols.load(data, protocol, seed))
    return [Split(seed, load(seed if protocol == "random" else 0)) for seed in seeds]


class Run(NamedTuple):
    folder: Path
    record: runs.Record

    @property
    def diverged(self) -> bool:
        return "diverged" in self.record


def _folder(split: Split, model: Model, cutoffs: tuple[int, ...]) -> Path:
    """Named by all that the result depends on, so a changed setting, file or line is a new run."""
    parts, kind = split.parts, type(model)
    data = [each and each.events_fingerprint() for each in (parts.train, parts.test, parts.masked)]
    code = [kind.__module__, kind.__qualname__, code_key(kind), runs.DEVICES.value]
    inputs = json.dumps([code, model.to_dict(), data, split.seed, cutoffs])
    digest = hashlib.sha256(inputs.encode()).hexdigest()
    return Path(flags.FLAGS.out, parts.name, f"{kind.__name__.lower()}-{digest[:12]}")


def _run_as(code: str, parts: protocols.Parts, model: Model, seed: int, **options: Any) -> None:
    """A new process reads the code afresh, and must not file its result under the old key."""
    if code_key(type(model)) != code:
        raise cfjax.InputError("The code has changed since this study began. Start it again.")
    runs.run(parts, model, seed, **options)


def run(label: str, model: Model, split: Split, cutoffs: tuple[int, ...] = (20,)) -> Run:
    """Runs it, unless it is done. Divergence is a result too, and does not end the study."""
    folder, (seed, parts) = _folder(split, model, cutoffs), split
    if not (result := folder / "result.json").exists():
        _log.info("Running %s on %s with seed %d.", label, parts.name, seed)
        options = {"cutoffs": cutoffs, "out": folder, "devices": runs.DEVICES.value}
        job = functools.partial(_run_as, code_key(type(model)), parts, model, seed, **options)
        try:
            if flags.FLAGS.isolate:
                in_new_process(job)  # this one never starts a device, so a run has all its memory
            else:
                job()
        except cfjax.DivergenceError as error:
            _log.warning("%s", error)
            with replacing(result) as draft:
                draft.write_text(json.dumps({"diverged": str(error), "config": model.to_dict()}))
    return Run(folder, json.loads(result.read_text()))


def per_user(cell: list[Run], metric: str) -> np.ndarray:
    """[seeds, users], for the users who are tested under every seed."""
    import pandas as pd

    columns = []
    for each in cell:
        with np.load(each.folder / "per_user.npz") as saved:
            columns.append(pd.Series(saved[metric], saved["user_id"]))
    return pd.concat(columns, axis=1, join="inner").to_numpy().T


def finished(cell: list[Run]) -> bool:
    """A mean over only the seeds that did not diverge would flatter the model."""
    return not any(each.diverged for each in cell)


class Row(NamedTuple):
    label: str
    model: Model
    published: tuple[float, float | None] | None = None


def _line(row: Row, cell: list[Run], against: str) -> list[str]:
    def column(name: str) -> list[float]:
        return [each.record[name] for each in cell]

    published = " / ".join(figure([value]) for value in row.published or () if value)
    if not finished(cell):
        return [row.label, "diverged", published, "", "", ""]
    seconds = np.mean(column("fit_seconds")) + np.mean(column("evaluate_seconds"))
    return [
        row.label,
        f"{figure(column('recall@20'))} / {figure(column('ndcg@20'))}",
        published,
        against,
        f"{seconds:.0f}" + " (resumed)" * any(column("resumed")),
        f"{max(column('peak_rss_mb'))}",
    ]


def report(splits: list[Split], rows: list[Row], title: str = "") -> None:
    """Prints one data set's table. Each row's recall is tested against the first row's."""
    cells = [[run(row.label, row.model, split) for split in splits] for row in rows]
    recalls = {at: per_user(cell, "recall@20") for at, cell in enumerate(cells) if finished(cell)}
    pairs = {at: (each, recalls[0]) for at, each in recalls.items() if at and 0 in recalls}
    against = {
        at: f"{test.difference / max(recalls[0].mean(), 1e-12):+.1%}, "
        + (f"p = {test.p_value:.3f}" if test.p_value >= 1e-3 else "p < 0.001")
        for at, test in cfjax.compare_many(pairs).items()
    }
    header = ["Model", "Recall@20 / NDCG@20", "Published", f"Recall against {rows[0].label}"]
    lines = [_line(row, cells[at], against.get(at, "")) for at, row in enumerate(rows)]
    table = markdown([*header, "Seconds", "MB"], lines)
    print(f"\n### {splits[0].parts.name}{title and ': ' + title}\n\n{table}", flush=True)
