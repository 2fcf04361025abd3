"""Hyper-parameters, declared once: checks, flags, saved configs and the docs derive from them."""

import dataclasses
import difflib
import functools
import math
import numbers
import operator
import types
import typing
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
    tuple: "a list of numbers",
}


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

    @property
    def description(self) -> str:
        choices = self.rules.get("choices")
        return self.help + (f" One of: {', '.join(choices)}." if choices else "")

    def checked(self, value: Any) -> Any:
        """The value as its plain Python type, or an error that says what it should be."""
        if value is None and self.optional:
            return None
        if callable(value) and self.rules.get("or_function"):
            return value
        try:
            value = _convert(value, self.kind)
        except TypeError:
            raise self._error(_KIND_NAMES[self.kind], value) from None
        if "choices" in self.rules and value not in self.rules["choices"]:
            raise self._error("one of " + ", ".join(self.rules["choices"]), value)
        for rule, holds in _BOUNDS.items():
            if rule in self.rules and not holds(value, self.rules[rule]):
                raise self._error(f"{rule.replace('_', ' ')} {self.rules[rule]}", value)
        return value

    def _error(self, expected: str, value: Any) -> InputError:
        return InputError(f"{self.name} must be {expected}, not {value!r}.")


def _convert(value: Any, kind: Any) -> Any:
    if kind not in _KIND_NAMES:
        return value
    if kind is tuple and not isinstance(value, str):
        return tuple(_convert(entry, float) for entry in value)
    if hasattr(value, "dtype") and np.ndim(value) == 0:
        value = value.item()
    accepted = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
    if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
        raise TypeError
    if kind is float and not math.isfinite(value):
        raise TypeError
    return kind(value)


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
        hint = hints[field.name]
        union = typing.get_origin(hint) in (types.UnionType, typing.Union)
        options = typing.get_args(hint) if union else (hint,)
        kind = typing.get_origin(options[0]) or options[0]
        about = (declared.get("help", ""), declared.get("rules", {}))
        found[field.name] = Setting(field.name, kind, type(None) in options, field.default, *about)
    return found


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """Base of frozen, hashable, checked dataclasses. Subclasses need no decorator."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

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
        """The settings as JSON values; a function or other object is recorded by its name."""
        return {name: _plain(getattr(self, name)) for name in describe(type(self))}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(entry) for entry in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__qualname__", type(value).__qualname__)
