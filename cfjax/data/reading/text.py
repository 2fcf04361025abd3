"""Bytes as text: the one decoder."""

import re
from pathlib import Path

from cfjax._base.errors import InputError
from cfjax._base.files import PathLike
from cfjax.data.report import Report, new_report, notify

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
_LINE_END = re.compile(r'(?<![^,\t\n])("(?:[^"]|"")*+")(?![^,\t\r\n])|\r\n?')


def read_text(path: PathLike) -> str:
    """The text of a file, with every line ending in a plain newline."""
    try:
        return decoded(Path(path).expanduser().read_bytes(), new_report(str(path)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def decoded(content: bytes, report: Report) -> str:
    from charset_normalizer import from_bytes

    # Ids are not prose, so give the library's language statistics nothing to judge: the first
    # encoding that fits every byte wins.
    match = from_bytes(
        content, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    text = "" if match is None else str(match)
    if match is None or len(_CONTROL.findall(text, 0, 1024)) > min(8, len(text) // 10):
        raise InputError(
            f"{report['source']} is not readable text, nor Parquet, a workbook or an archive that "
            "cfjax knows (gzip, bzip2, xz, zip, tar). Convert it to UTF-8 text."
        )
    if not match.encoding.startswith("utf"):
        notify(
            report,
            f"{Path(report['source']).name} is not UTF-8, and was read as Western European text "
            f"({match.encoding}). If its letters look wrong, save it as UTF-8.",
        )
    # Files joined end to end leave byte-order marks in the middle.
    if "\ufeff" in text:
        text = re.sub("(?<![^\r\n])\ufeff+", "", text)
    if "\r" not in text:
        return text
    if '"' in text and 0 <= text.find("\n") < text.find("\r"):
        # Lines end in \n here, so a \r between quotes is part of its cell.
        return _LINE_END.sub(lambda found: found[1] or "\n", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")
