"""Finding the column that plays each role."""

import dataclasses
import numbers
import re
from collections.abc import Mapping, Sequence

from cfjax._base.errors import InputError
from cfjax.data.report import Report, notify

Column = str | int | None


@dataclasses.dataclass(frozen=True)
class Role:
    """What a column is for.

    Attributes:
      name: `user` is set by `user_col=`.
      usual: groups of usual names, likeliest first. Two columns in one group are ambiguous.
      position: where a table without a header has it; None if the role is optional.
    """

    name: str
    usual: tuple[frozenset[str], ...]
    position: int | None = None

    @property
    def option(self) -> str:
        return f"{self.name}_col= / --{self.name}_col"


Wanted = Mapping[Role, Column]


def _names(stems: str, endings: str = "") -> frozenset[str]:
    return frozenset(stem + end for stem in stems.split() for end in endings.split() or [""])


_ID = "id no nr num number key code idx index uuid"
_PEOPLE = "user customer cust client visitor member reviewer buyer shopper person player reader"
_THINGS = (
    "item product prod article movie film book song track artist game app video news business "
    "venue recipe anime course content"
)
_EVENTS = "event order invoice purchase transaction review rating visit view click created"
_ITEM_IDS = _names(_THINGS, _ID) | _names("iid sku skuid stockcode asin isbn ean upc")
_ITEM_NAMES = _names(_THINGS, "name title") | _names("title")

USER = Role(
    "user",
    (
        _names(_PEOPLE, _ID) | _names("uid"),
        _names(_PEOPLE),
        _names(_PEOPLE, "name email") | _names("account session", _ID) | _names("email session"),
    ),
    position=0,
)
ITEM = Role("item", (_ITEM_IDS, _names(_THINGS), _ITEM_NAMES), position=1)
TIME = Role(
    "time",
    (
        _names("timestamp datetime ts unixtime unixreviewtime")
        | _names(_EVENTS, "timestamp datetime ts"),
        _names("date tdat createdat orderedat purchasedat") | _names(_EVENTS, "date"),
        _names("time") | _names(_EVENTS, "time"),
    ),
)
VALUE = Role(
    "value",
    (_names("weight value rating bookrating stars score quantity qty count plays playcount"),),
)
ID = Role("id", (_ITEM_IDS, _names("id"), _names(_THINGS)), position=0)
NAME = Role("name", (_ITEM_NAMES, _names("name"), _names("description label")), position=1)
RANK = Role("rank", (_names("rank"), _names("ranking position")))
SCORE = Role("score", (_names("score"), _names("prediction pred relevance similarity rating")))


def _spelling(name: str) -> str:
    """`Customer ID`, `customer_id` and RecBole's `customer_id:token` all give `customerid`."""
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", name.casefold())


def _matches(names: Sequence[str], role: Role, given: Column) -> list[int]:
    """The columns with the given name, or else with the role's likeliest usual name."""
    spellings = [_spelling(name) for name in names]
    groups = role.usual
    if isinstance(given, str):
        if given in names:
            return [index for index, name in enumerate(names) if name == given]
        groups = (frozenset({_spelling(given)} - {""}),)
    for group in groups:
        if found := [index for index, name in enumerate(spellings) if name in group]:
            return found
    return []


def known_names(row: Sequence[str], wanted: Wanted) -> int:
    """How much a row looks like a header: 1 for a usual name, 2 for one that was asked for."""
    asked = {role: given for role, given in wanted.items() if not re.fullmatch(r"\d+", str(given))}
    return sum(
        2
        if asked.get(role) and _matches(row, role, asked[role])
        else bool(_matches(row, role, None))
        for role in wanted
    )


def choose_columns(
    names: Sequence[str], has_header: bool, wanted: Wanted, report: Report
) -> dict[Role, int]:
    """The position of each role's column. An optional role without one is left out."""
    listing = _listing(names, has_header)
    titles = list(names) if has_header else [""] * len(names)
    chosen = {
        role: _given_column(titles, role, given, listing)
        for role, given in wanted.items()
        if given is not None
    }
    for role in [role for role in wanted if role not in chosen]:
        free = [index for index in range(len(names)) if index not in chosen.values()]
        found = [free[at] for at in _matches([titles[index] for index in free], role, None)]
        if not has_header and role.position is not None:
            found = [role.position] if role.position in free else free[:1]
        if len(found) == 1:
            chosen[role] = found[0]
        elif found:
            rivals = " or ".join(repr(names[index]) for index in found)
            problem = f"The {role.name} column could be {rivals}. Choose with {role.option}."
            if role is not TIME:
                raise InputError(f"{problem} {listing}")
            do_without_times(report, problem)
        elif role.position is not None:
            raise InputError(f"Found no {role.name} column. Name it with {role.option}. {listing}")
    first, second = (role for role in wanted if role.position is not None)
    if chosen[first] == chosen[second]:
        raise InputError(f"{first.option} and {second.option} are the same column. {listing}")
    if not has_header and None in (wanted[first], wanted[second]):
        notify(
            report,
            f"No header found: column {chosen[first]} is the {first.name} and column "
            f"{chosen[second]} the {second.name}. Change that with {first.option} and "
            f"{second.option}.",
        )
    report["columns"] = {
        role.name: names[chosen[role]] if has_header else chosen[role]
        for role in wanted
        if role in chosen
    }
    return chosen


def do_without_times(report: Report, problem: str) -> None:
    """Keeps the trouble with a time column that nobody asked for, until a split needs it."""
    report["columns"].pop("time", None)
    report["time_problem"] = problem
    notify(report, f"Times were left out; only a split by time needs them. {problem}")


def _given_column(names: Sequence[str], role: Role, given: Column, listing: str) -> int:
    found = _matches(names, role, given) if isinstance(given, str) else []
    if not found and isinstance(given, str | numbers.Integral) and str(given).isdecimal():
        found = [index for index in range(len(names)) if index == int(given)]
    if len(found) != 1:
        fault = "matches several columns; give a position" if found else "is not a column"
        raise InputError(f"{given!r} ({role.option}) {fault}. {listing}")
    return found[0]


def _listing(names: Sequence[str], has_header: bool) -> str:
    shown = ", ".join(f"{index}: {name[:40]!r}" for index, name in enumerate(names[:50]))
    lead = "The columns are" if has_header else "There is no header, and the columns start"
    return f"{lead} {shown}{', ...' if len(names) > 50 else ''}."
