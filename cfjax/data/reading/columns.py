"""Finding the column that plays each role."""

import dataclasses
import functools
import numbers
import re
from collections.abc import Callable, Mapping, Sequence

from cfjax._base.errors import InputError
from cfjax.data.report import Report, notify

Column = str | int | None
Sample = Callable[[int], Sequence[str]]  # A column's first cells as text, by its position.


@dataclasses.dataclass(frozen=True)
class Role:
    """What a column is for. Roles with one name are equal.

    Attributes:
      name: `user` is set by `user_col=`.
      usual: groups of usual names, likeliest first. Two columns in one group are ambiguous.
      position: where a table without a header has it.
      required: whether a table must have it.
      lenient: whether to do without it when it is ambiguous.
      many: whether it takes every free column with a usual name, or all if it has none. Those
        get the roles `name_0`, `name_1`, ... by their positions.
    """

    name: str
    usual: tuple[frozenset[str], ...] = dataclasses.field(default=(), compare=False)
    position: int | None = dataclasses.field(default=None, compare=False)
    required: bool = dataclasses.field(default=False, compare=False)
    lenient: bool = dataclasses.field(default=False, compare=False)
    many: bool = dataclasses.field(default=False, compare=False)

    @property
    def option(self) -> str:
        return f"{self.name}_col= / --{self.name}_col"

    def preferring(self, column: Column) -> "Role":
        """This role, looking first at a column that may not be there."""
        if isinstance(column, str):
            return dataclasses.replace(self, usual=(frozenset({spelling(column)}), *self.usual))
        return self if column is None else dataclasses.replace(self, position=column)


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
_ITEM_CODES = _names("lineitem variant product item", "sku") | _names("barcode gtin")
_ITEM_NAMES = _names(f"{_THINGS} lineitem", "name title") | _names("title")
_DESCRIPTIONS = _names(f"{_THINGS} lineitem", "description desc")
_AMOUNTS = _names(
    "weight value rating bookrating stars score quantity qty count plays playcount lineitemquantity"
)
# Columns that say yes or no to a like, that say yes to its opposite, and that may name either.
FLAGS = _names("label like liked click clicked relevant recommended vote feedback thumbs reward")
FLAGS |= _names("target outcome positive purchased bought")
FLAGS |= _names("is", "like liked click clicked relevant recommended")
AGAINST = _names("return returned refund refunded dislike disliked cancelled canceled skipped")
AGAINST |= _names("is", " ".join(AGAINST))
STATUSES = _names("type status reaction orderstatus financialstatus ordertype linetype")
_OTHER_AMOUNTS = _names("overall userrating reviewscore starrating units amount")
_OTHER_AMOUNTS |= _names("order item product", "quantity qty") | _names(
    "quantity qty", "ordered sold"
)
LISTS = _names(f"{_THINGS} {_PEOPLE} sku", "s ids list") | _names("basket history recommendations")

USER = Role(
    "user",
    (
        _names(_PEOPLE, _ID) | _names("uid"),
        _names(_PEOPLE),
        _names(_PEOPLE, "name email") | _names("account session", _ID) | _names("email session"),
        _names(_PEOPLE, "s ids"),
    ),
    position=0,
    required=True,
)
ITEM = Role(
    "item",
    (
        *(_ITEM_IDS, _names(_THINGS), _ITEM_CODES, _ITEM_NAMES, _DESCRIPTIONS),
        LISTS - _names(_PEOPLE, "s ids list"),
        _names("description"),
    ),
    position=1,
    required=True,
)
TIME = Role(
    "time",
    (
        _names("timestamp datetime ts unixtime unixreviewtime")
        | _names(_EVENTS, "timestamp datetime ts"),
        _names("date tdat createdat orderedat purchasedat") | _names(_EVENTS, "date"),
        _names("time") | _names(_EVENTS, "time"),
    ),
    lenient=True,
)
VALUE = Role("value", (_AMOUNTS, _OTHER_AMOUNTS, FLAGS))
# Where no option asks for values, flags are verdicts, and so are amounts that rival each other.
UNASKED_VALUE = Role("value", VALUE.usual[:2], lenient=True)
KIND = Role(
    "kind",
    (
        _names(
            "event action behavior behaviour interaction activity transaction", "type kind name"
        ),
        _names("kind event action behavior behaviour interaction activity"),
    ),
    lenient=True,
)
LIKE = Role("like")
# Further columns that may show an event to be no like.
VERDICT = Role("verdict", (_AMOUNTS | _OTHER_AMOUNTS | FLAGS | AGAINST | STATUSES,), many=True)
ORDER = Role(
    "order",
    (
        _names("order invoice receipt transaction basket", _ID) | _names("order invoice"),
        _names("name"),
    ),
    lenient=True,
)
ID = Role("id", (_ITEM_IDS, _names("id"), _names(_THINGS), _ITEM_CODES), position=0, required=True)
NAME = Role(
    "name",
    (_ITEM_NAMES, _names("name"), _names("description label") | _DESCRIPTIONS),
    position=1,
    required=True,
)
ATTRIBUTE = Role("attribute", many=True)
RANK = Role("rank", (_names("rank"), _names("ranking position")))
SCORE = Role(
    "score",
    (
        _names("score"),
        _names("prediction pred predicted est estimate probability")
        | _names("predicted pred", "rating score"),
        _names("relevance similarity rating"),
    ),
)
_MOST_OF_A_ROLE = 300
_UNREPORTED = (ORDER, VERDICT, ATTRIBUTE)


