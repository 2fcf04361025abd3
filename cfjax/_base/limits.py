"""The memory budget: sizing blocks by it, and refusing work that cannot fit."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from cfjax._base.errors import InputError


def _group_limits(root: Path) -> Iterator[int]:
    """The limits of this process's control group and of those above it, in cgroup v1 or v2.

    A container may show its own group as the top folder, which is why that is always read.
    """
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # not mounted, or "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


@functools.cache
def machine_memory(root: Path = Path("/")) -> int:
    """The machine's bytes, or its container's."""
    import psutil

    return min([psutil.virtual_memory().total, *_group_limits(root)])


def host_memory() -> int:
    """The bytes that `CFJAX_MEMORY_GB` allows; by default the machine's, or its container's."""
    if text := os.environ.get("CFJAX_MEMORY_GB"):
        if not text.replace(".", "", 1).isdecimal() or not float(text):
            raise InputError(f"CFJAX_MEMORY_GB must be a positive number, not {text!r}.")
        return int(float(text) * 1e9)
    return machine_memory()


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
