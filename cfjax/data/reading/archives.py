"""The one table in a file, however it is packed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from cfjax._base.errors import InputError
from cfjax._base.limits import host_memory
from cfjax.data.vocabulary import id_text

_STREAMS = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
}
_UNSUPPORTED = re.compile(rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18")
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_NO_TABLE = re.compile(
    r"(?i)(^|/)(\.[^./]|_|read ?me|licen[cs]e|notes?(\.txt)?$)|\.(md|pdf|html?|png|jpe?g)$"
)
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
_DEPTH = 3


def unpacked(path: Path) -> tuple[bytes, str]:
    """The table's bytes and its own file name. `file.zip/part` names a member or a sheet."""
    file = next((parent for parent in path.parents if parent.is_file()), path)
    member = None if file == path else path.relative_to(file).as_posix()
    content, name = file.read_bytes(), file.name
    for _ in range(_DEPTH):
        kind = next((kind for kind, (magic, _) in _STREAMS.items() if re.match(magic, content)), "")
        try:
            if kind:
                content = _all_of(_STREAMS[kind][1](io.BytesIO(content)), file)  # type: ignore[operator]
                name = re.sub(r"(?i)\.(gz|gzip|bz2|xz)$", "", name)
            elif content.startswith(_OLD_WORKBOOK):
                return _sheet(content, file, member), "sheet.csv"
            elif content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                kind = "zip"
                with zipfile.ZipFile(io.BytesIO(content)) as archive:
                    if _WORKBOOK_PARTS & set(archive.namelist()):
                        _check_size(sum(part.file_size for part in archive.infolist()), file)
                        return _sheet(content, file, member), "sheet.csv"
                    names = [part.filename for part in archive.infolist() if not part.is_dir()]
                    name, member = _only(names, member, file), None
                    content = _all_of(archive.open(name), file)
            elif content[257:265] in (b"ustar\x0000", b"ustar  \0"):
                kind = "tar"
                with tarfile.open(fileobj=io.BytesIO(content)) as tape:
                    name, member = (
                        _only([each.name for each in tape if each.isfile()], member, file),
                        None,
                    )
                    content = _all_of(tape.extractfile(name), file)  # type: ignore[arg-type]
        except InputError:
            raise
        except (*_DAMAGE, zipfile.BadZipFile, tarfile.TarError) as error:
            raise InputError(
                f"{file} is a damaged {kind} file, or a locked one: {error}."
            ) from error
    if _UNSUPPORTED.match(content):
        raise InputError(f"{file} is packed with zstd, lz4, 7z or rar. Unpack it first.")
    if member is not None:
        raise InputError(f"Cannot read {path}: {file} is no folder, archive or workbook.")
    return content, name


def _all_of(stream: IO[bytes], file: Path) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(2**24):
        content.write(piece)
        _check_size(content.tell(), file)
    return content.getvalue()


def _check_size(size: int, file: Path) -> None:
    if 3 * size > host_memory():
        raise InputError(
            f"{file} unpacks to over {size / 1e9:,.2f} GB, and reading it takes three times that "
            "in memory. Use a part of it, or Parquet."
        )


def _only(names: Sequence[str], member: str | None, file: Path) -> str:
    """The member or sheet that was named, or else the only one that may be a table."""
    tables = [name for name in names if not _NO_TABLE.search(name)] or list(names)
    if member is not None:
        tables = [name for name in names if member in (name, PurePosixPath(name).name)]
    if len(tables) == 1:
        return tables[0]
    if not names:
        raise InputError(f"{file} is empty.")
    problem = "several tables" if tables else f"no {member!r}, but"
    raise InputError(
        f"{file} holds {problem}: {', '.join((tables or names)[:20])}. Add one to the path, as in "
        f"{file / (tables or names)[0]}."
    )


def _sheet(content: bytes, file: Path, member: str | None) -> bytes:
    """A workbook's sheet as CSV, so that titles and totals are found as in any text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        filled = [name for name, sheet in sheets.items() if sheet.height]
        rows = sheets[_only(filled, member, file)].to_python()
    except CalamineError as error:
        raise InputError(f"{file} is a damaged workbook, or a locked one: {error}.") from error
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(id_text, row) for row in rows)
    return text.getvalue().encode()
