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
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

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
    args = jax.tree.map(jax.numpy.asarray, args)
    leaves, structure = jax.tree.flatten(args)
    if not _native_kernels() or any(leaf.size == 0 or _is_half(leaf.dtype) for leaf in leaves):
        return portable(*args)

    def flat(form: Callable[..., Any]) -> Callable[..., list[Any]]:
        return lambda *leaves: jax.tree.leaves(form(*jax.tree.unflatten(structure, leaves)))

    results = _choice.bind(*leaves, native=flat(native), portable=flat(portable))
    return jax.tree.unflatten(jax.tree.structure(jax.eval_shape(native, *args)), results)


# Unlike `lax.platform_dependent`, this traces the portable form only where it is used, which saves
# a quarter of a second for each training step that a CPU compiles.
_choice = Primitive("cfjax_by_device")
_choice.multiple_results = True
_choice.def_impl(lambda *args, **forms: jax.jit(functools.partial(_choice.bind, **forms))(*args))
_choice.def_abstract_eval(lambda *args, native, portable: jax.make_jaxpr(native)(*args).out_avals)
mlir.register_lowering(_choice, mlir.lower_fun(lambda *args, native, portable: portable(*args)))
mlir.register_lowering(_choice, mlir.lower_fun(lambda *a, native, portable: native(*a)), "cpu")


def _batched(_: Any, args: Any, axes: Any, **forms: Any) -> tuple[list[Any], list[int | None]]:
    mapped = any(axis is not None for axis in axes)
    forms = {name: jax.vmap(form, tuple(axes)) if mapped else form for name, form in forms.items()}
    results = _choice.bind(*args, **forms)
    return results, [0 if mapped else None] * len(results)


def _differentiated(args: Any, tangents: Any, native: Any, portable: Any) -> Any:
    return jax.jvp(portable, tuple(args), tuple(map(ad.instantiate_zeros, tangents)))


batching.fancy_primitive_batchers[_choice] = _batched
ad.primitive_jvps[_choice] = _differentiated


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
