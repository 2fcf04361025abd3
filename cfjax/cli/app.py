"""Picks the command, parses its flags, and prints help. Nothing here waits for JAX."""

import atexit
import gc
import inspect
import sys
import textwrap
from collections.abc import Sequence

from absl import flags

import cfjax
from cfjax._base.errors import InputError
from cfjax.cli.arguments import check_given, check_outputs, flag_files
from cfjax.cli.commands import COMMANDS
from cfjax.cli.console import reporting
from cfjax.cli.options import Command

_OVERVIEW = """\
cfjax turns a log of who touched what into top-K recommendations.

Usage: cfjax COMMAND [ARGUMENTS] [FLAGS]

{commands}

From an export of orders to a measure of accuracy, and a list for every customer:
  cfjax backtest orders.csv --out=report.html
  cfjax fit orders.csv --out=shop.npz
  cfjax recommend shop.npz --out=lists.csv

`cfjax COMMAND --help` lists a command's flags."""


def _overview() -> str:
    rows = (f"  {name:<10} {_about(command).splitlines()[0]}" for name, command in COMMANDS.items())
    return _OVERVIEW.format(commands="\n".join(rows))


def _about(command: Command) -> str:
    return inspect.getdoc(command.run) or ""


def _help(name: str, command: Command, values: flags.FlagValues) -> str:
    lines = [f"Usage: cfjax {name} {command.usage}".rstrip(), "", _about(command), ""]
    for flag in (values[each] for each in values):
        default = "" if flag.default in (None, False) else f" Default: {flag.default_unparsed}."
        spelled = f"--no{flag.name}" if flag.default is True else f"--{flag.name}"
        if getattr(flag, "is_on", False):  # a setting's help says what it does when on
            spelled = f"--[no]{flag.name}"
        text = (flag.help or "") + ("" if flag.boolean else default)
        start = f"  {spelled:<19} "
        lines.append(textwrap.fill(text, 100, initial_indent=start, subsequent_indent=" " * 22))
    return "\n".join(lines).rstrip()


def _run(words: Sequence[str]) -> None:
    if not words or words[0] in ("-h", "--help", "help"):
        if len(words) > 1 and words[1] in COMMANDS:
            return _run([words[1], "--help"])
        return print(_overview())
    name, *rest = words
    if name == "--version":
        return print(f"cfjax {cfjax.__version__}")
    if name not in COMMANDS:
        raise InputError(f"There is no command {name!r}. Choose from {', '.join(COMMANDS)}.")
    command, values = COMMANDS[name], flags.FlagValues()
    values.set_gnu_getopt()
    for define in command.flags:
        define(values, rest)
    if {"-h", "--help"} & set(rest):
        return print(_help(name, command, values))
    arguments = values(["cfjax", *rest])[1:]
    try:
        _, *files = inspect.signature(command.run).bind(values, *arguments).arguments.items()
    except TypeError:
        raise InputError(f"Usage: cfjax {name} {command.usage}") from None
    check_given(values, arguments)
    check_outputs(values, files + flag_files(rest), command.renewed)
    return command.run(values, *arguments)


def main(argv: Sequence[str] | None = None) -> None:
    if argv is None:
        # The process is ours. The collector's passes over the libraries' objects, as they load
        # and again at the exit, would be two fifths of a short command.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    with reporting("cfjax"):
        _run(sys.argv[1:] if argv is None else argv)
