"""The commands that measure accuracy."""

import json
import logging
import sys
from pathlib import Path

from absl import flags

import cfjax
from cfjax._base.errors import InputError
from cfjax.cli import options
from cfjax.cli.arguments import Input, Many, Output, Text, Values, Words, define, listed
from cfjax.cli.options import command

_log = logging.getLogger("cfjax")


def _repeats(values: Values, _: Words) -> None:
    flags.DEFINE_boolean("repeats", False, "Items that a user already has count too.", values)


def _report(values: Values, _: Words) -> None:
    define(values, Output, out="An .html file for the backtest's report.")


def _report_path(values: Values) -> str | None:
    if values.out and Path(values.out).suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(
            "--out names the report, an .html file. The table goes to standard output."
        )
    return values.out


@command("", _report)
def demo(values: Values) -> None:
    """Backtest on a built-in synthetic shop, and show some lists with their reasons."""
    from cfjax.cli.demo import show_demo

    show_demo(_report_path(values))


def _backtest_flags(values: Values, _: Words) -> None:
    define(
        values,
        Many,
        models="Models separated by commas, whose settings are flags too. By default auto, "
        "popular, trending, itemknn and ease, and buyagain with --repeats.",
        cuts="The dates at which folds start, instead of --folds. Without --horizon, each lasts "
        "until the next.",
    )
    define(
        values,
        Text,
        horizon="The length of a fold, such as 12h or 14d (the default); a number for counters.",
    )
    for name, default, help in (
        ("folds", 3, "How many folds. The last ends with the log."),
        ("k", 10, "The length of each list."),
        ("refit_every", 1, "Refit at every n-th cut only, and update at the others."),
        ("samples", 3, "How many users' lists the report shows."),
    ):
        flags.DEFINE_integer(name, default, help, flag_values=values)


def _settings(values: Values, words: Words) -> None:
    names = listed(options.early(words, Many, "models"), "models")
    if names or not {"-h", "--help"} & set(words):
        from cfjax.cli.flags import define_settings

        define_settings(map(cfjax.models.model_class, names or ["auto"]), values)


@command(
    "DATA",
    _backtest_flags,
    _repeats,
    _report,
    options.attributes,
    options.naming,
    options.seed,
    options.sharing,
    options.reading,
    _settings,
)
def backtest(values: Values, path: str) -> None:
    """Test models on what people did after some past dates, beside simple baselines.

    It writes one CSV row for each model and fold, and with --out a report to read in a browser.
    """
    from cfjax.cli.flags import settings_for_each
    from cfjax.serving.backtesting import baselines

    if values.cuts and values["folds"].present:
        raise InputError("Give --cuts or --folds, not both.")
    out, devices = _report_path(values), options.devices(values)
    if not out:
        options.only_with(values, "--out", "names", "samples")
    kinds = [cfjax.models.model_class(name) for name in listed(values, "models") or ["auto"]]
    models = [
        kind(**own) for kind, own in zip(kinds, settings_for_each(kinds, values), strict=True)
    ]
    given = ("horizon", "folds", "k", "repeats", "refit_every", "seed")
    result = cfjax.backtest(
        options.read(values, path),
        models if values.models else [*models, *baselines(values.repeats)],
        cuts=listed(values, "cuts"),
        samples=values.samples if out else 0,
        items=options.read_attributes(values),
        names=options.names(values),
        devices=devices,
        **{name: getattr(values, name) for name in given},
    )
    if out:  # first, since the table's reader may stop early
        options.write_once(devices, lambda: result.report(out))
    if sys.stdout.isatty():  # the whole table is too wide to read
        print(result)
    else:
        options.show([result.to_frame()])
        _log.info("%s", result)
    if out:
        _log.info("Wrote %s.", out)


def _evaluate_flags(values: Values, _: Words) -> None:
    flags.DEFINE_flag(Many("k", "One or more list lengths, such as 10,20.", "20"), values)
    define(
        values,
        Input,
        lists="Score this file of lists, from any tool, instead of a model: leave MODEL out.",
    )
    define(values, Text, score_col="The column that orders those lists, from high to low.")
    define(values, Output, per_user="A .csv or .parquet file for each user's values.")


@command("MODEL TEST", _evaluate_flags, _repeats, options.sharing, options.reading, options.loading)
def evaluate(values: Values, first: str, second: str | None = None) -> None:
    """Measure recall, NDCG and more on held-out pairs, as JSON."""
    if (second is None) != bool(values.lists):
        raise InputError("Usage: cfjax evaluate MODEL TEST, or cfjax evaluate --lists=FILE TEST")
    cutoffs = [int(k) if k.isdecimal() else k for k in listed(values, "k")]
    if second is None:
        test, devices = options.read(values, first), None
        result = cfjax.evaluate(values.lists, test, cutoffs, score_col=values.score_col)
    else:
        options.only_with(values, "--lists", "score_col")
        fitted = options.load(values, first)
        test, devices = options.read_like(values, second, fitted), fitted.devices
        result = fitted.evaluate(test, cutoffs, repeats=values.repeats)
    if values.per_user:
        options.write_once(devices, lambda: options.deliver(result.to_frame(), values.per_user))
    print(json.dumps(result))
