"""Crosses models, settings, data sets and seeds, and writes a paper's table and sensitivity plot.

    python -m experiments.sweep --models=mine:Heat,lightgcn --data=lastfm --seeds=0,1,2 --trials=20
    python -m experiments.sweep --model=jgcf --data=lastfm --sweep=a=0,1,2 --sweep=b=0,1,2

Finished runs and trials are kept under --out, so the same command resumes.
"""

import csv
import itertools
import json
import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags

import cfjax
from cfjax import InputError, Model
from cfjax._base.files import replacing
from cfjax._base.settings import describe
from cfjax.cli.flags import no_such_setting, parse_setting
from cfjax.data.writing import write_table
from cfjax.evaluation.significance import Comparison
from cfjax.metrics import METRICS
from experiments import grid, tables, trials
from experiments.choices import Choice, launch_models
from experiments.launch import check_names

_log = logging.getLogger("cfjax")

_DATA = flags.DEFINE_list("data", "synthetic", "Benchmarks or folders; logs under some protocols.")
_SWEEP = flags.DEFINE_multi_string(
    "sweep", [], "NAME=A,B,C: a row for each value, in the models that have the setting."
)
_TRIALS = flags.DEFINE_integer("trials", 0, "Fits on validation data to tune each row.", 0)
_SPACE = flags.DEFINE_multi_string(
    "space", [], "NAME=A,B,C: values for tuning to try, beside or in place of the model's own."
)
_METRICS = flags.DEFINE_list(
    "metrics", "recall@20,ndcg@20", "The columns. Tuning raises their mean; the first is drawn."
)
grid.define_flags()

Values = dict[str, list[str]]


class _Row(NamedTuple):
    choice: Choice
    swept: dict[str, str]
    space: dict[str, list[Any]]

    @property
    def label(self) -> str:
        return ", ".join([self.choice.label, *map("=".join, self.swept.items())])

    def model(self, data: str = "") -> Model:
        known = describe(self.choice.kind)
        changes = {name: parse_setting(known[name], text) for name, text in self.swept.items()}
        return self.choice.model(data).replace(**changes)


def _values(flag: flags.FlagHolder, choices: list[Choice], taken: Values) -> Values:
    """A value that holds a comma goes in double quotes, as in CSV."""
    found: Values = {}
    for word in flag.value:
        name, _, text = word.partition("=")
        if not any(name in describe(choice.kind) for choice in choices):
            raise no_such_setting(f"{name!r} in --{flag.name}", (each.kind for each in choices))
        if not text:
            raise InputError(f"--{flag.name} needs values, as in --{flag.name}={name}=1,2,3.")
        if name in found or name in taken or any(name in choice.changes for choice in choices):
            raise InputError(f"{name} is given twice. Fix it, sweep it or tune it, once.")
        found[name] = list(dict.fromkeys(next(csv.reader([text], skipinitialspace=True))))
    return found


def _rows(choice: Choice, swept: Values, space: Values) -> list[_Row]:
    """Every value is checked here, before any run."""
    known = describe(choice.kind)
    own = {name: values for name, values in swept.items() if name in known}
    tried = {
        name: [parse_setting(known[name], text) for text in values]
        for name, values in space.items()
        if name in known
    }
    crossed = (dict(zip(own, values, strict=True)) for values in itertools.product(*own.values()))
    rows = [_Row(choice, each, tried) for each in crossed]
    for row in rows:
        row.model()
    return rows


def _cutoffs() -> tuple[int, ...]:
    parts = [re.fullmatch(r"(\w+)@([1-9]\d*)", metric) for metric in _METRICS.value]
    found = [part.groups() for part in parts if part]
    if not parts or len(found) < len(parts):
        raise InputError("Give --metrics as in --metrics=recall@20,ndcg@10.")
    check_names((name for name, _ in found), METRICS, "metric")
    return tuple(sorted({int(k) for _, k in found}))


