"""Chooses between an operation's CPU kernel and its portable form in plain JAX."""

import ctypes
import functools
import importlib
import mmap
import os
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from cfjax._base.tree import register_with_jax

register_with_jax()

# Accelerators multiply float32 in reduced precision by default, which would reorder close scores.
EXACT = jax.lax.Precision.HIGHEST

_MADV_HUGEPAGE = 14


def _native_kernels() -> bool:
    """False under `CFJAX_KERNELS=portable`, which runs the accelerators' code on the CPU too."""
    return os.environ.get("CFJAX_KERNELS") != "portable"


def on_native_cpu() -> bool:
    """Whether host code may run the CPU kernels directly on JAX's arrays."""
    return _native_kernels() and jax.default_backend() == "cpu"


def device_memory(device: Any = None) -> int | None:
    """An accelerator's memory in bytes; None for a CPU, which has the host's."""
    return ((device or jax.local_devices()[0]).memory_stats() or {}).get("bytes_limit")


def by_device(*args: Any, native: Callable[..., Any], portable: Callable[..., Any]) -> Any:
    """`native(*args)` when compiled for a CPU, and `portable(*args)` for any other device."""
    leaves = [leaf for leaf in jax.tree.leaves(args) if hasattr(leaf, "dtype")]
    if not _native_kernels() or any(leaf.size == 0 or _is_half(leaf.dtype) for leaf in leaves):
        return portable(*jax.tree.map(jax.numpy.asarray, args))
    return jax.lax.platform_dependent(*args, cpu=native, default=portable)


def _is_half(dtype: Any) -> bool:
    return jax.dtypes.issubdtype(dtype, np.floating) and dtype.itemsize < 4


def _writable(buffer: Any) -> np.ndarray:
    """An output buffer as an array, backed by huge pages as NumPy's own large arrays are.

    XLA maps its large buffers afresh for each call, and small pages then cost a fault every 4 kB.
    """
    array = np.asarray(buffer)
    if sys.platform == "linux" and array.nbytes >= 1 << 22:
        start = array.ctypes.data // mmap.PAGESIZE * mmap.PAGESIZE
        _libc().madvise(ctypes.c_void_p(start), ctypes.c_size_t(array.nbytes), _MADV_HUGEPAGE)
    return array


@functools.cache
def _libc() -> Any:
    return ctypes.CDLL(None)


def native_call(name: str, outputs: Any, **constants: Any) -> Callable[..., Any]:
    """A kernel, named `module.function`, as a JAX function, on XLA's own buffers."""
    module, function = name.split(".")

    def call(_: Any, results: Any, *args: Any) -> None:
        kernel = getattr(importlib.import_module(f"cfjax._backend.native.{module}"), function)
        kernel(jax.tree.map(_writable, results), *map(np.asarray, args), **constants)

    return buffer_callback(call, outputs, vmap_method="sequential")
