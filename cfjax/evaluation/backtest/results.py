"""What a backtest found."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfjax._base.errors import InputError
from cfjax._base.files import PathLike, replacing
from cfjax.evaluation.backtest import intervals
from cfjax.evaluation.backtest.fold import GROUPED_METRICS, Sample

_COUNTS = ["cold_users", "cold_items", "pairs", "repeat_pairs", "cold_item_pairs"]


class Lift(NamedTuple):
    """`model`'s figure over `over`'s, less 1, with its 95% interval from `low` to `high`."""

    model: str
    over: str
    value: float
    low: float
    high: float
    folds_ahead: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """What `cfjax.backtest` returns. A figure for several folds is the mean of the folds' means.

    Attributes:
      per_user: a frame with each metric for each model, fold and user.
      folds: a frame with each fold's `cut`, `end` and counts.
      spread: a frame with the coverage and popular share of each model's lists in each fold.
      samples: a few users' lists in the last fold.
      baselines: the labels of the models that are simple baselines, with what each does.
      updated: the labels of the models that were not refitted at every cut, with how often.
      names: the items' names, if `names=` or the attributes gave any.
    """

    per_user: pd.DataFrame
    folds: pd.DataFrame
    spread: pd.DataFrame
    samples: list[Sample]
    baselines: dict[str, str]
    updated: dict[str, int]
    k: int
    repeats: bool
    horizon: str | None
    source: str
    names: Mapping[str, str] | None
    _read_names: Callable[[Any], Mapping[str, str] | None]

    def __repr__(self) -> str:
        shown = ["recall", "ndcg", "hit_rate", "coverage"]
        table = self.summary()[["model", *(f"{name}@{self.k}" for name in shown)]]
        return f"{table.to_string(index=False, float_format='%.4f')}\n{self.verdict()}".rstrip()

    @property
    def models(self) -> list[str]:
        """The labels, in the order given."""
        return self.spread["model"].unique().tolist()

    def to_frame(self) -> pd.DataFrame:
        """One row for each model and fold: model, fold, cut, users, the metrics and counts."""
        table = self._table(["model", "fold"]).merge(self.spread).merge(self.folds)
        first = ["model", "fold", "cut", "users"]
        return table[[*first, *(name for name in table if "@" in name), *_COUNTS]]

    def summary(self) -> pd.DataFrame:
        """One row for each model, over all the folds."""
        spread = self.spread.drop(columns="fold").groupby("model", as_index=False).mean()
        return self._table(["model"]).merge(spread)

    def lift(
        self, model: str | None = None, over: str | None = None, metric: str = "recall"
    ) -> Lift:
        """How much one model gains on another, for the same users.

        By default it is the best model that is no baseline, over the best baseline; where there
        is only one sort, the best over the second. `metric` is one such as "ndcg" or "new_recall".
        """
        column = metric if "@" in metric else f"{metric}@{self.k}"
        metrics = [name for name in self.per_user if "@" in name]
        for name, known in ((column, metrics), (model, self.models), (over, self.models)):
            if name is not None and name not in known:
                raise InputError(f"This backtest has no {name!r}. It has {', '.join(known)}.")
        if len(self.models) < 2:
            raise InputError("A lift needs a backtest of two models or more.")
        means = self.per_user.groupby(["model", "fold"])[column].mean().unstack().loc[self.models]
        ranked = means.mean(axis=1).sort_values(ascending=False, kind="stable").index
        model = model or min(ranked.drop(over, errors="ignore"), key=self.baselines.__contains__)
        over = over or max(ranked.drop(model), key=self.baselines.__contains__)
        ours, theirs = (self.per_user[self.per_user["model"] == each] for each in (model, over))
        estimate = intervals.lift(ours[column].to_numpy(), *_columns(theirs, column))
        return Lift(model, over, *estimate, int((means.loc[model] > means.loc[over]).sum()))

    def verdict(self) -> str:
        """The lift in one sentence; nothing for a single model."""
        if len(self.models) < 2:
            return ""
        model, over, value, low, high, ahead = self.lift()
        if np.isnan(value):
            return f"{over} found none of the next items, so {model} has no lift to measure."
        interval = "" if np.isnan(low) else f" (95% interval {low:+.1%} to {high:+.1%})"
        folds = f", ahead in {ahead} of {len(self.folds)} folds" * (len(self.folds) > 1)
        return f"{model} over {over}: {value:+.1%} in recall@{self.k}{interval}{folds}."

    def report(self, path: PathLike, *, names: Any = None) -> None:
        """Writes one self-contained HTML page. `names` is a mapping or a table of item names."""
        from cfjax.evaluation.backtest.report import render

        page = render(self, self.names if names is None else self._read_names(names))
        with replacing(path) as draft:
            draft.write_text(page, encoding="utf-8", errors="replace")

    def _table(self, keys: list[str]) -> pd.DataFrame:
        """Each metric's mean, with intervals for the main ones."""
        metrics, rows = [name for name in self.per_user if "@" in name], []
        for key, part in self.per_user.groupby(keys, sort=False):
            row = dict(zip(keys, key, strict=True))
            row |= part.groupby("fold")[metrics].mean().mean().to_dict()
            for name in GROUPED_METRICS:
                _, low, high = intervals.mean(*_columns(part, f"{name}@{self.k}"))
                row |= {f"{name}_low@{self.k}": low, f"{name}_high@{self.k}": high}
            rows.append(row)
        return pd.DataFrame(rows)


def _columns(part: pd.DataFrame, metric: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return part[metric].to_numpy(), pd.factorize(part["user_id"])[0], part["fold"].to_numpy()
