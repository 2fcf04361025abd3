"""The columns that tell a like from a dislike: values, kinds, flags and statuses."""

import re
from typing import NamedTuple

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.likes import is_against, kind_key
from cfjax.data.reading import columns
from cfjax.data.reading.cells import as_lists
from cfjax.data.reading.columns import KIND, LIKE, VALUE, VERDICT, Role, spelling
from cfjax.data.reading.ids import in_use, read_ids
from cfjax.data.reading.table import Table
from cfjax.data.reading.values import read_numbers
from cfjax.data.report import count_dropped, notify
from cfjax.data.vocabulary import id_text

_MOST_KINDS_FOUND, _MOST_KINDS = 50, np.iinfo(np.int16).max
_NO = re.compile(r"(?i)0+([.,]0+)?|false|f|no|n")
_YES = re.compile(r"(?i)1([.,]0+)?|true|t|yes|y")
_NEGATIVE = re.compile(
    r"(?i)\D{0,3}[-−]\W{0,2}[\d.,]*[1-9].*|\(\W{0,2}[\d.,]+\)|[\d.,]+-|negative|down|bad"
)


class Verdicts(NamedTuple):
    """For each row, its value and its kind; and the rows that other signs make no like."""

    values: np.ndarray | None
    min_value: float | None
    kinds: np.ndarray | None
    kind_names: tuple[str, ...]
    dislikes: dict[str, np.ndarray]


def read_verdicts(
    table: Table, keep: np.ndarray, given: dict[Role, bool], min_value: float | None, weighted: bool
) -> Verdicts:
    """Switches off in `keep` the rows that lack a value which `min_value` or `weighted` needs."""
    needed = min_value is not None or weighted
    values = _values(table, keep, given[VALUE], min_value, weighted)
    others = table.every(VERDICT)
    if given[VALUE] or needed:  # Then one amount was chosen, and its rivals have no say.
        others = [role for role in others if not _is_amount(table, role)]
    if values is None and VALUE in table:
        others.append(VALUE)
    others = [LIKE] if LIKE in table else others
    if values is not None and not needed:
        names = [table.columns[role] for role in (VALUE, *others)]
        if LIKE in table or names in (["value", "like"], ["weight", "like"]):  # as cfjax writes
            min_value = min(0.0, float(np.nanmin(values, initial=0))) or None
        else:
            min_value = _least_like(table, values[keep])
    return Verdicts(values, min_value, *_kinds(table, keep, given[KIND]), _dislikes(table, others))


def _values(
    table: Table, keep: np.ndarray, given: bool, min_value: float | None, weighted: bool
) -> np.ndarray | None:
    report, needed = table.report, min_value is not None or weighted
    if VALUE not in table:
        if min_value is not None and not table.habits:
            raise InputError(
                f"min_value= / --min_value needs a column: name it with {VALUE.option}."
            )
        if weighted and table.unused and not table.habits:
            names = ", ".join(map(repr, list(table.unused.values())[:20]))
            notify(
                report,
                "Found no value column, so a pair weighs its number of rows. To weigh by a column "
                f"({names}), name it with {VALUE.option}.",
            )
        return None
    if needed and not given and not table.habits:
        notify(report, f"Using the {table.describe(VALUE)}. Change that with {VALUE.option}.")
    try:
        values = read_numbers(table, VALUE, keep)
    except InputError:
        if needed:
            raise
        return None
    values = np.where(np.isfinite(values), values, np.nan)
    if needed:
        count_dropped(report, "no value", np.count_nonzero(keep & np.isnan(values)))
        keep &= ~np.isnan(values)
    return values


def _least_like(table: Table, values: np.ndarray) -> float | None:
    """1 for a column of only 0 and 1. On a wider scale, 0 may only mean "not rated"."""
    zeros, ones = np.count_nonzero(values == 0), np.count_nonzero(values == 1)
    is_flag = spelling(str(table.columns[VALUE])) in columns.FLAGS
    if zeros + ones == np.count_nonzero(values >= 0) and (is_flag or (zeros and ones)):
        return None if table.habits.get("zero_likes") else 1
    if zeros and not table.habits:
        table.report["zero_likes"] = True
        notify(
            table.report,
            f"The {table.describe(VALUE)} is 0 in {zeros:,} of the rows, which count as likes. If "
            "0 is a bad rating and not a missing one, set min_value= / --min_value.",
        )
    return None


def _is_amount(table: Table, role: Role) -> bool:
    name = spelling(str(table.columns[role]))
    return role != LIKE and not any(
        name in names for names in (columns.FLAGS, columns.AGAINST, columns.STATUSES)
    )


def _dislikes(table: Table, roles: list[Role]) -> dict[str, np.ndarray]:
    found, refusals = {}, {}
    for role in roles:
        name, (codes, values) = table.columns[role], table.distinct(role)
        if as_lists(values):
            raise InputError(f"The column {name!r} holds lists. Give each event a row of its own.")
        texts = [id_text(value).strip() for value in values.tolist()]
        yes, no = (np.array([bool(each.fullmatch(t)) for t in texts], bool) for each in (_YES, _NO))
        marks = np.array([is_against(text, whole=True) for text in texts], bool)
        usual = "" if role == LIKE else spelling(str(name))
        if usual in columns.AGAINST:
            marks |= yes
        elif usual not in columns.STATUSES:
            marks |= np.array([bool(_NEGATIVE.fullmatch(text)) for text in texts], bool)
            is_binary = all(yes | no | marks | np.array([not text for text in texts], bool))
            if is_binary and (yes.any() or not _is_amount(table, role)):
                refusals[repr(name)] = np.append(no, False)[codes]
            elif role == LIKE and not marks.any():
                raise InputError(f"The {table.describe(role)} must hold only 1 and 0.")
        found[f"a dislike or return in {name!r}"] = np.append(marks, False)[codes]
    if refusals:  # Of several flags, such as a click and a like, one yes is enough.
        found[f"0 in {' and '.join(refusals)}"] = np.all(list(refusals.values()), axis=0)
    return found


def _kinds(
    table: Table, keep: np.ndarray, given: bool
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    if KIND not in table:
        return None, ()
    codes, ids, _ = read_ids(table, KIND)
    spelled: dict[str, tuple[int, str]] = {}
    places = [
        spelled.setdefault(kind_key(name), (len(spelled), name.strip()))[0]
        for name in ("", *map(str, ids))
    ]
    names = np.array([name for _, name in spelled.values()], object)
    kinds = np.zeros(len(codes), np.int32)
    kinds[keep], used = in_use(np.array(places, np.int32)[codes[keep] + 1], names)
    if len(used) <= (_MOST_KINDS if given else _MOST_KINDS_FOUND):
        return kinds, tuple(used.ids.tolist())
    if given:
        raise InputError(
            f"The {table.describe(KIND)} has {len(used):,} values: too many for kinds."
        )
    del table.report["columns"]["kind"]
    return None, ()
