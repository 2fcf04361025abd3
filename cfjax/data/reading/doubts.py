"""Whether the first rows bear out the choice of the user and item columns."""

import re
from collections.abc import Callable, Sequence

from cfjax._base.errors import InputError
from cfjax.data.reading.columns import (
    ITEM,
    TIME,
    USER,
    VALUE,
    Role,
    Sample,
    Wanted,
    do_without_times,
    matches,
    spelling,
)
from cfjax.data.report import Report, notify

_MONTH = r"(?:\d\d?|[A-Za-z]{3,9})"
DATE = re.compile(
    rf"(?:(?:19|20)\d\d([-/.])\d\d?\1\d\d?|\d\d?([-/. ]){_MONTH}\2(?:19|20)?\d\d"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})(?:[T ,]+\d\d?:\d\d.*)?|\d\d?:\d\d:\d\d"
)
_DAY_NUMBER = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_UNIX_TIME = re.compile(r"(?:[6-9]|1[0-9]|2[01])[0-9]{8}(?:[0-9]{3}|[0-9]{6}|\.[0-9]+)?")
_PRODUCT = re.compile(
    r"B0[0-9A-Z]{8}|\d{9}X|97[89]-?\d[\d-]{9,12}|tt\d{7,8}"
    r"|(?i:(?:sku|item|prod|product|movie|i)[-_ ]?\d+)"
)
_PERSON = re.compile(
    r"[^@\s]+@[^@\s]+\.\w+|A[0-9A-Z]{12,27}|(?i:(?:user|cust|customer|u)[-_ ]?\d+)"
)
_NEGATIVE = re.compile(r"-\d+([.,]\d+)?")
_MOST_COLUMNS = 20
_LINE_NUMBER = re.compile(r"item(no|nr|num|number|idx|index)")


def check_choice(
    names: Sequence[str],
    has_header: bool,
    wanted: Wanted,
    chosen: dict[Role, int],
    sample: Sample,
    report: Report,
) -> None:
    """Refuses a doubtful choice. Without a header, it adds the times to `chosen`."""
    if ITEM not in wanted or USER not in wanted:
        return
    if TIME in wanted:
        _check_unused(names, has_header, chosen, sample, report)
    if not has_header:
        _check_positions(wanted, chosen, sample, len(names))
    elif wanted[ITEM] is None:
        free = ["" if at in chosen.values() else name for at, name in enumerate(names)]
        for rival in matches(free, ITEM, None)[:1]:
            cells = [sample(at) for at in (chosen[ITEM], rival)]
            _check_rival(names[chosen[ITEM]], names[rival], cells, report)


def _check_unused(
    names: Sequence[str], has_header: bool, chosen: dict[Role, int], sample: Sample, report: Report
) -> None:
    if "time_problem" in report or (has_header and TIME in chosen):
        return
    free = [at for at in range(min(len(names), _MOST_COLUMNS)) if at not in chosen.values()]
    cells = {at: set(filter(None, sample(at))) for at in free}
    dates = [at for at in free if TIME not in chosen and _are_times(cells[at])]
    if len(dates) == 1 and not has_header:
        chosen[TIME] = report["columns"]["time"] = dates[0]
        notify(report, f"Column {dates[0]} holds the times. Change that with {TIME.option}.")
    elif dates:
        listed = " or ".join(repr(names[at] if has_header else at) for at in dates)
        do_without_times(report, f"If column {listed} is the time, name it with {TIME.option}.")
    for at in free if not has_header and VALUE not in chosen else ():
        if cells[at] == {"0", "1"} or any(map(_NEGATIVE.fullmatch, cells[at])):
            notify(
                report,
                f"Every row counts as a like. If column {at} marks dislikes or returns, name it "
                f"with {VALUE.option}.",
            )


def _are_times(cells: set[str]) -> bool:
    shapes = (DATE, _DAY_NUMBER, _UNIX_TIME)
    return any(_mostly(cells, shape.fullmatch) for shape in shapes) and not _are_products(cells)


def _check_positions(wanted: Wanted, chosen: dict[Role, int], sample: Sample, width: int) -> None:
    users, items = (set(filter(None, sample(chosen[role]))) for role in (USER, ITEM))
    for role, cells in ((USER, users), (ITEM, items)):
        # Numbers that only look like times are ids, unless another column could be the item.
        may_be_times = role is ITEM and width > 2 and TIME not in chosen and _are_times(cells)
        if wanted[role] is None and (may_be_times or _mostly(cells, DATE.fullmatch)):
            raise InputError(
                f"There is no header, and column {chosen[role]} holds dates, such as "
                f"{min(cells)[:40]!r}. Name the columns by their positions from 0, with "
                f"{USER.option} and {ITEM.option}."
            )
    if wanted[USER] is None and wanted[ITEM] is None:
        if _are_products(users) and not _are_products(items):
            sign = "column 0 looks like product codes"
        elif _mostly(items, _PERSON.fullmatch) and not _mostly(users, _PERSON.fullmatch):
            sign = "column 1 looks like users"
        else:
            return
        raise InputError(
            f"There is no header, and {sign}. If the items come first, use --user_col=1 "
            "--item_col=0 (user_col=1, item_col=0); if not, --user_col=0 --item_col=1."
        )


def _check_rival(name: str, rival: str, cells: list[Sequence[str]], report: Report) -> None:
    """A column such as `item_no` may only number the lines of an order."""
    pairs = {pair for pair in zip(*cells, strict=True) if all(pair)}
    own, other = (len({pair[side] for pair in pairs}) for side in (0, 1))
    merges = bool(pairs) and len(pairs) >= 1.5 * own
    may_count = bool(_LINE_NUMBER.fullmatch(spelling(name)))
    if merges or (may_count and len(pairs) > min(own, other)):
        problem = (
            f"The columns {name!r} and {rival!r} do not match one to one, and either could be the "
            f"item. Choose with {ITEM.option}."
        )
        if may_count and (merges or (len(pairs) > max(own, other) and "1" in cells[0])):
            raise InputError(problem)
        notify(report, f"Using {name!r} as the item. {problem}")


def _mostly(cells: set[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(cell)) for cell in cells) > 0.8 * len(cells)


def _are_products(cells: set[str]) -> bool:
    # One number in ten has a right check digit by chance.
    return _mostly(
        cells, lambda cell: _PRODUCT.fullmatch(cell) or (len(cells) > 1 and _checks(cell))
    )


def _checks(code: str) -> bool:
    """Whether its check digit is that of an ISBN, an EAN or a UPC."""
    if not (code.isascii() and code.isdigit()):
        return False
    digits = [int(digit) for digit in reversed(code[:14])]
    if len(code) == 10:
        return sum(place * digit for place, digit in enumerate(digits, 1)) % 11 == 0
    return len(code) in (12, 13) and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0
