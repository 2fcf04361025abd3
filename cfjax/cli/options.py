"""What a command is, and the flags that commands share, each group with the function to read it."""

import sys
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple

from absl import flags

import cfjax
from cfjax._base.errors import InputError
from cfjax.cli.arguments import Input, Many, Text, Values, Words, check_given, define, listed
from cfjax.cli.console import share_output

Group = Callable[[Values, Words], None]

_READING = {
    "user_col": "The user column: a name, or a position from 0. Found by its name if not given.",
    "item_col": "The item column, likewise.",
    "time_col": "The time column, likewise.",
    "time_format": "How times are written, such as %d/%m/%Y, where the file cannot tell.",
    "value_col": "A rating or quantity column, for --min_value and --weighted.",
    "kind_col": "A column with each event's kind, such as view, cart or purchase.",
    "like_col": "A column that says whether each event is a like: 1 or 0.",
    "format": "The layout, where the file cannot tell: table, adjacency, baskets, counted, blocks "
    "or wide.",
}
_MOST_ROWS_AS_TABLE = 200


class Command(NamedTuple):
    """`run` takes the flags and the file names. --out may replace only the input `renewed`."""

    run: Callable[..., None]
    usage: str
    flags: tuple[Group, ...]
    renewed: str | None


def command(usage: str, *groups: Group, renewed: str | None = None) -> Callable[[Any], Command]:
    return lambda run: Command(run, usage, groups, renewed)


def required(values: Values, *names: str) -> None:
    for name in names:
        if not values[name].present:
            raise InputError(f"--{name} is missing. {values[name].help}")


def reading(values: Values, _: Words) -> None:
    define(values, Text, **_READING)
    flags.DEFINE_float(
        "min_value",
        None,
        "A row whose value is below this is seen, but no like.",
        flag_values=values,
    )
    flags.DEFINE_boolean("weighted", False, "Weigh each pair by the sum of its values.", values)


def reading_options(values: Values) -> dict[str, Any]:
    """Those that were given."""
    names = (*_READING, "min_value", "weighted")
    return {name: values[name].value for name in names if values[name].present}


def read(values: Values, path: str) -> Any:
    return cfjax.read(path, **reading_options(values))


def read_like(values: Values, path: str, fitted: Any) -> Any:
    """As the model's log was read, but for the flags given."""
    return cfjax.data.read_more(path, like=fitted.data, **reading_options(values))


def seed(values: Values, _: Words) -> None:
    flags.DEFINE_integer("seed", 0, "Fixes every random choice.", flag_values=values)


def sharing(values: Values, _: Words) -> None:
    define(values, Text, devices="How many devices to run on, or all. See docs/accelerators.md.")


def devices(values: Values) -> Any:
    """None needs no JAX. Among several processes, only the first prints its results."""
    if getattr(values, "devices", None) is None:
        return None
    chosen = cfjax.Devices.of(values.devices)
    if chosen.spans_processes:
        share_output(chosen.writes)
    return chosen


def write_once(devices: Any, write: Callable[[], None]) -> None:
    if devices is None:
        write()
    else:
        devices.write_once(write)


def loading(values: Values, _: Words) -> None:
    define(values, Many, **{"import": "Modules that define your own scorers, for a file with any."})


def import_own(values: Values) -> None:
    for name in listed(values, "import") or ():
        from cfjax.models.registry import imported

        imported(name)


def load(values: Values, path: str) -> Any:
    import_own(values)
    return cfjax.load(path, devices(values))


def attributes(values: Values, _: Words) -> None:
    define(values, Input, items="A table of the items' attributes, with a column of item ids.")
    _id_column(values)


def read_attributes(values: Values) -> Any:
    path = values["items"].value
    return path and cfjax.data.read_attributes(path, values.id_col)


def _id_column(values: Values) -> None:
    if "id_col" not in values:
        define(values, Text, id_col="That table's column of item ids, if not found by name.")


def early(words: Words, kind: type[Text | Many], name: str) -> Values:
    """One flag, parsed before the rest, since it decides which others there are."""
    values = flags.FlagValues()
    values.set_gnu_getopt()
    define(values, kind, **{name: ""})
    values(["cfjax", *words], known_only=True)
    check_given(values, ())
    return values


def naming(values: Values, _: Words) -> None:
    define(values, Input, names="A table of item names.")
    _id_column(values)
    define(values, Text, name_col="The column of --names with the names, if not found by name.")


def names(values: Values) -> Any:
    if values.names:
        return cfjax.data.read_names(values.names, values.id_col, values.name_col)
    only_with(values, "--names", "name_col")
    return None


def only_with(values: Values, absent: str, *dependents: str) -> None:
    """Refuses flags that would do nothing without another."""
    for name in dependents:
        if values[name].present:
            raise InputError(f"--{name} applies only with {absent}.")


def show(frames: Iterable[Any]) -> None:
    """CSV on standard output; a short result on a terminal is a table instead."""
    from cfjax.data.writing import write_csv

    frames = iter(frames)
    first = next(frames)
    if sys.stdout.isatty() and 0 < len(first) <= _MOST_ROWS_AS_TABLE:
        print(first.to_string(index=False))
    else:
        write_csv(chain([first], frames), sys.stdout)


def deliver(frame: Any, out: str | None) -> None:
    """To the file, or else to standard output."""
    from cfjax.data.writing import write_table

    return write_table([frame], out) if out else show([frame])
