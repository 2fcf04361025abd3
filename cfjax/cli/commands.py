"""The commands. Each docstring is its help, and its first line is the summary."""

import json
import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from absl import flags

import cfjax
from cfjax._base.errors import InputError
from cfjax.cli import options
from cfjax.cli.options import Values, Words

_log = logging.getLogger("cfjax")


class Command(NamedTuple):
    usage: str
    flags: tuple[Callable[[Values, Words], None], ...]
    run: Callable[..., None]


COMMANDS: dict[str, Command] = {}


def _command(usage: str, *groups: Callable[[Values, Words], None]) -> Callable[[Any], Any]:
    def register(run: Any) -> Any:
        COMMANDS[run.__name__] = Command(usage, groups, run)
        return run

    return register


@_command("")
def demo(values: Values) -> None:
    """Fit a model to a built-in synthetic shop, and show its accuracy and some lists."""
    from cfjax.cli.demo import show_demo

    show_demo()


@_command("DATA", options.reading)
def info(values: Values, path: str) -> None:
    """Show how a file is read: its size, the columns used and the rows dropped, as JSON."""
    data = options.read(values, path)
    sizes = {"users": int((data.matrix.indptr[1:] > data.matrix.indptr[:-1]).sum())}
    print(json.dumps(sizes | {"items": len(data.items), "interactions": len(data)} | data.report))


def _split_flags(values: Values, _: Words) -> None:
    options.strings(values, train="The training file to write.", test="The test file to write.")
    flags.DEFINE_string(
        "by", "user", "user (at random), time (the latest) or last (one each).", values
    )
    flags.DEFINE_float("share", 0.2, "The share of the pairs to hold out.", flag_values=values)
    flags.DEFINE_integer(
        "k_core", 0, "First keep only users and items with this many pairs.", flag_values=values
    )


@_command("DATA --train=FILE --test=FILE", _split_flags, options.seed, options.reading)
def split(values: Values, path: str) -> None:
    """Divide a log into a training file and a test file (.csv or .parquet)."""
    from cfjax.data.writing import write_table

    paths = (
        options.output(values, "train", path),
        options.output(values, "test", path, values.train),
    )
    data = options.read(values, path)
    data = cfjax.k_core(data, values.k_core) if values.k_core else data
    for part, out in zip(
        cfjax.split(data, values.share, values.by, values.seed), paths, strict=True
    ):
        write_table([part.to_frame()], out)
        print(f"Wrote {len(part):,} pairs to {out}.")


_TRAINING = {
    "warm_start": "An earlier model file to start from; it may lack some users and items.",
    "checkpoint": "A file that keeps training's progress; the same command resumes from it.",
    "log": "A JSON Lines file for the training curve.",
    "tensorboard": "A folder for the same curve, for TensorBoard.",
}


def _model_name(words: Words) -> str | None:
    values = flags.FlagValues()
    values.set_gnu_getopt()
    options.strings(values, model="")
    values(["cfjax", *words], known_only=True)
    return values.model


def _fit_flags(values: Values, words: Words) -> None:
    options.strings(
        values,
        out="The model file to write.",
        model="auto (the default, which takes --effort=low, medium or high), lightgcn, jgcf, "
        "ultragcn, xsimgcl, gfcf, bspm, chebycf or popular. With --help, it adds that model's "
        "settings to this list.",
        **_TRAINING,
    )
    flags.DEFINE_float(
        "validation", None, "Hold out this share to choose when to stop.", flag_values=values
    )
    flags.DEFINE_boolean("tune", False, "First search the model's settings on a holdout.", values)
    # A model's settings need JAX, which plain help does not wait for.
    if (name := _model_name(words)) or not {"-h", "--help"} & set(words):
        from cfjax.cli.flags import define_settings

        define_settings([cfjax.models.model_class(name or "auto")], values)


