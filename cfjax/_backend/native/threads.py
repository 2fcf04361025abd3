"""Compiles kernels and spreads them over the cores.

Numba's own `parallel=True` compiles several times slower, and its fallback thread pool aborts
the process when XLA calls two kernels at once.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

# Handing work to another thread costs about as much as this many multiply-adds.
_WORK_PER_PART = 1 << 20

kernel: Any = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})
# For kernels whose sums may be reordered, so that the compiler can vectorise them.
summing_kernel: Any = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=True)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(max(THREADS - 1, 1), thread_name_prefix="cfjax")


def run(function: Callable[..., None], *args: Any, work: float, most: int = 4 * THREADS) -> None:
    """Calls `function(part, parts, *args)` for every part, in up to `most` parts.

    Parts write to separate places, so the result does not depend on how many there are.
    """
    parts = max(1, min(most, int(work) // _WORK_PER_PART))
    queue = iter(range(parts))

    def drain() -> None:
        for part in queue:
            function(part, parts, *args)

    others = [_pool(os.getpid()).submit(drain) for _ in range(min(parts, THREADS) - 1)]
    try:
        drain()
    finally:
        # The buffers belong to the caller, so no thread may outlive this call.
        for other in others:
            if not other.cancel():
                other.result()


@kernel
def share(part: int, parts: int, total: int) -> tuple[int, int]:
    """The range of `total` things that falls to one part."""
    return total * part // parts, total * (part + 1) // parts
