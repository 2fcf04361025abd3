"""Refuses work that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

from cfjax.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def host_memory() -> int:
    """The machine's memory in bytes, or its container's if that is less."""
    total = psutil.virtual_memory().total
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(total, int(limit)) if limit.isdigit() else total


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
