"""The commands that ask a saved model. None of them needs JAX."""

from pathlib import Path
from typing import Any

from absl import flags

import cfjax
from cfjax._base.errors import InputError
from cfjax.cli import options
from cfjax.cli.arguments import Ids, Input, Many, Output, Text, Values, Words, define, listed
from cfjax.cli.options import command


def _answering(values: Values, _: Words) -> None:
    define(values, Output, out="A .csv or .parquet file, instead of standard output.")
    flags.DEFINE_string("unknown", "error", "For an unknown id: error, popular or skip.", values)
    options.loading(values, _)


def _listing(values: Values, _: Words) -> None:
    flags.DEFINE_integer("k", 10, "The length of each list.", flag_values=values)
    flags.DEFINE_integer("offset", 0, "Skip this many ranks, for a later page.", flag_values=values)
    define(values, Ids, allow="List only these items", deny="Never list these items")
    define(
        values,
        Many,
        allow_where="List only items with these attributes, such as colour=red,colour=blue.",
        deny_where="Never list items with any of these attributes.",
        at_most="Cap the items for each value of an attribute, such as category=2.",
    )
    for group in (_answering, options.naming, options.sharing):
        group(values, _)


def _by_attribute(values: Values, name: str, example: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for entry in listed(values, name):
        attribute, _, value = entry.partition("=")
        if not (attribute and value):
            raise InputError(f"--{name} takes entries such as {example}, not {entry!r}.")
        found.setdefault(attribute, []).append(value)
    return found


def _list_options(values: Values) -> dict[str, Any]:
    settings = {name: values[name].value for name in ("k", "offset", "unknown")}
    settings |= {name: listed(values, name) for name in ("allow", "deny")}
    for name in ("allow_where", "deny_where"):
        if values[name].present:
            settings[name] = _by_attribute(values, name, "colour=red")
    if values.at_most:
        caps = _by_attribute(values, "at_most", "category=2")
        if not all(len(cap) == 1 and cap[0].isdecimal() for cap in caps.values()):
            raise InputError("--at_most takes one whole number an attribute, such as category=2.")
        settings["at_most"] = {attribute: int(cap) for attribute, (cap,) in caps.items()}
    return settings | {"names": options.names(values), "out": values.out or options.show}


def _recommend_flags(values: Values, _: Words) -> None:
    define(
        values,
        Ids,
        users="Only these users, instead of everyone",
        items="One visitor's items, oldest first, to recommend from instead",
    )
    define(
        values,
        Input,
        history="A log of people, new or not, to recommend from instead.",
        allow_pairs="A table of users and items. Its users get only their own items.",
        deny_pairs="A table of users and the items that each must not get.",
    )
    flags.DEFINE_boolean("exclude_seen", True, "Keep the items that a user already has.", values)


def _one_of(values: Values, *names: str) -> None:
    if len(given := [name for name in names if values[name].present]) > 1:
        raise InputError(f"Give --{given[0]} or --{given[1]}, not both.")


@command("MODEL", _recommend_flags, _listing, options.reading)
def recommend(values: Values, model: str) -> None:
    """Write the best items for some users, for everyone, or for new histories.

    The columns are user_id, item_id, score and rank. The reading flags apply to --history.
    """
    _one_of(values, "users", "items", "history")
    if not values.history:
        options.only_with(values, "--history", *options.reading_options(values))
    settings = _list_options(values) | {"exclude_seen": values.exclude_seen}
    for name in ("allow", "deny"):
        _one_of(values, name, f"{name}_pairs")
        if table := values[f"{name}_pairs"].value:
            settings[name] = Path(table)
    fitted = options.load(values, model)
    if values.history:
        fitted.recommend_from(options.read_like(values, values.history, fitted), **settings)
    elif values["items"].present:
        fitted.recommend_from(listed(values, "items"), **settings)
    else:
        fitted.recommend(listed(values, "users"), **settings)


def _similar_flags(values: Values, _: Words) -> None:
    define(values, Ids, items="Only these items, instead of all")


@command("MODEL --items=a,b", _similar_flags, _listing)
def similar(values: Values, model: str) -> None:
    """Write the items most like the given ones.

    The columns are target_item_id, item_id, score and rank.
    """
    settings = _list_options(values)
    options.load(values, model).similar_items(listed(values, "items"), **settings)


def _score_flags(values: Values, _: Words) -> None:
    define(values, Text, user_col="PAIRS' user column.", item_col="PAIRS' item column.")


@command("MODEL PAIRS", _score_flags, _answering)
def score(values: Values, model: str, pairs: str) -> None:
    """Score a table of users and items, to re-rank candidates from elsewhere.

    The columns are user_id, item_id and score, in the order of PAIRS' rows.
    """
    import pandas as pd

    users, items = cfjax.data.read_pairs(pairs, user_col=values.user_col, item_col=values.item_col)
    asked = pd.DataFrame({"user_id": users, "item_id": items})
    options.deliver(options.load(values, model).score(asked, unknown=values.unknown), values.out)


def _explain_flags(values: Values, _: Words) -> None:
    define(values, Text, user="The user's id.", item="The recommended item's id.")
    define(values, Ids, items="One visitor's items, oldest first, instead of --user")


@command("MODEL --user=ID --item=ID", _explain_flags, options.naming, options.loading)
def explain(values: Values, model: str) -> None:
    """Show what each item in a history, and each other part, adds to one score."""
    _one_of(values, "user", "items")
    options.required(values, "item", "items" if values["items"].present else "user")
    fitted, item, names = options.load(values, model), values.item, options.names(values)
    if values.user:
        options.show([fitted.explain(values.user, item, names=names)])
    else:
        options.show([fitted.explain_from(listed(values, "items"), item, names=names)])
