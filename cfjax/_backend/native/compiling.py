"""Compiles kernels with Numba, and keeps them on disk so that a new process starts quickly."""

import contextlib
import functools
import gc
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numba import types
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import OmittedArg
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

_FOLDER = Path(__file__).parent
_IMPORTS = re.compile(r"^from cfjax\._backend\.native(?:\.(\w+) import| import (\([^)]*|.*))", re.M)

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    _lock = global_compiler_lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@functools.cache
def _stamp(path: Path) -> bytes:
    """A digest of a file and of the kernel files that it imports, whose code Numba links in."""
    source = path.read_text(encoding="utf-8")
    names = re.findall(r"\w+", " ".join(map("".join, _IMPORTS.findall(source))))
    imported = (_FOLDER / f"{name}.py" for name in names)
    stamps = (_stamp(file) for file in imported if file.exists())
    return hashlib.sha256(source.encode() + b"".join(stamps)).digest()


_LOCATORS: Any = caching.CacheImpl._locator_classes
_InTree: Any = next(each for each in _LOCATORS if "InTree" in each.__name__)  # its name varies


class _ReadOnlyLocator(_InTree):
    """The last resort, where no folder can be written: what the install already holds."""

    def ensure_cache_path(self) -> None:
        pass


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes: Any = (*_LOCATORS, _ReadOnlyLocator)

    def reduce(self, cres: Any) -> Any:
        # Loading a callee's environment imports its module. One without constants is never read.
        *code, environments = super().reduce(cres)
        return (*code, tuple(each for each in environments if each.consts))


class _Files(caching.IndexDataCacheFile):
    """Each file says what it holds, since processes that compile at once may pick one name."""

    def save(self, key: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save(key, (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            found = super().load(key)
            return found[2] if found and found[:2] == (self._source_stamp, key) else None


class _Cache(caching.FunctionCache):
    _impl_class = _Storage  # type: ignore[assignment]

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = _stamp(Path(function.__code__.co_filename))
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that it can compile, and scipy.linalg. Machine code needs
        # only the allocator.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def _writable(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = [_writable(member) for member in kind.types]  # type: ignore[attr-defined]
        return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """The compiler makes so many objects that looking for cycles takes a seventh of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Kernel(CPUDispatcher):
    """Read-only arrays (JAX's, and mapped files) share the code compiled for writable ones."""

    def __init__(self, function: Any, **options: Any) -> None:
        super().__init__(function, targetoptions=options)
        self._aliases: set[tuple[Any, ...]] = set()
        if Path(function.__code__.co_filename).is_file():
            self._cache = _Cache(function)
        self._callee = CPUDispatcher(function, targetoptions=options | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        """Other kernels link a form that Python cannot call, which compiles sooner."""
        return types.Dispatcher(self._callee)

    @global_compiler_lock
    def _compile_for_args(self, *args: Any) -> Any:
        given = tuple(
            types.Omitted(arg.value) if isinstance(arg, OmittedArg) else self.typeof_pyval(arg)
            for arg in args
        )
        compiled = tuple(map(_writable, given))
        with _no_collections():
            entry = self.compile(compiled)
        if given != compiled and given not in self._aliases:
            self._aliases.add(given)
            self._insert([kind._code for kind in given], entry, False)  # type: ignore[attr-defined]
        return entry


def compiler(fastmath: bool | set[str]) -> Callable[[Any], Any]:
    """A decorator like `numba.njit`. Nothing checks a kernel's indices, or what it writes to."""

    def decorate(function: Any) -> Any:
        # Closures of one function, cached by different processes, could get the same symbol.
        for cell in function.__closure__ or ():
            if isinstance(cell.cell_contents, int):
                function.__qualname__ += f"_{cell.cell_contents}"
        options = {"nopython": True, "nogil": True, "no_cfunc_wrapper": True}
        # A call would reach its own build when fresh, and the caller's copy when cached. Where sums
        # may be reordered, the two can differ.
        options["forceinline"] = fastmath is True
        return _Kernel(function, error_model="numpy", fastmath=fastmath, **options)

    return decorate
