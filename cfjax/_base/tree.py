"""Frozen trees of arrays and plain settings. One walk saves, checks, grows or cuts any of them."""

import dataclasses
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from cfjax._base.errors import InputError

_CLASSES: dict[str, type["Tree"]] = {}
_UNREGISTERED: list[type["Tree"]] = []


def array(*axes: str | int, default: Any = dataclasses.MISSING) -> Any:
    """A field for an array (or a tuple of arrays) with these axes.

    "users" and "items" follow the data. Any other name must be one size throughout its tree node.
    """
    return dataclasses.field(default=default, metadata={"axes": axes})


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field for a plain setting, which JAX does not trace."""
    return dataclasses.field(default=default, metadata={"static": True})


@typing.dataclass_transform(frozen_default=True, field_specifiers=(array, static))
class Tree:
    """A frozen dataclass and a JAX pytree. Subclasses need no decorator.

    A field holds an array, a tree, a plain value, or a tuple or dict of these.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        _CLASSES[_name(cls)] = cls
        _UNREGISTERED.append(cls)
        if "jax" in sys.modules:
            register_with_jax()

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def is_sound(self) -> bool:
        """Whether what the axes cannot say also holds. `load` asks, since kernels trust it."""
        return True


def register_with_jax() -> None:
    """Makes pytrees of the trees defined so far. They wait for this, since serving has no JAX."""
    import jax

    while _UNREGISTERED:
        jax.tree_util.register_dataclass(_UNREGISTERED.pop())


def _name(cls: type) -> str:
    """cfjax's own classes are named without their module, so that files outlive a move."""
    home = "cfjax" if cls.__module__.startswith("cfjax.") else cls.__module__
    return f"{home}:{cls.__name__}"


def _class(name: str) -> type[Tree]:
    """A class that is already defined. A script's class may since have moved to a module."""
    if name in _CLASSES:
        return _CLASSES[name]
    home, _, short = name.partition(":")
    alike = [key for key in _CLASSES if key.endswith(f":{short}") and not key.startswith("cfjax:")]
    if home != "cfjax" and len(alike) == 1:
        return _CLASSES[alike[0]]
    advice = "Upgrade cfjax." if home == "cfjax" else "Import or define that class first."
    raise InputError(f"The file holds a {short!r} of {home!r}, which is not defined. {advice}")


def _fields(tree: Tree) -> Iterator[tuple[str, Any, Any]]:
    for field in dataclasses.fields(tree):  # type: ignore[arg-type]
        yield field.name, getattr(tree, field.name), field.metadata.get("axes")


def to_arrays(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """Describes a tree in JSON values, and puts its arrays in `arrays`, named from `path` on."""

    def parts(named: Any) -> dict[str, Any]:
        return {name: to_arrays(part, f"{path}/{name}", arrays) for name, part, *_ in named}

    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Tree):
        return {"class": _name(type(value)), "fields": parts(_fields(value))}
    if type(value) in (tuple, list):
        return list(parts(enumerate(value)).values())
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"mapping": parts(value.items())}
    if hasattr(value, "__array__") and np.asarray(value).dtype.kind in "biuf":
        arrays[path] = np.asarray(value)
        return {"array": path}
    raise InputError(
        f"Cannot save {path}, a {type(value).__name__}. A scorer subclasses cfjax.Scorer, and its "
        "fields hold arrays of numbers, `Rows`, other scorers, plain values, and tuples or dicts "
        "of those."
    )


def from_arrays(described: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `to_arrays`. It imports nothing."""
    if isinstance(described, list):
        return tuple(from_arrays(part, arrays) for part in described)
    if not isinstance(described, dict):
        return described
    if "array" in described:
        return arrays[described["array"]]
    named = described["mapping" if "mapping" in described else "fields"]
    parts = {name: from_arrays(part, arrays) for name, part in named.items()}
    return parts if "mapping" in described else _class(described["class"])(**parts)


def _walk(value: Any, visit: Callable[[Any, Any, Tree, str], Any], *place: Any) -> Any:
    """Replaces each thing with a shape by `visit(it, its axes, its tree, its field's name)`.

    What does not change stays the same object, and keeps whatever it has cached.
    """
    if hasattr(value, "shape") and place:
        return visit(value, *place)
    if isinstance(value, Tree):
        new = {name: _walk(part, visit, axes, value, name) for name, part, axes in _fields(value)}
        changes = {name: part for name, part in new.items() if part is not getattr(value, name)}
        return value.replace(**changes) if changes else value
    if isinstance(value, tuple | list | dict):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        parts = {key: _walk(value[key], visit, *place) for key in keys}
        if any(parts[key] is not value[key] for key in keys):
            return parts if isinstance(value, dict) else tuple(parts.values())
    return value


def check(tree: Tree, users: int, items: int) -> None:
    """Raises a ValueError unless every array is finite and has the axes that its field declares."""
    nodes: dict[int, tuple[Tree, dict[Any, int]]] = {id(tree): (tree, {})}

    def visit(value: Any, axes: Any, node: Tree, name: str) -> Any:
        sizes = nodes.setdefault(id(node), (node, {}))[1]
        sizes.update(users=users, items=items)
        if axes is not None:
            expected = [
                axis if isinstance(axis, int) else sizes.setdefault(axis, size)
                for axis, size in zip(axes, value.shape, strict=False)
            ]
            if len(axes) != len(value.shape) or tuple(expected) != value.shape:
                raise ValueError(f"{type(node).__name__}.{name} has the shape {value.shape}")
        if isinstance(value, Tree):
            check(value, users, items)
        elif value.size and not np.isfinite([value.min(), value.max()]).all():
            raise ValueError(f"{type(node).__name__}.{name} is not finite")
        return value

    _walk(tree, visit)
    for node, _ in nodes.values():
        if not node.is_sound():
            raise ValueError(f"the parts of a {type(node).__name__} do not fit together")


def _along(tree: Any, axis: str, old_size: int, change: Callable[[Any, int], Any]) -> Any:
    def visit(value: Any, axes: Any, node: Tree, name: str) -> Any:
        if axes is None and old_size in value.shape:
            raise InputError(
                f"The {axis} cannot change, since {type(node).__name__}.{name} does not say which "
                f'of its axes follow them. Declare it as in `{name} = cfjax.array("{axis}", ...)`.'
            )
        for position, each in enumerate(axes or ()):
            if each == axis and value.shape[position] == old_size:
                value = change(value, position)
        return value

    return _walk(tree, visit)


def grown(tree: Any, axis: str, old_size: int, size: int) -> Any:
    """The tree with zeros for new "users" or "items"."""

    def grow(value: Any, position: int) -> Any:
        if isinstance(value, Tree):
            return value.grown(position, size)  # type: ignore[attr-defined]
        room = (*value.shape[:position], size - old_size, *value.shape[position + 1 :])
        return np.concatenate([value, np.zeros(room, value.dtype)], position)

    return tree if size == old_size else _along(tree, axis, old_size, grow)


def without(tree: Any, axis: str, old_size: int, rows: np.ndarray) -> Any:
    """The tree without some of its "users" or "items". The later ones move up."""
    kept = np.delete(np.arange(old_size), rows)
    return _along(tree, axis, old_size, lambda value, position: value.take(kept, position))
