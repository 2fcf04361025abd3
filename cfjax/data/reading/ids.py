"""A column of ids, as indices into a vocabulary."""

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.reading.columns import Role
from cfjax.data.reading.sources import Table
from cfjax.data.reading.values import MISSING
from cfjax.data.report import count_dropped, notify
from cfjax.data.vocabulary import FLOAT_SPELLING, Vocabulary

_EXACT_BELOW = {"float": 2**24, "double": 2**53}
_NESTED = ("list", "array", "struct", "map", "union")
_EXCEL_ROUNDED = r"\d([.,]\d+)?E\+\d\d"
# Spaces, no-break spaces, tabs, line breaks, and the NULs of fixed-width exports.
_TRIMMED = "trim(id, ' ' || chr(160) || chr(9) || chr(10) || chr(0))"


def read_ids(table: Table, role: Role, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's index and the distinct ids: integers in order, then text in order.

    Rows with a blank id are counted, and switched off in `keep`.
    """
    db = table.db
    as_integers = _spell(table, role)
    _notice_oddities(table, role)
    db.execute(
        """CREATE OR REPLACE TABLE coded AS SELECT raw, id,
        (dense_rank() OVER (ORDER BY try_cast(id AS BIGINT) NULLS LAST, id) - 1)::INTEGER AS code
        FROM spelled"""
    )
    found = db.execute(f"SELECT code, id{'::BIGINT' * as_integers} AS id FROM coded").fetchnumpy()
    ids = np.empty(np.max(found["code"], initial=-1) + 1, np.int64 if as_integers else object)
    ids[found["code"]] = found["id"]
    matched = db.execute(
        f'SELECT log.rowid AS place, code FROM log JOIN coded ON log."{role.name}" = raw'
    ).fetchnumpy()
    codes = np.full(len(keep), -1, np.int32)
    codes[matched["place"]] = matched["code"]
    count_dropped(table.report, f"no {role.name}", int(np.count_nonzero(keep & (codes < 0))))
    keep &= codes >= 0
    return codes, ids


def in_use(codes: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, Vocabulary]:
    """Renumbers so that ids whose rows were all dropped leave the vocabulary."""
    used = np.zeros(len(ids), bool)
    used[codes] = True
    if not used.all():
        codes, ids = (np.cumsum(used, dtype=np.int32) - 1)[codes], ids[used]
    return codes, Vocabulary(ids)


def _spell(table: Table, role: Role) -> bool:
    """Makes the table `spelled` of each distinct value, `raw`, with its text, `id`.

    Returns whether the ids are integers, and not text.
    """
    kind, db = table.type_of(role), table.db
    if kind in _NESTED:
        raise InputError(
            f"The {table.describe(role)} holds a {kind} in each row. Give each id a row of its "
            f"own, or choose another column with {role.option}."
        )
    is_float = kind in _EXACT_BELOW
    db.execute(
        f"""CREATE OR REPLACE TABLE spelled AS SELECT raw, raw::VARCHAR AS id
        FROM (SELECT DISTINCT "{role.name}" AS raw FROM log)"""
    )
    # As a WHERE above, this test would be run on every row of the log.
    blank = "NOT isfinite(raw)" if is_float else f"{_TRIMMED} = ''"
    db.execute(f"DELETE FROM spelled WHERE raw IS NULL OR {blank}")
    if is_float and _example(table, f"abs(raw) > {_EXACT_BELOW[kind]}"):
        raise InputError(
            f"The {table.describe(role)} holds floats too large to tell neighbouring ids apart. "
            "Load it as integers or as text."
        )
    whole = not _example(
        table, f"NOT regexp_full_match({_TRIMMED}, '{FLOAT_SPELLING}|0|-?[1-9][0-9]*')"
    )
    # Blanks are padding when they surround numbers or most ids. Otherwise they are part of the id.
    if table.from_text:
        padded = f"(SELECT avg((id <> {_TRIMMED})::INTEGER) > 0.5 FROM spelled)"
        db.execute(f"UPDATE spelled SET id = {_TRIMMED} WHERE {whole} OR {padded}")
    if whole:
        db.execute("UPDATE spelled SET id = id[:-3] WHERE suffix(id, '.0') OR suffix(id, ',0')")
    is_number = is_float or kind.endswith(("int", "integer", "decimal"))
    return whole and is_number and not _example(table, "try_cast(id AS BIGINT) IS NULL")


def _notice_oddities(table: Table, role: Role) -> None:
    oddities = {
        f"regexp_full_match(id, '{MISSING}')": "If it means missing, make it blank.",
        f"regexp_full_match(id, '{_EXCEL_ROUNDED}')": (
            "A spreadsheet seems to have rounded it, which merges ids: export the column as text."
        ),
        f"id <> {_TRIMMED}": "Its spaces count as part of it.",
    }
    for condition, advice in oddities.items():
        if role.name != "name" and (odd := _example(table, condition)):
            notify(
                table.report,
                f"{odd[:60]!r} in the {table.describe(role)} was kept as typed. {advice}",
            )


def _example(table: Table, condition: str) -> str | None:
    return table.db.execute(f"SELECT min(id) FROM spelled WHERE {condition}").fetchall()[0][0]
