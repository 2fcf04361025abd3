"""Writing a file so that a crash leaves either the old one or the new one, whole."""

import contextlib
import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cfjax._base.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Fails now, not after the work, if no file can be written at a path."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    return path


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds."""
    path = check_writable(path)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        draft.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_archive(
    path: PathLike, kind: str, version: int, header: dict[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Writes a .npz file of plain arrays with a JSON header."""
    text = json.dumps({"format": kind, "version": version, **header})
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays of a file of this kind, in this format version or an earlier one."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            if file.read(4) != b"PK\x03\x04":
                raise InputError(f"{path} is not a {kind}: it is not an .npz archive.")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
                if not isinstance(header, dict) or header.get("format") != kind:
                    raise InputError(f"{path} is not a {kind}: it has no such header.")
                if header["version"] > version:
                    raise InputError(
                        f"{path} has format version {header['version']}, newer than the "
                        f"{version} that this cfjax reads. Upgrade cfjax."
                    )
                return header, {name: archive[name] for name in archive if name != "header"}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}).") from None
