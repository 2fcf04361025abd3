"""A sweep's results as a paper's table, in Markdown and LaTeX."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from experiments.launch import markdown

_LATEX = {each: "\\" + each for each in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or it would be an argument of the line break before it
    "]": "{]}",
    "*": "{*}",
}


def _in_markdown(text: str) -> str:
    return re.sub(r"[\\`*_{}\[\]<>|$&~#!]", r"\\\g<0>", " ".join(text.split()))


def _in_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def _lines(
    summary: pd.DataFrame, escape: Callable[[str], str], bold: str, plus_minus: str, mark: str
) -> Iterator[list[str]]:
    """Figures that tie as printed are all bold."""
    best = summary["mean"].round(4).groupby([summary.data, summary.metric]).transform("max")

    def cell(entry: Any) -> str:
        if pd.isna(entry.mean):
            return "diverged"
        text = (bold if round(entry.mean, 4) >= entry.best else "%s") % f"{entry.mean:.4f}"
        text += f" {plus_minus} {entry.std:.4f}" if entry.std > 1e-12 else ""
        return text + mark * bool(entry.p_value < 0.05)

    for label, entries in summary.assign(best=best).groupby("row", sort=False):
        yield [escape(label), *map(cell, entries.itertuples())]


def _columns(summary: pd.DataFrame) -> list[tuple[str, str]]:
    return list(dict.fromkeys(zip(summary.data, summary.metric, strict=True)))


def _note(summary: pd.DataFrame, escape: Callable[[str], str], mark: str) -> str:
    seeds = summary.seeds.max()
    over = f"Mean and standard deviation of {seeds} seeds" if seeds > 1 else "One seed"
    note = f"{over}; the best in bold."
    if summary.p_value.notna().any():
        note += (
            f" {mark} differs from {escape(summary.row.iloc[0])} at the level 0.05, over "
            f"{'seeds and ' * int(seeds > 1)}users, with Holm's correction for "
            f"{summary.p_value.count()} tests."
        )
    return note


def as_markdown(summary: pd.DataFrame) -> str:
    """`summary` has a line for each row, data set and metric, in the table's order."""
    header = ["Model", *(_in_markdown(f"{data} {metric}") for data, metric in _columns(summary))]
    table = markdown(header, _lines(summary, _in_markdown, "**%s**", "±", " †"))
    return f"{table}\n\n{_note(summary, _in_markdown, '†')}\n"


def as_latex(summary: pd.DataFrame) -> str:
    """A float for the package `booktabs`."""
    columns, width, mark = _columns(summary), summary.metric.nunique(), r"$^\dagger$"
    spans = [rf"\multicolumn{{{width}}}{{c}}{{{_in_latex(data)}}}" for data, _ in columns[::width]]
    head = [["", *spans], ["Model", *(_in_latex(metric) for _, metric in columns)]]
    body = _lines(summary, _in_latex, r"\textbf{%s}", r"$\pm$", mark)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_note(summary, _in_latex, mark)}}}",
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\toprule",
        *(" & ".join(line) + r" \\" for line in head),
        r"\midrule",
        *(" & ".join(line) + r" \\" for line in body),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
