"""Writing a file so that a crash leaves either the old one or the new one, whole."""

import contextlib
import io
import json
import math
import mmap
import os
import re
import struct
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from cfjax._base.errors import InputError

PathLike = str | os.PathLike[str]

_ALIGNMENT = 64  # as .npy pads its own header
_PADDING_FIELD = 0xD935  # the zip extra field that aligns a member
_SMALLEST_MAPPED = 1 << 22  # sharing less saves a worker nothing


def _as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {path!r}.")
    return Path(path).expanduser()


def check_writable(path: PathLike) -> Path:
    """Fails now, not after the work, if no file can be written at a path."""
    path = _as_path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    return path


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds.

    The new file has the old one's mode and, where that is permitted, its owner and group.
    """
    path = check_writable(path)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        yield path
        return
    path = path.resolve()
    _remove_dead_drafts(path)
    draft = path.with_name(f".draft-{os.getpid()}-{os.urandom(4).hex()}.{path.name}")
    old = path.stat() if path.exists() else None
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if old:
            _copy_access(old, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_dead_drafts(path: Path) -> None:
    """A killed writer leaves its draft, which may hold what the file has since forgotten."""
    pattern = re.compile(rf"\.draft-(\d{{1,9}})-[0-9a-f]{{8}}\.{re.escape(path.name)}")
    with contextlib.suppress(OSError):
        for draft in path.parent.glob(".draft-*"):
            if found := pattern.fullmatch(draft.name):
                import psutil

                abandoned = time.time() - draft.stat().st_mtime > 86_400  # its id may be reused
                if abandoned or not psutil.pid_exists(int(found[1])):
                    draft.unlink()


def _copy_access(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(draft, *owner)
    draft.chmod(old.st_mode & 0o777)


def write_archive(
    path: PathLike, kind: str, version: int, header: dict[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Writes a .npz file with a JSON header, and plain arrays aligned so they can be mapped."""
    text = json.dumps({"format": kind, "version": version, **header}, default=_plain)
    members = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in members.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            member.CRC = 0
            padding = -(archive.start_dir + len(member.FileHeader(zip64=True)) + 4) % _ALIGNMENT
            member.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise InputError(f"Cannot save a {type(value).__name__} among settings or notes.")
    return value.tolist()


class Archive:
    """The `header` and `arrays` of a file of one kind, in a format version or an earlier one.

    With `shared`, a large file's arrays are mapped, so that all its readers hold one copy. They
    outlive the file's deletion, and its replacement by `replacing` or any other rename.
    """

    def __init__(self, path: PathLike, kind: str, version: int, *, shared: bool = False) -> None:
        self.path = _as_path(path)
        self._mapping: mmap.mmap | None = None
        try:
            with self.path.open("rb") as file:
                if file.read(4) != b"PK\x03\x04":
                    raise InputError(f"{self.path} is not a {kind}: it is not an .npz archive.")
                with zipfile.ZipFile(file) as archive:
                    self._read(file, archive, kind, version, shared)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror or error}.") from None
        except Exception as error:  # zipfile, zlib and NumPy each have several kinds
            raise InputError(f"{self.path} is truncated or damaged ({error}).") from None

    def _read(
        self, file: IO[bytes], archive: zipfile.ZipFile, kind: str, version: int, shared: bool
    ) -> None:
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        first = members.pop("header", None)
        self.header = json.loads(self._array(archive, first).tobytes()) if first else {}
        if not isinstance(self.header, dict) or self.header.get("format") != kind:
            raise InputError(f"{self.path} is not a {kind}: it has no such header.")
        if self.header["version"] > version:
            raise InputError(
                f"{self.path} has format version {self.header['version']}, newer than the "
                f"{version} that this cfjax reads. Upgrade cfjax."
            )
        # Windows cannot replace a file while it is mapped.
        if shared and os.name == "posix" and archive.start_dir >= _SMALLEST_MAPPED:
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            self._directory = self._mapping[archive.start_dir :]  # it has every checksum
        self.arrays = {name: self._array(archive, member) for name, member in members.items()}

    def _array(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
        if self._mapping is not None and member.compress_type == zipfile.ZIP_STORED:
            lengths = struct.unpack_from("<HH", self._mapping, member.header_offset + 26)
            start = member.header_offset + 30 + sum(lengths)  # past the member's own header
            if start % _ALIGNMENT == 0:
                content = memoryview(self._mapping)[start : start + member.file_size]
                if zlib.crc32(content) != member.CRC:
                    raise ValueError(f"bad checksum for {member.filename}")
                if (array := _viewed(content)) is not None:
                    return array
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def check_unchanged(self) -> None:
        """Raises if mapped arrays were written over, as `cp` does: reading them could crash."""
        if (mapping := self._mapping) is not None and (
            mapping.size() != len(mapping) or mapping[-len(self._directory) :] != self._directory
        ):
            raise InputError(
                f"{self.path} was overwritten while in use. Load it again. To replace a model that "
                "is being served, save it there or move it there; do not copy over it."
            )


def _viewed(content: memoryview) -> np.ndarray | None:
    """The array in the bytes of a .npy file, without a copy, if it has the usual header."""
    head = io.BytesIO(content[: 1 << 12])
    if np.lib.format.read_magic(head) != (1, 0):
        return None
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(head)
    flat = np.frombuffer(content, dtype, math.prod(shape), head.tell())
    return flat.reshape(shape, order="F" if by_columns else "C")


def read_archive(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header of an `Archive`, and copies of its arrays."""
    archive = Archive(path, kind, version)
    return archive.header, archive.arrays
