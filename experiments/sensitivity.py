"""How a metric depends on one setting, as curves, or on two, as maps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure


def _plain(text: Any) -> str:
    return str(text).replace("$", r"\$")  # a pair of them would start a formula


def picture(summary: pd.DataFrame, swept: dict[str, list[str]], metric: str) -> Figure:
    """A column of panels for each data set. `summary` names a setting's column `swept_NAME`."""
    columns = [f"swept_{name}" for name in swept]
    summary = summary[summary.metric == metric]
    varied = summary.dropna(subset=columns)
    models = varied.model.unique() if len(swept) == 2 else [None]
    names = summary.data.unique()
    figure = Figure((4.8 * len(names), 3.9 * len(models)), layout="constrained")
    panels = figure.subplots(len(models), len(names), squeeze=False)
    for (row, column), axes in np.ndenumerate(panels):
        data, model = names[column], models[row]
        if model is None:
            _curves(axes, summary[summary.data == data], columns[0], *swept.values())
            axes.set(xlabel=next(iter(swept)), ylabel=metric, title=_plain(data))
        else:
            own = varied[(varied.data == data) & (varied.model == model)]
            means = own.pivot(index=columns[1], columns=columns[0], values="mean")
            across, up = swept.values()
            _map(axes, means.reindex(index=up, columns=across))
            labels = dict(zip(("xlabel", "ylabel"), swept, strict=True))
            axes.set(**labels, title=_plain(f"{model} on {data}: {metric}"))
    return figure


def _curves(axes: Any, summary: pd.DataFrame, column: str, values: list[str]) -> None:
    """A model without the setting is a level line."""
    for number, (model, own) in enumerate(summary.groupby("model", sort=False)):
        style = {"label": _plain(model), "color": f"C{number}"}
        if own[column].isna().all():
            axes.axhline(own["mean"].iloc[0], linestyle="--", **style)
        else:
            places = [values.index(value) for value in own[column]]
            axes.errorbar(places, own["mean"], own["std"].fillna(0), marker="o", capsize=3, **style)
    axes.set_xticks(range(len(values)), map(_plain, values))
    axes.legend()


def _map(axes: Any, means: pd.DataFrame) -> None:
    values = means.to_numpy(float)
    image = axes.imshow(values, origin="lower", aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        text = "diverged" if np.isnan(value) else f"{value:.4f}".lstrip("0")
        colour = "white" if image.norm(value) < 0.6 else "black"
        weight = "bold" if value == np.nanmax(values, initial=0) else "normal"
        axes.text(column, row, text, ha="center", va="center", size=8, color=colour, weight=weight)
    axes.set_xticks(range(means.shape[1]), map(_plain, means.columns))
    axes.set_yticks(range(means.shape[0]), map(_plain, means.index))
