"""A backtest as one HTML page, with no script and nothing to fetch. The template escapes text."""

import functools
import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import jinja2
import numpy as np
import pandas as pd

import cfjax
from cfjax.data import id_text
from cfjax.evaluation.backtest.fold import Sample
from cfjax.evaluation.backtest.intervals import Estimate
from cfjax.evaluation.backtest.results import Backtest, Lift

_COLOURS = 7  # the style sheet's --c0 and so on
_CHART_HEIGHT, _LABEL_HEIGHT, _MOST_TICKS = 260, 16, 5
_GROUPS = {
    "known": ("Returning people", "of people"),
    "cold": ("First-time people", "of people"),
    "new": ("New items", "of items taken"),
    "repeat": ("Repeated items", "of items taken"),
}
_PARTS = {"(repeat)": "taken before", "(trend)": "trending", "(popularity)": "popular overall"}

Row = dict[str, Any]


def render(result: Backtest, names: Mapping[str, str] | None) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("cfjax.evaluation.backtest", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.tests["known"] = pd.notna
    pages.filters.update(
        place=lambda share: f"{share:.2%}",
        share=lambda value: "–" if math.isnan(value) else f"{value:.{1 + (0 < value < 0.01)}%}",
        signed=_signed,
        counted=lambda n, one, many=None: f"{n:,} {one if n == 1 else many or one + 's'}",
        named=lambda item: name_of(item, names),
        because=functools.partial(reason_in_words, names=names),
    )
    return pages.get_template("report.html").render(_contents(result))


def name_of(item: Any, names: Mapping[str, str] | None) -> str:
    name = (names or {}).get(id_text(item))
    return id_text(item) if pd.isna(name) or name == "" else str(name)


def reason_in_words(reason: Any, item: Any, sample: Sample, names: Mapping[str, str] | None) -> str:
    if reason not in sample.history:
        return _PARTS.get(reason, f"mainly: {str(reason).strip('()')}")
    return _PARTS["(repeat)"] if reason == item else f"because of {name_of(reason, names)}"


def _contents(result: Backtest) -> Row:
    lift = result.lift() if len(result.models) > 1 else None
    models, folds = _models(result, lift), result.folds
    by_label = {model["label"]: model for model in models}
    shown = [by_label[label] for label in lift[:2]] if lift else models
    totals, dated = folds.sum(numeric_only=True), folds["cut"].dtype.kind == "M"
    left_out = 0 if result.repeats else totals["repeat_pairs"]
    return {
        "headline": _headline(lift) if lift else f"How well {models[0]['label']} foresees",
        "tone": lift and ("good" if lift.low > 0 else "bad" if lift.high < 0 else "unsure"),
        "rival_role": "the best baseline"
        if lift and lift.over in result.baselines
        else "its rival",
        "lift": lift,
        "gauge": lift and _gauge(lift),
        "models": models,
        "shown": shown,
        "ours": shown[0],
        "theirs": shown[-1],
        "top_recall": np.nanmax([model["recall"] for model in models]) or 1,
        "curves": len(folds) > 1 and _curves(result, models),
        "groups": _groups(result, lift),
        "folds": [row | {"title": _period(row["cut"], row["end"])} for row in _records(folds)],
        "people": result.per_user["user_id"].nunique(),
        "cold_share": totals["cold_item_pairs"] / totals["pairs"],
        "left_out_share": left_out / (left_out + totals["pairs"]),
        "source": PurePath(result.source).name,
        "dated": dated,
        "version": cfjax.__version__,
        **folds[["taken_coverage", "taken_popular_share"]].mean(),
        **{
            name: getattr(result, name)
            for name in ("k", "repeats", "horizon", "samples", "updated")
        },
    }


def _records(frame: pd.DataFrame) -> list[Any]:
    return frame.rename(columns=lambda name: name.split("@")[0]).to_dict("records")


def _models(result: Backtest, lift: Lift | None) -> list[Row]:
    """Best first. The model that the headline is about has the first colour."""
    colours = sorted(result.models, key=lambda label: lift is None or label != lift.model)
    return [
        row
        | {
            "label": row["model"],
            "about": result.baselines.get(row["model"]),
            "colour": f"var(--c{colours.index(row['model']) % _COLOURS})",
            "recall": Estimate(row["recall"], row["recall_low"], row["recall_high"]),
        }
        for row in sorted(_records(result.summary()), key=lambda row: -row["recall"])
    ]


def _signed(value: float) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:+,.{int(abs(value) < 0.0995)}%}".replace("-", "−")


