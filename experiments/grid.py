"""Runs a table of experiments, skips those already done, and prints the table."""

import functools
import hashlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import flags

import cfjax
from cfjax.scoring.model import Model
from experiments import protocols, runs
from experiments.launch import figure, in_new_process, markdown, whole_numbers

_log = logging.getLogger("cfjax")

_SEEDS = flags.DEFINE_list("seeds", "0", "The seeds to run and average over.")
_OUT = flags.DEFINE_string("out", "runs", "The folder that keeps each run.")
_PROTOCOL = flags.DEFINE_enum("protocol", "published", list(protocols.PROTOCOLS), "How to split.")
_ISOLATE = flags.DEFINE_boolean(
    "isolate", True, "Give each run a new process, so that its time and memory are its own."
)


class Row(NamedTuple):
    label: str
    model: Model
    published: tuple[float, float | None] | None = None


class Cell(NamedTuple):
    """A row's runs, one a seed."""

    row: Row
    records: list[runs.Record]
    per_user_recall: np.ndarray


def _folder(parts: protocols.Parts, model: Model, seed: int) -> Path:
    """Named by all that the result depends on, so a changed setting or file is a new run."""
    used = (parts.train, parts.test, parts.masked)
    inputs = [type(model).__name__, model.to_dict(), [part and part.fingerprint() for part in used]]
    digest = hashlib.sha256(json.dumps([*inputs, seed, cfjax.__version__]).encode()).hexdigest()
    return Path(_OUT.value, parts.name, f"{type(model).__name__.lower()}-{digest[:12]}")


def _cell(row: Row, splits: dict[int, protocols.Parts]) -> Cell:
    records, recalls = [], []
    for seed, parts in splits.items():
        folder = _folder(parts, row.model, seed)
        if not (folder / "result.json").exists():
            _log.info("Running %s on %s with seed %d.", row.label, parts.name, seed)
            run = functools.partial(
                runs.run, parts, row.model, seed, out=folder, devices=runs.DEVICES.value
            )
            if _ISOLATE.value:
                # This process never starts a device, so each run has all of its memory.
                in_new_process(run)
            else:
                run()
        records.append(json.loads((folder / "result.json").read_text()))
        with np.load(folder / "per_user.npz") as per_user:
            recalls.append(per_user["recall@20"])
    # Seeds of one split are averaged within each user; random splits give separate pairs.
    pooled = np.concatenate(recalls) if _PROTOCOL.value == "random" else np.mean(recalls, axis=0)
    return Cell(row, records, pooled)


def _line(cell: Cell, reference: Cell) -> list[str]:
    def column(name: str) -> list[float]:
        return [record[name] for record in cell.records]

    published = " / ".join(figure([value]) for value in cell.row.published or () if value)
    against = ""
    if cell is not reference:
        test = cfjax.compare(cell.per_user_recall, reference.per_user_recall)
        gain = test.difference / max(reference.per_user_recall.mean(), 1e-12)
        against = f"{gain:+.1%}, " + (
            f"p = {test.p_value:.3f}" if test.p_value >= 1e-3 else "p < 0.001"
        )
    seconds = np.mean(column("fit_seconds")) + np.mean(column("evaluate_seconds"))
    return [
        cell.row.label,
        f"{figure(column('recall@20'))} / {figure(column('ndcg@20'))}",
        published,
        against,
        f"{seconds:.0f}" + " (resumed)" * any(column("resumed")),
        f"{max(column('peak_rss_mb'))}",
    ]


def report(data: str, rows_for: Callable[[str], list[Row]], title: str = "") -> None:
    """Prints one data set's table. Each row's recall is tested against the first row's."""
    splits = {seed: protocols.load(data, _PROTOCOL.value, seed) for seed in whole_numbers(_SEEDS)}
    name = next(iter(splits.values())).name
    rows = rows_for(name)
    if _PROTOCOL.value != "published":  # those figures are for the published split alone
        rows = [row._replace(published=None) for row in rows]
    cells = [_cell(row, splits) for row in rows]
    header = [
        "Model",
        "Recall@20 / NDCG@20",
        "Published",
        f"Recall against {rows[0].label}",
        "Seconds",
        "MB",
    ]
    table = markdown(header, [_line(cell, cells[0]) for cell in cells])
    print(f"\n### {name}{title and ': ' + title}\n\n{table}", flush=True)
