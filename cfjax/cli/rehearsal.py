"""Shares a first run's compilation between two cores. Numba compiles on one thread a process."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from numba.core import event

import cfjax


class _Helper(event.Listener):
    process: Any = None

    def on_start(self, event: Any) -> None:
        if self.process is None and (os.cpu_count() or 1) > 1:
            quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            self.process = subprocess.Popen([sys.executable, "-P", "-m", __name__], **quiet)

    def on_end(self, event: Any) -> None:
        pass


@contextlib.contextmanager
def rehearsing() -> Iterator[None]:
    """Once a kernel is found missing, another process caches those that `Auto` needs last."""
    with event.install_listener("numba:compile", helper := _Helper()):
        try:
            yield
        finally:
            if helper.process:
                helper.process.kill()
                helper.process.wait()


if __name__ == "__main__":
    from cfjax.models.auto.terms import Popularity

    # With no graph to build, a fit goes straight to the network.
    fitted = cfjax.fit(
        cfjax.data.synthetic_log(200, 50), cfjax.Auto(effort="low", terms=(Popularity(),))
    )
