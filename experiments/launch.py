"""What the launchers share."""

import multiprocessing
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
from absl import flags

from cfjax import InputError
from cfjax.cli.console import reporting


def launch(main: Callable[[], None], last_flags: Callable[[], None] = lambda: None) -> None:
    """Parses the flags and runs `main`. Bad input ends with one message and exit status 2."""
    with reporting("error"):
        last_flags()
        if {"-h", "--help"} & set(sys.argv):
            return print(_help())
        for word in flags.FLAGS(sys.argv)[1:]:
            raise InputError(f"Expected only flags, such as --data=gowalla, not {word!r}.")
        return main()


def _help() -> str:
    modules = flags.FLAGS.flags_by_module_dict()
    ours = (name for name in modules if not name.startswith(("absl", "chex", "jax")))
    return "\n".join([sys.modules["__main__"].__doc__ or "", *map(flags.FLAGS.module_help, ours)])


def check_names(names: Iterable[str], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in set(names) - set(known):
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(known)}.")


def whole_numbers(flag: flags.FlagHolder | flags.Flag) -> list[int]:
    if not flag.value or not all(word.isdecimal() for word in flag.value):
        raise InputError(f"--{flag.name} takes whole numbers, not {','.join(flag.value or ())}.")
    return list(dict.fromkeys(map(int, flag.value)))


def in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    """So that a call's compilation, time and memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def figure(values: Sequence[float]) -> str:
    """The mean of a metric, with its standard deviation if there are several."""
    spread = f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.4f}{spread}".replace("0.", ".")


def two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def peak_rss_mb() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        return round(psutil.Process().memory_info().peak_wset / 2**20)
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20)
