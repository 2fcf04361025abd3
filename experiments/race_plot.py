"""The race's verdicts, and its picture."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

_STYLES = {  # Okabe and Ito's colours
    "cfjax": ("#0072B2", "o"),
    "similaripy": ("#009E73", "^"),
    "implicit": ("#D55E00", "s"),
    "irspack": ("#CC79A7", "D"),
}


class Result(NamedTuple):
    library: str
    label: str
    seconds: float
    recall: float


def first_to_reach(results: list[Result]) -> Iterator[tuple[Result, Result | None]]:
    """Each rival's most accurate result, and cfjax's quickest that is at least as accurate."""
    for library in dict.fromkeys(each.library for each in results if each.library != "cfjax"):
        best = max((each for each in results if each.library == library), key=lambda r: r.recall)
        level = (each for each in results if each.library == "cfjax" and each.recall >= best.recall)
        yield best, min(level, key=lambda each: each.seconds, default=None)


def _frontier(results: list[Result]) -> list[Result]:
    """Those that nothing quicker matches, quickest first."""
    kept: list[Result] = []
    for each in sorted(results, key=lambda each: each.seconds):
        if not kept or each.recall > kept[-1].recall:
            kept.append(each)
    return kept


def drawn(results: dict[str, list[Result]]) -> Figure:
    """A panel a data set, with a line of each library's best recall within each time."""
    figure = Figure((max(4.2 * len(results), 5.5), 4), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for panel, (name, found) in zip(panels, results.items(), strict=True):
        end = 1.5 * max(each.seconds for each in found)
        for library, (colour, marker) in _STYLES.items():
            if not (best := _frontier([each for each in found if each.library == library])):
                continue
            seconds, recalls = [each.seconds for each in best], [each.recall for each in best]
            style = {"color": colour, "marker": marker, "markevery": slice(-1)}
            width = 2 if library == "cfjax" else 1
            panel.step(
                [*seconds, end],
                [*recalls, recalls[-1]],
                where="post",
                label=library,
                linewidth=width,
                **style,
            )
            side = (-4, 4, "right", "bottom") if library == "cfjax" else (4, -4, "left", "top")
            for each in best:
                panel.annotate(
                    each.label, (each.seconds, each.recall), side[:2], textcoords="offset points",
                    ha=side[2], va=side[3], color=colour, fontsize=8,
                )  # fmt: skip
        panel.set(title=name, xscale="log", xlabel="Seconds to fit and rank", axisbelow=True)
        panel.set_xlim(min(each.seconds for each in found) / 2.5, end)
        panel.margins(y=0.1)
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Recall@20")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
