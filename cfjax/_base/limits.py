"""The memory budget: sizing blocks by it, and refusing work that cannot fit."""

import os
from pathlib import Path

import psutil

from cfjax._base.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def host_memory() -> int:
    """The bytes that `CFJAX_MEMORY_GB` allows; by default the machine's, or its container's."""
    if text := os.environ.get("CFJAX_MEMORY_GB"):
        if not text.replace(".", "", 1).isdecimal() or not float(text):
            raise InputError(f"CFJAX_MEMORY_GB must be a positive number, not {text!r}.")
        return int(float(text) * 1e9)
    total = psutil.virtual_memory().total
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(total, int(limit)) if limit.isdigit() else total


def block_budget(available: int | None = None) -> int:
    """The bytes that scoring one block of users may take."""
    return (available or host_memory()) // 4


def check_memory(needed: int, work: str, advice: str, available: int | None = None) -> None:
    """Raises unless `needed` bytes fit in `available`, which is the host's memory by default."""
    if needed < 1 << 28:
        return
    available = available or host_memory()
    if needed > available:
        raise InputError(
            f"{work} needs about {needed / 1e9:,.1f} GB of memory, and there is "
            f"{available / 1e9:,.1f} GB. {advice}"
        )
