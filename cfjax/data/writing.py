"""Streams frames to a CSV or Parquet file."""

import gzip
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pandas as pd

from cfjax._base.errors import InputError
from cfjax._base.files import PathLike, replacing

# What a spreadsheet would run. A sign before a plain word, as in -6tvdu_Q or +4412, runs nothing.
_FORMULA = r"^(\s*=|[\t\r]|\s*[-+@][\w .-]*[^\w .-])"


def _as_text(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Series(distinct).astype("string").astype(object)
    return pd.Series(texts.replace(_FORMULA, r"'\1", regex=True).to_numpy()[codes], column.index)


def write_csv(frames: Iterable[pd.DataFrame], file: IO[str], separator: str = ",") -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    for number, frame in enumerate(frames):
        safe = pd.DataFrame({name: _as_text(column) for name, column in frame.items()})
        safe.to_csv(file, sep=separator, header=number == 0, index=False, lineterminator="\n")


def _write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    # A frame without rows does not show that its column holds text.
    fields = [f.with_type(pa.string()) if pa.types.is_null(f.type) else f for f in first.schema]
    with pq.ParquetWriter(path, pa.schema(fields)) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(writer.schema))


def write_table(frames: Iterable[pd.DataFrame], path: PathLike) -> None:
    """Writes .parquet, .csv or .tsv (the last two perhaps .gz). A failure leaves the old file."""
    name = Path(path).name.lower()
    kind = Path(name.removesuffix(".gz")).suffix
    if kind not in ("", ".csv", ".tsv", ".txt") and not name.endswith((".parquet", ".pq")):
        raise InputError(f"Cannot write {path}: name a .csv, .tsv, .csv.gz or .parquet file.")
    with replacing(path) as draft:
        if kind in (".parquet", ".pq"):
            _write_parquet(frames, draft)
            return
        opener = gzip.open if name.endswith(".gz") else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            write_csv(frames, file, "\t" if kind == ".tsv" else ",")
