"""What the launchers share."""

import sys
from collections.abc import Callable, Iterable, Sequence

from absl import app, flags

from cfjax import InputError
from cfjax.console import reporting

DEVICES = flags.DEFINE_string("devices", None, "How many devices to run on, or all.")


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


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
