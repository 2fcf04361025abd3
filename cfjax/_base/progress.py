"""Progress bars on standard error, which appear only once work has taken a while."""

import contextlib
import sys
import types
from typing import Any

_SILENT = types.SimpleNamespace(update=lambda *_: None, set_postfix=lambda **_: None)


def progress_bar(
    label: str, total: int | None, unit: str, *, shown: bool = True, done: int = 0
) -> Any:
    """A bar with the time left. In a log file it prints seldom, since it cannot redraw."""
    if not shown:  # even a disabled tqdm is slow beside one user's list
        return contextlib.nullcontext(_SILENT)
    from tqdm import tqdm

    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=f" {unit}",
        delay=1 if live else 5,
        mininterval=0.2 if live else 10,
        maxinterval=60,
        leave=not live,
    )
