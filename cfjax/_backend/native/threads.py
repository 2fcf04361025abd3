"""Spreads kernels over the cores.

Numba's own `parallel=True` compiles several times slower, and its fallback thread pool aborts
the process when XLA calls two kernels at once. `concurrent.futures` refuses work once the main
thread has returned.
"""

import collections
import contextlib
import functools
import os
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numba

from cfjax._backend.native.compiling import compiler

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

# Handing work to another thread costs about as much as this many multiply-adds.
_WORK_PER_PART = 1 << 20

kernel: Any = compiler(fastmath={"contract"})
# For kernels whose sums may be reordered, so that the compiler can vectorise them.
summing_kernel: Any = compiler(fastmath=True)


@functools.cache
def _offers(process: int) -> queue.SimpleQueue[Callable[[], None]]:
    """The queue that idle threads take work from: one a process, as a fork keeps no threads."""
    offers: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def serve() -> None:
        while True:
            offers.get()()

    threading.Thread(target=serve, name="cfjax", daemon=True).start()
    with contextlib.suppress(RuntimeError):  # the system allows no more threads
        for _ in range(THREADS - 2):
            threading.Thread(target=serve, name="cfjax", daemon=True).start()
    return offers


def run(function: Callable[..., None], *args: Any, work: float, most: int = 4 * THREADS) -> None:
    """Calls `function(part, parts, *args)` for every part, in up to `most` parts.

    Parts write to separate places, so the result does not depend on how many there are. A part
    may call `run` itself: the caller does whatever no other thread has begun.
    """
    if work < 2 * _WORK_PER_PART or most <= 1:
        function(0, 1, *args)
        return
    parts = min(most, int(work) // _WORK_PER_PART)
    left, errors = iter(range(parts)), []

    def take_parts(turn: Any) -> None:
        if turn.acquire(blocking=False):
            try:
                for part in left:
                    function(part, parts, *args)
            except BaseException as error:
                errors.append(error)
                collections.deque(left, maxlen=0)
            finally:
                turn.release()

    turns = [threading.Lock() for _ in range(min(parts, THREADS))]
    with contextlib.suppress(RuntimeError):  # no thread could start, as at shutdown
        for turn in turns[1:]:
            _offers(os.getpid()).put(functools.partial(take_parts, turn))
    take_parts(turns[0])
    for turn in turns:
        turn.acquire()  # the buffers belong to the caller, so no part may outlive this call
    if errors:
        raise errors[0]


def mapped(function: Callable[[Any], Any], pieces: Sequence[Any]) -> list[Any]:
    """`function` of each piece, on all the cores."""
    results: list[Any] = [None] * len(pieces)

    def one(part: int, _: int) -> None:
        results[part] = function(pieces[part])

    if results:
        run(one, work=1 << 62, most=len(pieces))
    return results


@kernel
def share(part: int, parts: int, total: int) -> tuple[int, int]:
    """The range of `total` things that falls to one part."""
    return total * part // parts, total * (part + 1) // parts
