"""What the launchers share."""

import multiprocessing
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from absl import app, flags

from cfjax import InputError
from cfjax.cli.console import reporting


def launch(main: Callable[[], None]) -> None:
    """Parses the flags and runs `main`. Bad input ends with one message and exit status 2."""

    def parse(argv: Sequence[str]) -> list[str]:
        with reporting("error"):
            program, *rest = flags.FLAGS(argv)
            if rest:
                raise InputError(f"Expected only flags, such as --data=gowalla, not {rest[0]!r}.")
        return [program]

    def run(_: Sequence[str]) -> None:
        with reporting("error"):
            main()

    app.run(run, sys.argv, flags_parser=parse)


def whole_numbers(flag: flags.FlagHolder) -> list[int]:
    if not all(word.isdecimal() for word in flag.value):
        raise InputError(f"--{flag.name} takes whole numbers, not {','.join(flag.value)}.")
    return [int(word) for word in flag.value]


def in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    """So that a call's compilation, time and memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def figure(values: Sequence[float]) -> str:
    """The mean of a metric, with its standard deviation if there are several."""
    spread = f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.4f}{spread}".replace("0.", ".")


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
