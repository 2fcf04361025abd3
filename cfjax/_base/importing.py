"""Importing large libraries quickly."""

import contextlib
import gc
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For imports. What they make is no garbage, and searching it takes a fifth of their time."""
    collecting, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            if len(sys.modules) > modules and not gc.get_freeze_count():
                gc.freeze()  # there and back files everything as old, without a search
                gc.unfreeze()
            gc.enable()
