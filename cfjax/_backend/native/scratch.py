"""Zeros that kernels borrow and hand back as zeros, so that no request clears a catalogue."""

import threading

import numpy as np

from cfjax._backend.native.threads import THREADS

_own = threading.local()


def zeros(width: int, dtype: type = np.int32) -> np.ndarray:
    """[THREADS, at least `width`] of a 32-bit type: a row for each part of this thread's job."""
    held = getattr(_own, "held", None)
    if held is None or held.shape[1] < width:
        held = _own.held = np.zeros((THREADS, width), np.int32)
    return held if dtype is np.int32 else held.view(dtype)
