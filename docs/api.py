"""Writes docs/api.md from the docstrings. With --check, it fails if the page is out of date."""

import ast
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import cfjax
from cfjax._base.settings import Settings, describe

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# API reference

The names on this page are public: the changelog gives an upgrade step for any change to them. All
others are private, whatever their spelling. A class also has the settings and methods of its base.
`python docs/api.py` writes this page from the docstrings."""


def _members(module: ModuleType) -> dict[str, Any]:
    """What `__all__` lists, or else what the module itself defines without an underscore."""
    own = (
        name
        for name, value in vars(module).items()
        if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
    )
    return {name: getattr(module, name) for name in sorted(getattr(module, "__all__", own))}


def _modules(path: str, module: ModuleType) -> Iterator[tuple[str, ModuleType]]:
    yield path, module
    for name, value in _members(module).items():
        if inspect.ismodule(value):
            yield from _modules(f"{path}.{name}", value)


def _prose(docstring: str | None) -> Iterator[str]:
    for paragraph in filter(None, (docstring or "").split("\n\n")):
        if section := re.match(r"(\S.*:)\n(?=  \S)", paragraph):
            if section[1] not in ("Args:", "Attributes:"):
                yield section[1]
            entries = re.split(r"\n(?=\S)", textwrap.dedent(paragraph[section.end() :]))
            yield "\n".join(re.sub(r"^(?:([\w*, ]+):)?", _bullet, entry) for entry in entries)
        elif paragraph.startswith((">>>", " ")):
            yield f"```\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield paragraph


def _bullet(name: re.Match[str]) -> str:
    return f"- `{name[1]}`:" if name[1] else "- "


def _signature(node: ast.FunctionDef) -> str:
    if any(re.search("property|cached$", ast.unparse(each)) for each in node.decorator_list):
        return ""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(node.args))})"


def _settings(kind: type, names: list[str]) -> Iterator[str]:
    rows = [
        f"| `{each.name}` | `{each.default!r}` | {each.description.replace('|', '&#124;')} |"
        for each in map(describe(kind).__getitem__, names)
    ]
    table = "\n".join(["| Setting | Default | |", "|---|---|---|", *rows])
    yield re.sub(r"`<[^`]*>`", "", table)  # an object without a spelling


@functools.cache
def _tree(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _entry(name: str, value: Any, public: dict[int, str]) -> Iterator[str]:
    node = _tree(value)
    yield f"### `{name}{_signature(node) if isinstance(node, ast.FunctionDef) else ''}`"
    yield from _prose(docstring := ast.get_docstring(node) or "")
    if not isinstance(node, ast.ClassDef):
        return
    base = next((each for each in value.__mro__[1:] if id(each) in public), None)
    if base:
        yield f"Base: `{public[id(base)]}`."
    # A private base's members are public through this class.
    owners = [
        each for each in value.__mro__ if _is_ours(each) and each not in (base or object).__mro__
    ]
    members = [(owner, member) for owner in owners for member in _tree(owner).body]
    fields = (ast.unparse(each.target) for _, each in members if isinstance(each, ast.AnnAssign))
    names = [name for name in dict.fromkeys(fields) if name[0] != "_"]
    settings = describe(value) if Settings in value.__mro__[1:] else {}
    if own := [name for name in names if name in settings]:
        yield from _settings(value, own)
    plain = [name for name in names if name not in settings and f" {name}:" not in docstring]
    for owner, method in members:
        if _is_public(method, value, owner, base):
            spelled = method.name + _signature(method)
            paragraphs = list(_prose(ast.get_docstring(method)))
            if paragraphs:
                yield (
                    f"- **`{spelled}`** " + textwrap.indent("\n\n".join(paragraphs), "  ").lstrip()
                )
            else:
                plain.append(spelled)
    if plain:
        yield f"It has {', '.join(f'`{name}`' for name in plain)}."


def _is_ours(value: Any) -> bool:
    return inspect.isclass(value) and value.__module__.startswith("cfjax.")


def _returned(value: Any) -> Iterator[type]:
    """The classes of cfjax that a function, or a class's public methods, say they return."""
    own = vars(value).items() if inspect.isclass(value) else [("call", value)]
    for function in (each for name, each in own if name[0] != "_" and inspect.isfunction(each)):
        hint = function.__annotations__.get("return")
        yield from filter(
            _is_ours, [function.__globals__.get(hint) if isinstance(hint, str) else hint]
        )


def _is_public(node: Any, kind: type, owner: type, base: type | None) -> bool:
    """Whether a method is the one in force, and says more than the base's does."""
    if not isinstance(node, ast.FunctionDef) or (node.name[0] == "_" and node.name != "__call__"):
        return False
    first = next(each for each in kind.__mro__ if node.name in vars(each))
    return first is owner and bool(ast.get_docstring(node) or not hasattr(base, node.name))


def page() -> str:
    modules = dict(_modules("cfjax", cfjax))
    members = {path: _members(module) for path, module in modules.items()}
    public: dict[int, str] = {}
    for path, own in members.items():
        for name, value in own.items():
            public.setdefault(id(value), f"{path}.{name}")
    parts = [HEAD, " · ".join(f"[{name}](#{name.replace('.', '')})" for name in modules)]
    for path, own in members.items():
        parts += [f"## {path}", *_prose(inspect.getdoc(modules[path]))]
        others = []
        for name, value in own.items():
            defined = inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))
            if defined and public[id(value)] == f"{path}.{name}":
                parts += _entry(public[id(value)], value, public)
            elif not inspect.ismodule(value):
                others.append(f"`{name}`")
        if others:
            parts.append(f"Also in `{path}`: {', '.join(others)}.")
    parts += ["## Results", "Functions above return these. Their members are public too."]
    returned = (
        kind for own in members.values() for each in own.values() for kind in _returned(each)
    )
    for kind in sorted(dict.fromkeys(returned), key=lambda kind: kind.__name__):
        parts += () if id(kind) in public else _entry(kind.__name__, kind, public)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page(), encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/api.md is out of date. Run `python docs/api.py`.")
