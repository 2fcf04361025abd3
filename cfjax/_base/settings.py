"""Hyper-parameters, declared once: checks, flags, saved configs and the docs derive from them."""

import contextlib
import dataclasses
import difflib
import functools
import math
import numbers
import operator
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from cfjax._base.errors import InputError

_BOUNDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "below": operator.lt,
    "at_most": operator.le,
}
_KIND_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a finite number",
    str: "text",
}
_DEFINED: dict[str, dict[str, type]] = {}  # every settings class so far, by name and module


def is_traced(value: Any) -> bool:
    """Whether JAX is tracing a number, or any in a tuple, as under `grad`, `jit` or `vmap`."""
    if isinstance(value, tuple):
        return any(map(is_traced, value))
    if isinstance(value, Settings):
        return is_traced(tuple(getattr(value, name) for name in describe(type(value))))
    core = sys.modules.get("jax.core")
    return isinstance(value, getattr(core, "Tracer", ()))


def is_on(weight: Any) -> bool:
    """Whether a term of this weight must be computed: a traced 0 still has a gradient."""
    return is_traced(weight) or bool(weight)


def setting(default: Any, help: str, **rules: Any) -> Any:
    """A field with its help text and rules: `choices`, `at_least`, `above`, `below`, `at_most`.

    A subclass that only changes the default writes a plain one, and inherits the rest.
    """
    return dataclasses.field(default=default, metadata={"help": help, "rules": rules})


class Setting(NamedTuple):
    name: str
    kind: Any
    optional: bool
    default: Any
    help: str
    rules: dict[str, Any]
    entries: tuple[Any, ...] = (float,)  # what a tuple may hold

    @property
    def is_plain(self) -> bool:
        """Whether it is a number, a truth value, text or a tuple of numbers, as a flag can be."""
        return self.entries == (float,) if self.kind is tuple else self.kind in _KIND_NAMES

    @property
    def description(self) -> str:
        choices = self.rules.get("choices")
        return self.help + (f" One of: {', '.join(choices)}." if choices else "")

    def checked(self, value: Any) -> Any:
        """The value as its plain Python type, or an error that says what it should be.

        A real number that JAX is tracing stays traced, so that it keeps its gradient.
        """
        if value is None and self.optional:
            return None
        if callable(value) and self.rules.get("or_function"):
            return value
        try:
            value = self._converted(value)
        except TypeError:
            raise self._error(self._expected, value) from None
        if "choices" in self.rules and value not in self.rules["choices"]:
            raise self._error("one of " + ", ".join(self.rules["choices"]), value)
        for rule, holds in _BOUNDS.items():
            # Under jit or vmap, the value is not known yet.
            with contextlib.suppress(*[TypeError] * is_traced(value)):
                if rule in self.rules and not holds(value, self.rules[rule]):
                    raise self._error(f"{rule.replace('_', ' ')} {self.rules[rule]}", value)
        return value

    def _converted(self, value: Any) -> Any:
        if self.kind is not tuple:
            return _convert(value, (self.kind,)) if self.is_plain else revived(value)
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            raise TypeError
        return tuple(_convert(entry, self.entries) for entry in value)

    @property
    def _expected(self) -> str:
        if self.kind is not tuple:
            return _KIND_NAMES[self.kind]
        names = " or ".join(getattr(kind, "__name__", str(kind)) for kind in self.entries)
        return "a list of numbers" if self.is_plain else f"a list, each entry a {names}"

    def _error(self, expected: str, value: Any) -> InputError:
        return InputError(f"{self.name} must be {expected}, not {value!r}.")


def _convert(value: Any, kinds: tuple[Any, ...]) -> Any:
    kind = kinds[0]
    if len(kinds) > 1 or kind not in _KIND_NAMES:
        value = revived(value)
        if Any not in kinds and not isinstance(value, kinds):
            raise TypeError
        return value
    if is_traced(value):
        if kind is not float or np.ndim(value):
            raise TypeError
        return value
    if hasattr(value, "dtype") and np.ndim(value) == 0:
        value = value.item()
    accepted = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
    if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
        raise TypeError
    if kind is float and not math.isfinite(value):
        raise TypeError
    return kind(value)


def revived(value: Any) -> Any:
    """Nested settings from their record. The class is cfjax's own, or one already defined."""
    if not (isinstance(value, Mapping) and value.keys() == {"class", "settings"}):
        return value
    name = str(value["class"])
    getattr(sys.modules["cfjax"], name, None)  # a built-in model is defined on first use
    if name not in _DEFINED:
        raise InputError(f"No class of settings is called {name}. Define or import it first.")
    # Modules may share a name: take the class with the nearest settings, and of equals the latest.
    namesakes = reversed(_DEFINED[name].values())
    cls = min(namesakes, key=lambda each: len(describe(each).keys() ^ value["settings"].keys()))
    return cls(**value["settings"])


def _options(hint: Any) -> tuple[Any, ...]:
    union = typing.get_origin(hint) in (types.UnionType, typing.Union)
    return typing.get_args(hint) if union else (hint,)


def describe(cls: type) -> dict[str, Setting]:
    """Every setting of a class, by name."""
    return _described(cls)


@functools.cache
def _described(cls: Any) -> dict[str, Setting]:
    hints, found = typing.get_type_hints(cls), {}
    for field in dataclasses.fields(cls):
        versions = (
            vars(base).get("__dataclass_fields__", {}).get(field.name) for base in cls.__mro__
        )
        declared: Any = next((each.metadata for each in versions if each and each.metadata), {})
        options = _options(hints[field.name])
        kind = typing.get_origin(options[0]) or options[0]
        entries = _options((*typing.get_args(options[0]), float)[0])
        about = (declared.get("help", ""), declared.get("rules", {}), entries)
        found[field.name] = Setting(field.name, kind, type(None) in options, field.default, *about)
    return found


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """Base of frozen, hashable, checked dataclasses. Subclasses need no decorator."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        _DEFINED.setdefault(cls.__name__, {})[cls.__module__] = cls

    def __new__(cls, *args: Any, **values: Any) -> Self:
        known = describe(cls)
        for name in values.keys() - known.keys():
            close = difflib.get_close_matches(name, known, 1)
            hint = (
                f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known) or 'none'}."
            )
            raise InputError(f"{cls.__name__} has no setting {name}. {hint}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, declared in describe(type(self)).items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON values, which the class takes back.

        Nested settings become {"class": name, "settings": {...}}. A function or other object is
        recorded by its name.
        """
        return {name: _plain(getattr(self, name)) for name in describe(type(self))}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, Settings):
        return {"class": type(value).__name__, "settings": value.to_dict()}
    if is_traced(value):
        raise InputError(
            "A setting is being traced by JAX, so it cannot be recorded. Differentiate the "
            "model's filter, loss or training step instead of a whole fit."
        )
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__qualname__", type(value).__qualname__)
