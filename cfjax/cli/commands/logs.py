"""The commands that only read a log."""

import json

from absl import flags

import cfjax
from cfjax.cli import options
from cfjax.cli.arguments import Output, Values, Words, define
from cfjax.cli.options import command


@command("DATA", options.reading)
def info(values: Values, path: str) -> None:
    """Show how a file is read: its size, the columns used and the rows dropped, as JSON.

    users, items and interactions count the distinct pairs with at least one like.
    """
    import numpy as np

    data = options.read(values, path)
    sizes = {
        "users": int(np.count_nonzero(np.diff(data.pairs.starts))),
        "items": int(np.count_nonzero(np.bincount(data.pairs.items))),
        "interactions": len(data),
        "events": data.events.size,
    }
    print(json.dumps(sizes | data.report))


def _split_flags(values: Values, _: Words) -> None:
    define(values, Output, train="The training file to write.", test="The test file to write.")
    flags.DEFINE_string(
        "by", "user", "user (at random), time (the latest) or last (one each).", values
    )
    flags.DEFINE_float("share", 0.2, "The share of the pairs to hold out.", flag_values=values)
    flags.DEFINE_integer(
        "k_core", 0, "First keep only users and items with this many pairs.", flag_values=values
    )


@command("DATA --train=FILE --test=FILE", _split_flags, options.seed, options.reading)
def split(values: Values, path: str) -> None:
    """Divide a log's events into a training file and a test file (.csv or .parquet)."""
    from cfjax._base.files import replacing
    from cfjax.data.writing import write_table

    options.required(values, "train", "test")
    data = options.read(values, path)
    data = cfjax.k_core(data, values.k_core) if values.k_core else data
    train, test = cfjax.split(data, values.share, values.by, values.seed)
    with replacing(values.train) as draft:  # so that a failure leaves no half of a new split
        write_table([train.events_frame()], draft)
        write_table([test.events_frame()], values.test)
    for part, out in ((train, values.train), (test, values.test)):
        print(f"Wrote {part.events.size:,} events to {out}.")
