"""A kind of contract for `lint-imports`, which otherwise counts an import in a function too."""

import ast
from pathlib import Path

from importlinter.contracts.forbidden import ForbiddenContract


def _file(module):
    path = Path(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _at_the_top(file):
    """(module, name) for each import that runs when the file does."""
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = [*file.parent.parts] * node.level
            module = ".".join(filter(None, [*package, node.module]))
            yield from ((module, alias.name) for alias in node.names)


def _loaded(module):
    """The modules that importing one loads directly, also by a name in a lazy package's stub."""
    yield module.rpartition(".")[0]
    for source, name in _at_the_top(_file(module)):
        yield from (source, source.partition(".")[0], f"{source}.{name}")
        if (stub := _file(source).with_suffix(".pyi")).exists():
            yield from (origin for origin, lazy in _at_the_top(stub) if lazy == name)


class ForbiddenOnImport(ForbiddenContract):
    """Importing a source module must not import a forbidden one. Calling a function may."""

    def check(self, graph, verbose):
        for importer in [each for each in graph.modules if each.partition(".")[0] == "cfjax"]:
            loaded = set(_loaded(importer)) & graph.modules
            for imported in graph.find_modules_directly_imported_by(importer) - loaded:
                graph.remove_import(importer=importer, imported=imported)
            for imported in loaded - graph.find_modules_directly_imported_by(importer):
                graph.add_import(importer=importer, imported=imported)
        return super().check(graph, verbose)
