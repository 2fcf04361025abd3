"""How the command and the launchers talk: notices on standard error, and no traceback."""

import contextlib
import io
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from absl import flags

from cfjax._base.errors import InputError, WorkerLostError

_STOPS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
_SECONDS_TO_TIDY = 2


@contextlib.contextmanager
def reporting(program: str) -> Iterator[None]:
    """Shows notices, writes UTF-8, and ends with one message and exit status 2 on bad input."""
    logger, handler = logging.getLogger("cfjax"), logging.StreamHandler(sys.stderr)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    try:
        with _unwinding_on_signals(program):
            yield
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except WorkerLostError as error:
        print(f"{program}: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # at a normal exit, JAX would wait minutes for the lost process
    except (InputError, flags.Error, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextlib.contextmanager
def _unwinding_on_signals(program: str) -> Iterator[None]:
    """Makes every request to stop unwind the stack as Ctrl-C does, so that drafts are removed."""
    received, latest = 0, float("-inf")

    def stop(number: int, _: Any) -> None:
        nonlocal received, latest
        if time.monotonic() > latest + _SECONDS_TO_TIDY:  # an echo must not cut the tidying short
            received, latest = number, time.monotonic()
            raise KeyboardInterrupt

    before = {}
    if threading.current_thread() is threading.main_thread():
        usual = (signal.SIG_DFL, signal.default_int_handler)  # under nohup, one stays ignored
        before = {n: signal.signal(n, stop) for n in _STOPS if signal.getsignal(n) in usual}
    try:
        yield
    except BaseException as error:
        # Libraries turn an interrupt into errors of their own, so the signal decides.
        if not received and not isinstance(error, KeyboardInterrupt):
            raise
        print(f"{program}: interrupted.", file=sys.stderr)
        raise SystemExit(128 + (received or signal.SIGINT)) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def share_output(prints: bool) -> None:
    """Among several processes, lets one print results and sends libraries' chatter to stderr.

    Gloo announces its connections on standard output, which would corrupt a CSV or JSON result.
    """
    sys.stdout.flush()
    results = os.dup(sys.stdout.fileno()) if prints else os.open(os.devnull, os.O_WRONLY)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = os.fdopen(results, "w", encoding=sys.stdout.encoding)
