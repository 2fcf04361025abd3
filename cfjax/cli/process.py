"""Process-wide settings, which only the command may change, since it owns its process."""

import atexit
import contextlib
import gc
import os

_CACHE_BYTES = 256 << 20


def spare_collections() -> None:
    """Passes over the libraries' objects, at the start and the exit, were 40% of a short list."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def keep_compiled_programs() -> None:
    """Turns on JAX's cache in the user's cache folder, unless they have set one or it is locked."""
    import platformdirs

    folder = platformdirs.user_cache_path("cfjax") / "xla"
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and os.access(folder, os.W_OK):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