@functools.lru_cache(1024)
def spelling(name: str) -> str:
    """`Customer ID`, `customer_id` and RecBole's `customer_id:token` all give `customerid`."""
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", name.casefold())


def matches(names: Sequence[str], role: Role, given: Column) -> list[int]:
    """The columns with the given name, or else with the role's likeliest usual name."""
    spellings = [spelling(name) for name in names]
    groups = role.usual
    if isinstance(given, str):
        if given in names:
            return [index for index, name in enumerate(names) if name == given]
        groups = (frozenset({spelling(given)} - {""}),)
    for group in groups:
        if found := [index for index, name in enumerate(spellings) if name in group]:
            return found
    return []


def known_names(row: Sequence[str], wanted: Wanted) -> int:
    """How much a row looks like a header: 1 for a usual name, 2 for one that was asked for."""
    asked = {role: given for role, given in wanted.items() if not re.fullmatch(r"\d+", str(given))}
    return sum(
        2 if asked.get(role) and matches(row, role, asked[role]) else bool(matches(row, role, None))
        for role in wanted
        if role not in (*_UNREPORTED, KIND)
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
        taken = set(chosen.values())
        free = [index for index in range(len(names)) if index not in taken]
        found = [free[at] for at in matches([titles[index] for index in free], role, None)]
        if not has_header and role.position is not None:
            found = [role.position] if role.position in free else free[: role.required]
        if role.many:
            found = found if role.usual else free
            if len(found) > _MOST_OF_A_ROLE:
                raise InputError(
                    f"{len(found):,} {role.name} columns are too many; the limit is "
                    f"{_MOST_OF_A_ROLE}. List an item's tags in one cell, as in a|b|c."
                )
            chosen |= {Role(f"{role.name}_{at}"): at for at in found}
        elif len(found) == 1:
            chosen[role] = found[0]
        elif found:
            rivals = " or ".join(repr(names[index]) for index in found)
            problem = f"The {role.name} column could be {rivals}. Choose with {role.option}."
            if not role.lenient:
                raise InputError(f"{problem} {listing}")
            if role == TIME:
                do_without_times(report, problem)
            elif role == KIND:
                notify(report, f"Kinds of event were left out. {problem}")
        elif role.required:
            wide = " If each item has a column, use format='wide' / --format=wide." * (role == ITEM)
            raise InputError(
                f"Found no {role.name} column. Name it with {role.option}.{wide} {listing}"
            )
    needed = [role for role in wanted if role.required]
    options = " and ".join(role.option for role in needed)
    if len({chosen[role] for role in needed}) < len(needed):
        raise InputError(f"{options} are the same column. {listing}")
    if not has_header and any(wanted[role] is None for role in needed):
        places = " and ".join(f"column {chosen[role]} is the {role.name}" for role in needed)
        notify(report, f"No header found: {places}. Change that with {options}.")
    report["columns"] = {
        role.name: names[chosen[role]] if has_header else chosen[role]
        for role in wanted
        if role in chosen and role not in _UNREPORTED
    }
    return chosen


def do_without_times(report: Report, problem: str) -> None:
    """Keeps the trouble with a time column that nobody asked for, until a split needs it."""
    report["columns"].pop("time", None)
    report["time_problem"] = problem
    notify(report, f"Times were left out, so nothing can use order or trends. {problem}")


def _given_column(names: Sequence[str], role: Role, given: Column, listing: str) -> int:
    found = matches(names, role, given) if isinstance(given, str) else []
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
