"""The commands that write a model's file, or its vectors."""

import logging
import time
from typing import Any

from absl import flags

import cfjax
from cfjax.cli import options
from cfjax.cli.arguments import Ids, Input, Output, Text, Values, Words, define, listed
from cfjax.cli.options import command

_log = logging.getLogger("cfjax")

_FIT_OPTIONS = ("warm_start", "checkpoint", "log", "tensorboard", "validation")


def _model_out(values: Values, _: Words) -> None:
    define(values, Output, out="The model file to write.")


def _fit_flags(values: Values, _: Words) -> None:
    define(
        values,
        Text,
        model="A name such as auto (the default), lightgcn or ease, or your own as "
        "package.module:Class. With --help, it adds that model's settings to this list.",
        tensorboard="A folder for the training curve, for TensorBoard.",
    )
    define(values, Input, warm_start="An earlier model file to start from.")
    define(
        values,
        Output,
        checkpoint="A file that keeps training's progress; the same command resumes from it.",
        log="A JSON Lines file for the training curve.",
    )
    flags.DEFINE_float(
        "validation", None, "Hold out this share to choose when to stop.", flag_values=values
    )
    flags.DEFINE_boolean("tune", False, "First search the model's settings on a holdout.", values)


def _settings(values: Values, words: Words) -> None:
    # Plain help does not wait for a model's imports.
    if (name := options.early(words, Text, "model").model) or not {"-h", "--help"} & set(words):
        from cfjax.cli.flags import define_settings

        define_settings([cfjax.models.model_class(name or "auto")], values)


@command(
    "DATA --out=MODEL",
    _model_out,
    options.attributes,
    _fit_flags,
    options.seed,
    options.sharing,
    options.reading,
    options.loading,
    _settings,
    renewed="warm_start",
)
def fit(values: Values, path: str) -> None:
    """Fit a model to a log, and save it as one file.

    The default model takes --effort=low, medium or high, --holdout and --nouse_order.
    """
    from cfjax.cli.flags import given_settings

    options.required(values, "out")
    options.import_own(values)
    kind, devices = cfjax.models.model_class(values.model or "auto"), options.devices(values)
    changes = given_settings(kind, values)
    model = kind(**changes) if values.model or changes else None
    data, began = options.read(values, path), time.perf_counter()
    given = {name: getattr(values, name) for name in _FIT_OPTIONS if values[name].present}
    given["items"] = options.read_attributes(values)
    fitted = cfjax.fit(data, model, seed=values.seed, tune=values.tune, devices=devices, **given)
    fitted.save(values.out)
    print(
        f"Fitted {fitted.model_name} to {_sizes(data)} in {time.perf_counter() - began:.1f} s. "
        f"Saved {values.out}."
    )


def _sizes(data: Any) -> str:
    return f"{len(data):,} pairs of {len(data.users):,} users and {len(data.items):,} items"


@command(
    "MODEL EVENTS --out=MODEL2",
    _model_out,
    options.attributes,
    options.reading,
    options.loading,
    renewed="model",
)
def update(values: Values, model: str, events: str | None = None) -> None:
    """Take new events, users and items into a model, without a refit.

    EVENTS is read as the model's log was. --out may be MODEL, which is replaced once it is whole.
    --items adds or replaces items' attributes, with or without EVENTS.
    """
    options.required(values, "out")
    before = options.load(values, model)
    after = before.update(
        events, items=options.read_attributes(values), **options.reading_options(values)
    )
    after.save(values.out)
    old, new = before.data, after.data
    print(
        f"Took in {_counted(new.events.size - old.events.size, 'new event')}, with "
        f"{_counted(len(new.users) - len(old.users), 'new user')} and "
        f"{_counted(len(new.items) - len(old.items), 'new item')}. Saved {values.out}."
    )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _forget_flags(values: Values, _: Words) -> None:
    define(values, Ids, users="The users to forget")


@command(
    "MODEL --users=a,b --out=MODEL2", _forget_flags, _model_out, options.loading, renewed="model"
)
def forget(values: Values, model: str) -> None:
    """Remove some users' ids, events and vectors from a model. --out may be MODEL."""
    options.required(values, "users", "out")
    before = options.load(values, model)
    after = before.forget(listed(values, "users"))
    after.save(values.out)
    old, new = before.data, after.data
    print(
        f"Forgot {_counted(len(old.users) - len(new.users), 'user')} and their "
        f"{_counted(old.events.size - new.events.size, 'event')}. Saved {values.out}."
    )


def _export_flags(values: Values, _: Words) -> None:
    define(values, Output, out="An .npz, .parquet or .csv file.")
    flags.DEFINE_boolean(
        "approximate", False, "For auto or a history filter: one term of it.", values
    )


@command("MODEL --out=FILE", _export_flags, options.loading)
def export(values: Values, model: str) -> None:
    """Write a trained model's final vectors with their ids, for a nearest-neighbour index."""
    options.required(values, "out")
    options.load(values, model).export(values.out, approximate=values.approximate)
    _log.info("Wrote %s.", values.out)
