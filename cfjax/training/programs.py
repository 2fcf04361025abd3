"""Compiled programs that are let go of. `jax.jit` keeps one for every shape that it has met."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from cfjax._base.settings import is_traced

MOST_KEPT = 8


class RecentPrograms:
    """`jax.jit` of a function whose first `static` arguments are hashable, with a short memory."""

    def __init__(self, function: Callable[..., Any], static: int, **options: Any) -> None:
        @functools.lru_cache(MOST_KEPT)
        def jitted(fixed: tuple[Any, ...], _shapes: Any) -> Any:
            def program(*arrays: Any) -> Any:  # JAX frees its code when this function goes
                return function(*fixed, *arrays)

            program.__name__ = function.__name__
            return jax.jit(program, **options)

        self._function, self._jitted, self._static = function, jitted, static

    def _program(self, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        fixed, arrays = args[: self._static], args[self._static :]
        leaves, structure = jax.tree.flatten(arrays)
        return self._jitted(fixed, (structure, *map(jax.numpy.shape, leaves))), arrays

    def __call__(self, *args: Any) -> Any:
        if is_traced(args[: self._static]):  # such settings cannot be a program's constants
            return self._function(*args)
        program, arrays = self._program(args)
        return program(*arrays)

    def memory(self, *args: Any) -> int:
        """The bytes that XLA sets aside for a call, on each device. The call reuses the code."""
        program, arrays = self._program(args)
        sizes = program.lower(*arrays).compile().memory_analysis()
        return sizes.argument_size_in_bytes + sizes.temp_size_in_bytes if sizes else 0


def jit_recent(static: int, **options: Any) -> Callable[[Callable[..., Any]], RecentPrograms]:
    return functools.partial(RecentPrograms, static=static, **options)
