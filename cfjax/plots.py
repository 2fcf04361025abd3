"""Pictures of what `cfjax.spectrum` measures. Each function returns a Matplotlib figure.

Series differ in dashes or markers as well as in colour, and the colours are Okabe and Ito's.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from cfjax import filters, spectrum
from cfjax._base.errors import InputError
from cfjax.filters import Filter
from cfjax.models import JGCF
from cfjax.serving import Recommender

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv"
_EIGENVALUE = "Eigenvalue λ of Ã (1 is the lowest frequency)"
_POINTS = np.linspace(-1, 1, 401)


def _styles(markers: bool = False) -> Iterator[dict[str, Any]]:
    for colour, dashes, marker in zip(*map(itertools.cycle, (_COLOURS, _DASHES, _MARKERS))):  # noqa: B905
        yield {"color": colour, "linestyle": dashes} | ({"marker": marker} if markers else {})


def _figure(*labels: tuple[str, str]) -> tuple[Figure, Any]:
    """A row of panels, one for each pair of axis labels."""
    width = 6.8 if len(labels) == 1 else 4.8 * len(labels)
    figure, panels = plt.subplots(
        1, len(labels), figsize=(width, 4), layout="constrained", squeeze=False
    )
    for panel, (x, y) in zip(panels[0], labels, strict=True):
        panel.set(xlabel=x, ylabel=y, axisbelow=True)
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    plt.close(figure)  # or a notebook would show it twice
    return figure, panels[0]


def _plain(name: Any) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return str(name).replace("$", r"\$")


def density(estimate: spectrum.Density) -> Figure:
    """A histogram of the eigenvalues."""
    figure, (panel,) = _figure((_EIGENVALUE, "Share of the eigenvalues"))
    panel.stairs(estimate.shares, estimate.edges, fill=True, color=_COLOURS[0])
    panel.set(yscale="log", ylim=(max(estimate.shares.min(), 1e-7) / 2, 1))
    return figure


def responses(curves: Mapping[str, Any], ideal: spectrum.Response | None = None) -> Figure:
    """Frequency responses by name, over the data's ideal one if it is given.

    A curve is a `Filter`, a filter model, a function of λ, a `Response`, or a fitted model, which
    stands for its `measured_response`. Over an ideal response, formulas are scaled to reach 1 at
    λ = 1 as it does, and only λ ≥ 0 is shown, since measured responses are odd.
    """
    figure, (panel,) = _figure((_EIGENVALUE, "Gain"))
    points, rank = _POINTS, 256
    if ideal is not None:
        points, rank = _POINTS[_POINTS >= 0], len(ideal.eigenvalues) // 2
        low = ideal.eigenvalues >= 0
        values, gains = ideal.eigenvalues[low], ideal.gains[low]
        panel.scatter(
            values, gains, s=10, color="0.6", linewidths=0, label="Held-out edges (ideal)"
        )
    for (name, curve), style in zip(curves.items(), _styles(), strict=False):
        curve = (
            spectrum.measured_response(curve, rank=rank)
            if isinstance(curve, Recommender)
            else curve
        )
        if isinstance(curve, spectrum.Response):
            x, y = _binned(curve, points[0])
        else:
            x, y = points, _formula(name, curve, points)
            y = y / y[-1] if ideal is not None and y[-1] else y
        panel.plot(x, y, label=_plain(name), **style)
    panel.legend(frameon=False)
    return figure


def _formula(name: str, curve: Any, points: np.ndarray) -> np.ndarray:
    curve = curve.filter() if hasattr(curve, "filter") else curve
    if not callable(curve):
        raise InputError(f"{name} has no formula to draw. Fit it, and pass the fitted model.")
    return np.asarray(curve.response(points) if isinstance(curve, Filter) else curve(points))


def _binned(response: spectrum.Response, lowest: float) -> tuple[np.ndarray, np.ndarray]:
    """Means over narrow bands of λ, with a gap where the middle of the spectrum is unmeasured."""
    frame = pd.DataFrame({"x": response.eigenvalues, "y": response.gains})
    frame = frame[frame.x >= lowest]
    means = frame.groupby(np.floor(frame.x * 40 + 0.5)).mean()
    gap = int((means.x < 0).sum())
    return np.insert(means.x.to_numpy(), gap, np.nan), np.insert(means.y.to_numpy(), gap, np.nan)


def correlations(ideal: spectrum.Response, edges: Sequence[float] = (0.0, 0.4, 1.0)) -> Figure:
    """JGCF's figure: the ideal gain against λ in each band, with Pearson's r.

    By default it leaves out λ < 0, which only mirrors the rest.
    """
    bands = ideal.by_band(edges)
    figure, panels = _figure(*[("Eigenvalue λ of Ã", "Ideal gain t")] * len(bands))
    for panel, ((low, high), part) in zip(panels, bands.items(), strict=True):
        panel.scatter(*part, s=12, color=_COLOURS[0], linewidths=0)
        found = (
            "too few eigenvalues" if np.isnan(part.correlation) else f"r = {part.correlation:.2f}"
        )
        panel.set_title(f"λ from {low:g} to {high:g}: {found}")
    return figure


def jgcf_bands(model: JGCF | None = None) -> Figure:
    """JGCF's two halves. The band-pass one is drawn before its tanh, as for small vectors."""
    model = model or JGCF()
    stop = model.filter()
    figure = responses(
        {
            "Band-stop: the mean of the Jacobi orders": stop,
            "Band-pass: α − band-stop": lambda points: model.alpha - stop.response(points),
        }
    )
    figure.axes[0].set_title(
        f"a = {model.a:g}, b = {model.b:g}, K = {model.layers}, α = {model.alpha:g}"
    )
    return figure


