"""A digest of the code that a result depends on, so that changed code never gets an old result."""

import ast
import functools
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

import cfjax

_LIBRARIES = ("jax", "jaxlib", "optax", "flax", "numba", "numpy", "scipy")
_INSTALLED = ("site-packages", "dist-packages")


@functools.cache
def versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"cfjax": cfjax.__version__} | libraries


def code_key(kind: type) -> str:
    """Covers cfjax, the runner, the libraries' versions, and the modules of a user's class."""
    return _digest(kind.__mro__)


@functools.cache  # a process goes on running the code that it began with
def _digest(bases: tuple[type, ...]) -> str:
    files = [
        *sorted(Path(cfjax.__file__).parent.rglob("*.py")),
        Path(__file__).with_name("runs.py"),
    ]
    for name in dict.fromkeys(base.__module__ for base in bases):
        files += _with_its_imports(name)
    digest = hashlib.sha256(repr(versions()).encode())
    for file in dict.fromkeys(files):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def _with_its_imports(name: str) -> list[Path]:
    """A module's file, and those beside it that it imports at any depth."""
    file = getattr(sys.modules[name], "__file__", None)
    top = name.partition(".")[0]
    if not file or top == "cfjax" or top in sys.stdlib_module_names:
        return []
    root = Path(file).resolve().parents[name.count(".") + (Path(file).stem == "__init__")]
    found, waiting = {Path(file).resolve()}, [Path(file).resolve()]
    while waiting:
        importer = waiting.pop()
        for parts in _imports(importer, ".".join(importer.relative_to(root).parts[:-1])):
            # Beside an installed package lie all the others, which are not the user's code.
            if parts[0] == top or (parts[0] != "cfjax" and root.name not in _INSTALLED):
                path = root.joinpath(*parts)
                sources = {path.with_suffix(".py"), path / "__init__.py"} - found
                waiting += filter(Path.is_file, sources)
                found.update(waiting)
    return sorted(found)


def _imports(file: Path, package: str) -> Iterator[list[str]]:
    """Every dotted name in a file's imports that may be a module, with the packages above it."""
    for node in ast.walk(ast.parse(file.read_bytes())) if file.suffix == ".py" else ():
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = []
            if isinstance(node, ast.ImportFrom) and (package or not node.level):
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, package).split(".")
            for parts in (base + alias.name.split(".") for alias in node.names):
                yield from (parts[: depth + 1] for depth in range(len(parts)))
