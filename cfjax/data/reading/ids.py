"""A column of ids, as indices into a vocabulary. The rules look at distinct values only."""

import decimal
import itertools
import operator
import re
from typing import NamedTuple

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.escapes import unescaped
from cfjax.data.reading.cells import as_lists, flattened, is_record, objects, split_at
from cfjax.data.reading.columns import ID, ITEM, LISTS, USER, Role, spelling
from cfjax.data.reading.table import Table
from cfjax.data.reading.values import MISSING
from cfjax.data.report import notify
from cfjax.data.vocabulary import FLOAT_SPELLING, Vocabulary, id_text

# Spaces, no-break spaces, tabs, line breaks, and the NULs of fixed-width exports.
_PADDING = " \xa0\t\n\0"
_WHOLE = re.compile(rf"{FLOAT_SPELLING}|0|-?[1-9][0-9]*")
_NUMBER = re.compile(
    r"\s*[-+]?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,2})?\s*"
)
_ODDITIES = {
    re.compile(MISSING): "If it means missing, make it blank.",
    re.compile(r"\d([.,]\d+)?E\+\d\d"): (
        "A spreadsheet seems to have rounded it, which merges ids: export the column as text."
    ),
}


class Ids(NamedTuple):
    """Each entry's index into `ids`, or -1 where it is blank.

    `ids` are integers in order, then text in order. Where cells hold lists there is an entry for
    each of their ids, and `rows` gives its row.
    """

    codes: np.ndarray
    ids: np.ndarray
    rows: np.ndarray | None = None


def read_ids(table: Table, role: Role, lists: bool = False) -> Ids:
    """`lists` allows several ids in a cell."""
    (codes, values), rows = table.distinct(role), None
    entries = _lists_in(table, role, values) if lists else None
    if entries is not None:
        rows, codes, values = flattened(codes, entries)
    if values.dtype == object and any(isinstance(v, tuple) or is_record(v) for v in values[:1000]):
        raise InputError(
            f"The {table.describe(role)} holds a list or a record in each row. Give each id a row "
            f"of its own, or choose another column with {role.option}."
        )
    places, ids = _spelled(table, role, values)
    if len(places) and not np.array_equal(places, np.arange(len(places))):
        codes = np.append(places, -1).astype(np.int32)[codes]
    return Ids(codes, ids, rows)


def in_use(codes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, Vocabulary]:
    """Renumbers so that ids whose rows were all dropped leave the vocabulary."""
    used = np.zeros(len(ids), bool)
    used[codes] = True
    if not used.all():
        codes, ids = (np.cumsum(used, dtype=np.int32) - 1)[codes], ids[used]
    return codes, Vocabulary(ids)


def _lists_in(table: Table, role: Role, values: np.ndarray) -> list[tuple] | None:
    entries = as_lists(values)
    if entries is not None or values.dtype != object or table.exact:
        return entries
    few = set(map(str, values[:1000]))
    for separator in "|;,":
        joined = [text for text in few if separator in text]
        if joined and spelling(str(table.columns[role])) in LISTS:
            return split_at(values, separator)
        parts = [part for text in split_at(objects(joined), separator) for part in text]
        if 3 * len(joined) > len(few) and (few & set(parts) or 2 * len(set(parts)) <= len(parts)):
            notify(
                table.report,
                f"{min(joined)[:60]!r} in the {table.describe(role)} was kept as one id. If it "
                f"lists several, call the column '{role.name}s'.",
            )
    return None


def _spelled(table: Table, role: Role, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's index into the distinct ids, or -1 if it is blank; and those ids."""
    if values.dtype.kind in "uO" and len(values):
        whole = all(isinstance(v, int | np.integer) and not isinstance(v, bool) for v in values)
        if whole and -(2**63) <= min(values) <= max(values) < 2**63:
            values = values.astype(np.int64)
    if values.dtype.kind == "i":
        ids, places = np.unique(values.astype(np.int64), return_inverse=True)
        return places, ids
    if values.dtype.kind == "f":
        finite = np.isfinite(values)
        if (np.abs(values[finite]) > 2.0 ** (np.finfo(values.dtype).nmant + 1)).any():
            raise InputError(
                f"The {table.describe(role)} holds floats too large to tell neighbouring ids "
                "apart. Load it as integers or as text."
            )
        if (values[finite] % 1 == 0).all():
            places = np.full(len(values), -1)
            ids, places[finite] = np.unique(values[finite].astype(np.int64), return_inverse=True)
            return places, ids
        values = np.where(finite, values.astype(str), "")
    texts = _tidied(table, role, [v if type(v) is str else _text(v) for v in values.tolist()])
    distinct = sorted(dict.fromkeys(filter(None, texts)))
    ids = objects(distinct)
    numbers = {
        at: n for at, text in enumerate(distinct) if text < ":" and (n := _number(text)) is not None
    }
    if numbers:
        keys = np.zeros((2, len(ids)), np.int64)
        keys[1] = 1
        keys[0, list(numbers)], keys[1, list(numbers)] = list(numbers.values()), 0
        ids = ids[np.lexsort(keys)]
    if ids.tolist() == texts:
        return np.arange(len(ids)), ids
    index = {text: at for at, text in enumerate(ids.tolist())} | {"": -1}
    return np.fromiter(map(index.__getitem__, texts), np.int32, len(texts)), ids


def _text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else id_text(value)


def _number(text: str) -> int | None:
    """The integer by which an id sorts, if it is a number."""
    if len(text) < 19 and text.isascii() and text.isdigit():
        return int(text)
    if not _NUMBER.fullmatch(text):
        return None
    number = int(decimal.Decimal(text).to_integral_value(decimal.ROUND_HALF_UP))
    return number if -(2**63) <= number < 2**63 else None


def _tidied(table: Table, role: Role, texts: list[str]) -> list[str]:
    """Undoes what exports do to ids. A blank one becomes empty."""
    trimmed = list(map(str.strip, texts, itertools.repeat(_PADDING)))
    padded = sum(itertools.compress(map(operator.ne, texts, trimmed), trimmed))
    whole = not table.exact and all(map(_WHOLE.fullmatch, filter(None, trimmed)))
    # Blanks are padding when they surround numbers or most ids. Otherwise they are part of the id.
    if table.from_text and not table.exact and (whole or 2 * padded > sum(map(bool, trimmed))):
        texts, padded = trimmed, 0
    elif trimmed != texts:
        texts = [text if rest else "" for text, rest in zip(texts, trimmed, strict=True)]
    if whole:
        texts = [text[:-2] if text.endswith((".0", ",0")) else text for text in texts]
    elif table.from_text:
        texts = [unescaped(text) if text[:1] == "'" else text for text in texts]
    if role in (USER, ITEM, ID) and not table.exact and (padded or not whole):
        _notice_oddities(table, role, texts, bool(padded))
    return texts


def _notice_oddities(table: Table, role: Role, texts: list[str], some_padded: bool) -> None:
    suspects = [text for text in texts if len(text) < 5 or text[0] == "#" or "E+" in text]
    found = {advice: [*filter(odd.fullmatch, suspects)] for odd, advice in _ODDITIES.items()}
    if some_padded:
        found["Its spaces count as part of it."] = [t for t in texts if t != t.strip(_PADDING)]
    for advice, examples in found.items():
        if example := min(filter(None, examples), default=None):
            where = table.describe(role)
            notify(table.report, f"{example[:60]!r} in the {where} was kept as typed. {advice}")