def jacobi_family(
    pairs: Sequence[tuple[float, float]] = ((-0.5, -0.5), (0, 0), (1, 1), (2, 1), (1, 2)),
    order: int = 3,
) -> Figure:
    """The mean of Jacobi orders 0..order, for each (a, b)."""
    return responses({f"a = {a:g}, b = {b:g}": filters.jacobi(order, a, b) for a, b in pairs})


def smoothing(frame: pd.DataFrame) -> Figure:
    """What `spectrum.smoothing` returned."""
    figure, (left, right) = _figure(
        ("Layers", "Distance from the closed-form limit"), ("Layers", "Mean cosine")
    )
    left.semilogy(frame.depth, frame.distance, **next(_styles()))
    names = {"linked_cosine": "A user and their item", "random_cosine": "A user and any item"}
    for (column, name), style in zip(names.items(), _styles(), strict=False):
        right.plot(frame.depth, frame[column], label=name, **style)
    right.legend(frameon=False)
    return figure


def score_terms(frame: pd.DataFrame) -> Figure:
    """Each term's share of the scores that `spectrum.score_terms` split."""
    figure, (panel,) = _figure(("Share of the summed size of the four terms", "Term"))
    shares = frame.abs().sum()[::-1] / frame.abs().sum().sum()
    bars = panel.barh(shares.index.str.replace("_", "–"), shares, color=_COLOURS[0])
    panel.bar_label(bars, fmt="{:.1%}", padding=3)
    panel.set_xlim(0, 1.1 * shares.max())
    return figure


def training_curves(fitted: Mapping[str, Recommender]) -> Figure:
    """Each model's loss, and its validation recall if it was fitted with `validation=`."""
    histories = {name: pd.DataFrame(each.history) for name, each in fitted.items()}
    for name, history in histories.items():
        if history.empty:
            raise InputError(f"{name} was not trained in steps, so it has no curve.")
    columns = {"loss": "Training loss", "recall@20": "Validation Recall@20"}
    columns = {key: y for key, y in columns.items() if any(key in h for h in histories.values())}
    figure, panels = _figure(*(("Step", label) for label in columns.values()))
    for (name, history), style in zip(histories.items(), _styles(), strict=False):
        for panel, column in zip(panels, columns, strict=True):
            if column in history:
                panel.plot(history.step, history[column], label=_plain(name), **style)
    if all((history.loss > 0).all() for history in histories.values()):
        panels[0].set_yscale("log")  # different losses differ by orders of magnitude
    panels[0].legend(frameon=False)
    return figure


def accuracy_by_degree(fitted: Mapping[str, Recommender], test: Any, k: int = 20) -> Figure:
    """Recall by the user's activity and the item's popularity, for models of the same data."""
    figure, panels = _figure(
        ("Items that the user has in training", f"Recall@{k}"),
        ("Users that the held-out item has in training", f"Share found in the top {k}"),
    )
    for (name, each), style in zip(fitted.items(), _styles(markers=True), strict=False):
        groups = spectrum.accuracy_by_degree(each, test, k)
        for panel, side in zip(panels, ("user", "item"), strict=True):
            rows = groups[groups.side == side]
            spans = [f"{low}–{high}" for low, high in zip(rows.low, rows.high, strict=True)]
            panel.plot(spans, rows.recall, label=_plain(name), **style)
    panels[1].legend(frameon=False)
    return figure