@_command("DATA --out=MODEL", _fit_flags, options.seed, options.sharing, options.reading)
def fit(values: Values, path: str) -> None:
    """Fit a model to a log, and save it as one file."""
    from cfjax.cli.flags import given_settings

    out = options.output(values, "out", path, values.checkpoint, values.log)
    if values.log:
        options.output(values, "log", path, values.warm_start, values.checkpoint)
    kind, devices = cfjax.models.model_class(values.model or "auto"), options.devices(values)
    changes = given_settings(kind, values)
    model = kind().replace(**changes) if values.model or changes else None
    data, began = options.read(values, path), time.perf_counter()
    given = {
        name: getattr(values, name) for name in (*_TRAINING, "validation") if values[name].present
    }
    fitted = cfjax.fit(data, model, seed=values.seed, tune=values.tune, devices=devices, **given)
    fitted.save(out)
    print(
        f"Fitted {fitted.model_name} to {len(data):,} pairs of {len(data.users):,} users and "
        f"{len(data.items):,} items in {time.perf_counter() - began:.1f} s. Saved {out}."
    )


def _recommend_flags(values: Values, _: Words) -> None:
    options.id_flag(values, "users", "Only these users, instead of everyone")
    options.strings(values, history="A log of people, new or not, to recommend from instead.")
    flags.DEFINE_boolean("exclude_seen", True, "Keep the items that a user already has.", values)


@_command("MODEL", _recommend_flags, options.listing, options.reading)
def recommend(values: Values, path: str) -> None:
    """Write the best items for some users, for everyone, or for new histories.

    The columns are user_id, item_id, score and rank. The reading flags apply to --history.
    """
    if values.users is not None and values.history:
        raise InputError("Give --users or --history, not both.")
    settings = options.list_options(values, path, values.history)
    settings["exclude_seen"] = values.exclude_seen
    if values.history:
        options.load(values, path).recommend_from(options.read(values, values.history), **settings)
    else:
        options.load(values, path).recommend(options.id_list(values, "users"), **settings)


def _similar_flags(values: Values, _: Words) -> None:
    options.id_flag(values, "items", "Only these items, instead of all")


@_command("MODEL --items=a,b", _similar_flags, options.listing)
def similar(values: Values, path: str) -> None:
    """Write the items most like the given ones.

    The columns are target_item_id, item_id, score and rank.
    """
    settings = options.list_options(values, path)
    options.load(values, path).similar_items(options.id_list(values, "items"), **settings)


def _explain_flags(values: Values, _: Words) -> None:
    options.strings(values, user="The user's id.", item="The recommended item's id.")


@_command("MODEL --user=ID --item=ID", _explain_flags, options.naming)
def explain(values: Values, path: str) -> None:
    """Show how much each item in a user's history adds to one score."""
    if values.user is None or values.item is None:
        raise InputError("Give both --user and --item.")
    options.show([cfjax.load(path).explain(values.user, values.item, names=options.names(values))])


def _evaluate_flags(values: Values, _: Words) -> None:
    flags.DEFINE_list("k", "20", "One or more list lengths, such as 10,20.", flag_values=values)
    options.strings(
        values,
        lists="Score this file of lists, from any tool, instead of a model: leave MODEL out.",
        per_user="A .csv or .parquet file for each user's values.",
    )


@_command("MODEL TEST", _evaluate_flags, options.sharing, options.reading)
def evaluate(values: Values, first: str, second: str | None = None) -> None:
    """Measure recall, NDCG and more on held-out pairs, as JSON."""
    from cfjax.data.writing import write_table

    if (second is None) != bool(values.lists):
        raise InputError("Usage: cfjax evaluate MODEL TEST, or cfjax evaluate --lists=FILE TEST")
    per_user = values.per_user and options.output(values, "per_user", first, second, values.lists)
    cutoffs = [int(k) if k.isdecimal() else k for k in values.k]
    test = options.read(values, second or first)
    devices = options.devices(values)
    if values.lists:
        result = cfjax.evaluate(values.lists, test, cutoffs)
    else:
        result = cfjax.load(first, devices).evaluate(test, cutoffs)
    if per_user:
        devices.write_once(lambda: write_table([result.to_frame()], per_user))
    print(json.dumps(result))


def _export_flags(values: Values, _: Words) -> None:
    options.strings(values, out="An .npz, .parquet or .csv file.")
    flags.DEFINE_boolean(
        "approximate", False, "For auto or a history filter: one term of it.", values
    )


@_command("MODEL --out=FILE", _export_flags)
def export(values: Values, path: str) -> None:
    """Write a trained model's final vectors with their ids, for a nearest-neighbour index."""
    out = options.output(values, "out", path)
    cfjax.load(path).export(out, approximate=values.approximate)
    _log.info("Wrote %s.", out)