def _headline(lift: Lift) -> str:
    if lift.low > 0 or lift.high < 0:
        amount = f"{_signed(lift.value)[1:]} {'more' if lift.value > 0 else 'less'}"
        return f"{lift.model} finds {amount} of what people take next than {lift.over} does"
    if math.isnan(lift.low):
        return f"There are too few hits to compare {lift.model} with {lift.over}"
    return f"This test cannot tell {lift.model} and {lift.over} apart"


def _gauge(lift: Lift) -> Row | None:
    """Where 0, the lift and its interval lie along a line."""
    if not lift.low < lift.high:
        return None
    least, most = min(lift.low, 0), max(lift.high, 0)
    points = {"zero": 0, "value": lift.value, "low": lift.low, "high": lift.high}
    return {name: 0.15 + 0.7 * (at - least) / (most - least) for name, at in points.items()}


def _curves(result: Backtest, models: list[Row]) -> Row:
    """x is a share of the chart's width, and y is in pixels from its top."""
    recalls = result.to_frame().pivot(index="model", columns="fold", values=f"recall@{result.k}")
    highest = recalls.max(axis=None) or 1
    steps = 10 ** math.floor(math.log10(highest / 5)) * np.array([1, 2, 5, 10])
    step = steps[steps.searchsorted(highest / 5)]
    levels = step * np.arange(math.ceil(highest / step) + 1)

    def y_of(value: float) -> float:
        return round(_CHART_HEIGHT * (1 - value / levels[-1]), 1)

    xs = np.linspace(0.04, 0.98, recalls.shape[1])
    lines: list[Row] = []
    for model in models:
        values = recalls.loc[model["label"]]
        points = [(x, y_of(value), value) for x, value in zip(xs, values, strict=True)]
        lines.append({"model": model, "points": points})
    floor = float(_CHART_HEIGHT + _LABEL_HEIGHT)
    for line in sorted(lines, key=lambda line: -line["points"][-1][1]):  # so that none overlap
        floor = line["label_y"] = min(line["points"][-1][1], floor - _LABEL_HEIGHT)
    ticks = list(zip(_moments(result.folds["cut"], year=False), xs, strict=True))
    return {
        "height": _CHART_HEIGHT,
        "levels": [(level, y_of(level)) for level in levels],
        "ticks": ticks[:: math.ceil(len(ticks) / _MOST_TICKS)],
        "lines": lines,
    }


def _groups(result: Backtest, lift: Lift | None) -> list[Row]:
    totals = result.folds.sum(numeric_only=True)
    cold, repeat = totals["cold_users"] / totals["users"], totals["repeat_pairs"] / totals["pairs"]
    shares = {"known": 1 - cold, "cold": cold}
    if result.repeats:
        shares |= {"new": 1 - repeat, "repeat": repeat}
    return [
        {
            "title": _GROUPS[name][0],
            "of": _GROUPS[name][1],
            "share": share,
            "column": f"{name}_recall",
            "lift": lift and result.lift(lift.model, lift.over, f"{name}_recall"),
        }
        for name, share in shares.items()
        if share > 0
    ]


def _moments(moments: Any, year: bool = True) -> list[str]:
    """Dates, with the time of day where any has one; or counters."""
    moments = pd.Series(moments)
    if moments.dtype.kind != "M":
        return [f"{moment:,}" for moment in moments]
    year = year or moments.dt.year.nunique() > 1
    form = "%d %b" + " %Y" * year + " %H:%M" * bool((moments != moments.dt.normalize()).any())
    return [moment.strftime(form).lstrip("0") for moment in moments]


def _period(cut: Any, end: Any) -> str:
    """Its first and last day, minute or count."""
    if isinstance(cut, int):
        end -= 1
    elif (
        isinstance(cut, pd.Timestamp)
        and cut == cut.normalize()
        and end - cut >= pd.Timedelta(days=1)
    ):
        end = (end - pd.Timedelta(microseconds=1)).normalize()
    return " to ".join(dict.fromkeys(_moments([cut, end])))
