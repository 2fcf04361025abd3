"""A private, offline DuckDB."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cfjax._base.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextlib.contextmanager
def database(failure: str, **config: str) -> Iterator[DuckDBPyConnection]:
    """DuckDB's errors become an `InputError` that starts with `failure`."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with (
            tempfile.TemporaryDirectory(prefix="cfjax-") as spill,
            duckdb.connect(config={**offline, **config, "temp_directory": spill}) as db,
        ):
            db.execute("SET TimeZone = 'UTC'")
            # A notebook without widgets has no bar, and refuses to hear of it.
            with contextlib.suppress(duckdb.InvalidInputException):
                db.execute("SET enable_progress_bar = false")
            yield db
    except (duckdb.Error, RuntimeError) as error:
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        if not isinstance(error, duckdb.Error):
            raise
        cause = re.sub(
            r"\S*(/proc/self/fd/\d+|cfjax-\w+.rows)\S*", "it", str(error).splitlines()[0]
        )
        raise InputError(f"{failure}: {cause}") from error


@contextlib.contextmanager
def scratch_file() -> Iterator[Path]:
    """A file for DuckDB to read. On Linux it has no name, so not even a kill leaves it behind."""
    if Path("/proc/self/fd").is_dir():
        with tempfile.TemporaryFile() as file:
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory(prefix="cfjax-") as folder:
            yield Path(folder, "rows")


def literal_path(path: Path) -> str:
    """A path in which DuckDB sees no pattern and no URL."""
    return re.sub(r"[*?[]", r"[\g<0>]", str(path.absolute()))
