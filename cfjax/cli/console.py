"""How the command and the launchers talk: notices on standard error, and no traceback."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

from absl import flags

from cfjax._base.errors import InputError, WorkerLostError


@contextlib.contextmanager
def reporting(program: str) -> Iterator[None]:
    """Shows notices, and ends with one message and exit status 2 on bad input."""
    logger, handler = logging.getLogger("cfjax"), logging.StreamHandler(sys.stderr)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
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
    except KeyboardInterrupt:
        print(f"{program}: interrupted.", file=sys.stderr)
        raise SystemExit(130) from None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


def share_output(prints: bool) -> None:
    """Among several processes, lets one print results and sends libraries' chatter to stderr.

    Gloo announces its connections on standard output, which would corrupt a CSV or JSON result.
    """
    sys.stdout.flush()
    results = os.dup(sys.stdout.fileno()) if prints else os.open(os.devnull, os.O_WRONLY)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = os.fdopen(results, "w", encoding=sys.stdout.encoding)
