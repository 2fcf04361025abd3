"""Streams frames to a CSV or Parquet file."""

import gzip
import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from cfjax._base.errors import InputError
from cfjax._base.files import PathLike, replacing
from cfjax.data.database import database
from cfjax.data.escapes import escaped

_ROWS_AT_ONCE = 2**16
_PARQUET_MEMORY = "1GB"  # Rows beyond this wait on disk until the last has come.


def _cells(column: pd.Series) -> list[str]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
        return np.where(column.isna(), "", column.to_numpy().astype(str)).tolist()
    codes, distinct = column.factorize()
    texts = map(str, distinct.tolist())
    if not pd.api.types.is_numeric_dtype(column):
        texts = map(escaped, texts)
    return np.array([*texts, ""], object)[codes].tolist()


def write_csv(frames: Iterable[pd.DataFrame], file: IO[str], separator: str = ",") -> None:
    """Writes UTF-8. Text that a spreadsheet would take for a formula gets an apostrophe first."""
    if isinstance(file, io.TextIOWrapper):
        file.reconfigure(encoding="utf-8", newline="")
    for number, frame in enumerate(frames):
        if number == 0:
            names = (name if str(name).isidentifier() else escaped(str(name)) for name in frame)
            file.write(separator.join(names) + "\n")
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            columns = [
                _cells(part) for _, part in frame.iloc[start : start + _ROWS_AT_ONCE].items()
            ]
            file.write("\n".join(map(separator.join, zip(*columns, strict=True))) + "\n")


def _write_parquet(frames: Iterable[pd.DataFrame], draft: Path, path: PathLike) -> None:
    with database(f"Cannot write {path}", memory_limit=_PARQUET_MEMORY) as db:
        for number, frame in enumerate(frames):
            db.register("frame", frame)
            if number == 0:
                # A column without values does not show that it holds text.
                blank = [part.dtype.kind == "O" and part.isna().all() for _, part in frame.items()]
                names = (str(name).replace('"', '""') for name in frame)
                columns = ", ".join(
                    f'#{at + 1}{"::VARCHAR" * int(blank[at])} AS "{name}"'
                    for at, name in enumerate(names)
                )
                db.execute(f"CREATE TABLE result AS SELECT {columns} FROM frame LIMIT 0")
            db.execute("INSERT INTO result FROM frame")
        db.table("result").to_parquet(str(draft.absolute()), use_tmp_file=False)


def write_table(frames: Iterable[pd.DataFrame], path: PathLike) -> None:
    """Writes .parquet, .csv or .tsv (the last two perhaps .gz). A failure leaves the old file."""
    name = Path(path).name.lower()
    kind = Path(name.removesuffix(".gz")).suffix
    if kind not in ("", ".csv", ".tsv", ".txt") and not name.endswith((".parquet", ".pq")):
        raise InputError(f"Cannot write {path}: name a .csv, .tsv, .csv.gz or .parquet file.")
    with replacing(path) as draft:
        if kind in (".parquet", ".pq"):
            _write_parquet(frames, draft, path)
            return
        opener = gzip.open if name.endswith(".gz") else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            write_csv(frames, file, "\t" if kind == ".tsv" else ",")
