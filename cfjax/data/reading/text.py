"""A file's bytes as text."""

import gzip
import zlib
from pathlib import Path

from cfjax._base.errors import InputError
from cfjax.data.report import Report, notify

_GZIP = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_text(path: Path, report: Report) -> str:
    """The text of a file, gzipped or not, with every line ending in a plain newline."""
    from charset_normalizer import from_bytes

    content = path.read_bytes()
    if content.startswith(_GZIP):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}.") from error
    # Ids are not prose, so give the library's language statistics nothing to judge: the first
    # encoding that fits every byte wins.
    match = from_bytes(
        content, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    text = str(match or "")
    if match is None or text.count("\0", 0, 1024) > 8:
        raise InputError(
            f"{path} is neither Parquet nor readable text. Unpack an archive, save a workbook as "
            "CSV, and convert text to UTF-8."
        )
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    if not match.encoding.startswith("utf"):
        notify(
            report,
            f"{path.name} is not UTF-8, and was read as Western European text ({match.encoding}). "
            "If its letters look wrong, save it as UTF-8.",
        )
    # Files joined end to end leave byte-order marks in the middle.
    text = text.replace("\ufeff", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text