def _tuned(row: _Row, parts: Any) -> trials.Tuned:
    model = row.model(parts.name)
    if not _TRIALS.value:
        return trials.Tuned(model, {}, 0)
    space = model.resolved(parts.train.matrix).search_space() | row.space
    free = {name: space[name] for name in space if name not in row.swept | row.choice.changes}
    found = trials.tuned(row.label, model, parts, free, _TRIALS.value, _METRICS.value, _cutoffs())
    if found.trials < _TRIALS.value:
        _log.warning("%s has less to tune than the budget allows; --space adds more.", row.label)
    return found


def _cell(row: _Row, splits: list[grid.Split]) -> tuple[list[grid.Run], list[dict[str, Any]]]:
    """A row's runs on one data set, and a line of runs.csv for each."""
    cell, lines = [], []
    tuned: dict[int, trials.Tuned] = {}  # for each split: one's validation holds another's test
    for split in splits:
        found = tuned[id(split.parts)] = tuned.get(id(split.parts)) or _tuned(row, split.parts)
        cell.append(done := grid.run(row.label, found.model, split, _cutoffs()))
        measured = (*_METRICS.value, "fit_seconds", "evaluate_seconds", "peak_rss_mb")
        lines.append(
            {"seed": split.seed, "trials": found.trials, "tuned": json.dumps(found.chosen)}
            | {name: done.record.get(name, np.nan) for name in measured}
            | {"folder": str(done.folder)}
        )
    return cell, lines


def _results(rows: list[_Row], swept: Values) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A line for each run, and one for each figure of the table."""
    loaded = {data: grid.splits(data) for data in _DATA.value}
    names = [splits[0].parts.name for splits in loaded.values()]
    names = names if len(set(names)) == len(names) else list(loaded)
    runs, summary, per_user = [], {}, {}
    for row, (data, splits) in itertools.product(rows, zip(names, loaded.values(), strict=True)):
        about = {"row": row.label, "model": row.choice.label, "data": data}
        about |= {f"swept_{name}": row.swept.get(name) for name in swept}  # type: ignore[misc]
        cell, lines = _cell(row, splits)
        runs += [about | line for line in lines]
        for metric in _METRICS.value:
            values, key = pd.Series([line[metric] for line in lines]), (row.label, data, metric)
            spread = {"mean": values.mean(skipna=False), "std": values.std(skipna=False)}
            summary[key] = about | {"metric": metric, "seeds": len(cell)} | spread
            if grid.finished(cell):
                per_user[key] = grid.per_user(cell, metric)
    firsts = {key: (rows[0].label, *key[1:]) for key in per_user if key[0] != rows[0].label}
    tests = cfjax.compare_many(
        {
            key: (per_user[key], per_user[first])
            for key, first in firsts.items()
            if first in per_user
        }
    )
    untested = Comparison(*[np.nan] * 4)
    figures = [line | vars(tests.get(key, untested)) for key, line in summary.items()]
    return pd.DataFrame(runs), pd.DataFrame(figures)


def main(choices: list[Choice]) -> None:
    swept = _values(_SWEEP, choices, {})
    space = _values(_SPACE, choices, swept)
    rows = [row for choice in choices for row in _rows(choice, swept, space)]
    _cutoffs()
    if _TRIALS.value:
        trials.require_optuna()
    elif space:
        raise InputError("--space is for tuning. Give its budget with --trials.")
    if not _DATA.value:
        raise InputError("Name at least one data set in --data.")
    runs, summary = _results(rows, swept)

    out = Path(flags.FLAGS.out)
    write_table([runs], out / "runs.csv")
    write_table([summary], out / "table.csv")
    for name, render in {"table.md": tables.as_markdown, "table.tex": tables.as_latex}.items():
        with replacing(out / name) as draft:
            draft.write_text(render(summary), encoding="utf-8")
    (out / "sensitivity.png").unlink(missing_ok=True)  # an earlier sweep's would mislead
    if len(swept) in (1, 2):
        from experiments.sensitivity import picture

        if len(swept) == 1 or any(len(row.swept) == 2 for row in rows):
            picture(summary, swept, _METRICS.value[0]).savefig(out / "sensitivity.png", dpi=130)
    print(tables.as_markdown(summary))
    _log.info("Wrote the tables to %s.", out)


if __name__ == "__main__":
    launch_models(main, "lightgcn")
