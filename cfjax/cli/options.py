"""The flags that commands share, each group with the function that reads it."""

import csv
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

import cfjax
from cfjax._base.errors import InputError
from cfjax._base.files import check_writable
from cfjax.cli.console import share_output

Values = flags.FlagValues
Words = Sequence[str]

_READING = {
    "user_col": "The user column: a name, or a position from 0. Found by its name if not given.",
    "item_col": "The item column, likewise.",
    "time_col": "The time column, which only splits by time need.",
    "time_format": "How times are written, such as %d/%m/%Y, where the file cannot tell.",
    "value_col": "A rating or quantity column, for --min_value and --weighted.",
    "format": "table or adjacency (a user, then their items, on each line).",
}
_ID_LIST = "separated by commas, or @FILE with one a line"
_MOST_ROWS_AS_TABLE = 200


def strings(values: Values, **helps: str) -> None:
    for name, help in helps.items():
        flags.DEFINE_string(name, None, help, values)


def reading(values: Values, _: Words) -> None:
    strings(values, **_READING)
    flags.DEFINE_float(
        "min_value", None, "Drop rows whose value is below this.", flag_values=values
    )
    flags.DEFINE_boolean(
        "weighted", False, "Weigh each pair by the sum of its values.", flag_values=values
    )


def read(values: Values, path: str) -> Any:
    names = (*_READING, "min_value", "weighted")
    return cfjax.read(path, **{name: getattr(values, name) for name in names})


def seed(values: Values, _: Words) -> None:
    flags.DEFINE_integer("seed", 0, "Fixes every random choice.", flag_values=values)


def sharing(values: Values, _: Words) -> None:
    strings(values, devices="How many devices to run on, or all. See docs/scale.md for many hosts.")


def devices(values: Values) -> Any:
    """The devices to run on. Among several processes, only the first prints its results."""
    chosen = cfjax.Devices.of(values.devices)
    if chosen.spans_processes:
        share_output(chosen.writes)
    return chosen


def load(values: Values, path: str) -> Any:
    return cfjax.load(path, devices(values))


def id_flag(values: Values, name: str, about: str) -> None:
    strings(values, **{name: f"{about}: ids {_ID_LIST}."})


def id_list(values: Values, name: str) -> list[str] | None:
    """An id that holds a comma, or starts with @, goes in double quotes, as in CSV."""
    text = values[name].value
    if text is None:
        return None
    if not text.startswith("@"):
        return [each for each in next(csv.reader([text], skipinitialspace=True), []) if each]
    from charset_normalizer import from_path

    lines = str(from_path(Path(text[1:]).expanduser()).best() or "").lstrip("\ufeff").splitlines()
    return [line.strip() for line in lines if line.strip()]


def listing(values: Values, _: Words) -> None:
    flags.DEFINE_integer("k", 10, "The length of each list.", flag_values=values)
    strings(values, out="A .csv or .parquet file, instead of standard output.")
    id_flag(values, "allow", "List only these items")
    id_flag(values, "deny", "Never list these items")
    flags.DEFINE_string("unknown", "error", "For an unknown id: error, popular or skip.", values)
    naming(values, _)
    sharing(values, _)


def naming(values: Values, _: Words) -> None:
    strings(
        values,
        names="A table of item names, which adds the column item_name.",
        id_col="Its id column, if not found by name.",
        name_col="Its name column, if not found by name.",
    )


def names(values: Values) -> Any:
    return values.names and cfjax.data.read_names(values.names, values.id_col, values.name_col)


def list_options(values: Values, *inputs: str | None) -> dict[str, Any]:
    out = output(values, "out", *inputs, values.names) if values.out else show
    lists = {name: id_list(values, name) for name in ("allow", "deny")}
    return lists | {"k": values.k, "unknown": values.unknown, "names": names(values), "out": out}


def output(values: Values, name: str, *inputs: str | None) -> Path:
    """The file that a flag names: given, writable, and none of the command's inputs."""
    if not values[name].value:
        raise InputError(f"Name the file to write with --{name}=FILE.")
    path = check_writable(getattr(values, name))
    for source in (Path(each).expanduser() for each in inputs if each):
        if path.resolve() == source.resolve() or (
            path.exists() and source.exists() and path.samefile(source)
        ):
            raise InputError(f"--{name}={path} would overwrite a file that this command uses.")
    return path


def show(frames: Iterable[Any]) -> None:
    """CSV on standard output; a short result on a terminal is a table instead."""
    from itertools import chain

    from cfjax.data.writing import write_csv

    frames = iter(frames)
    first = next(frames)
    if sys.stdout.isatty() and 0 < len(first) <= _MOST_ROWS_AS_TABLE:
        print(first.to_string(index=False))
    else:
        write_csv(chain([first], frames), sys.stdout)
