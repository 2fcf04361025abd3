"""Which items each person may be shown. The rules apply before the top K is taken."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cfjax._base.cached import cached
from cfjax._base.errors import InputError
from cfjax.data import Interactions, Vocabulary
from cfjax.data.forms import entries_of, is_matrix
from cfjax.graph.rows import Rows
from cfjax.scoring.ranking import Only
from cfjax.serving import ids
from cfjax.serving.catalogue import Columns


class Rules(NamedTuple):
    """The filters of `ranking.top_k_blocks`."""

    allowed: np.ndarray
    hidden: Rows | None = None
    only: Only | None = None

    def take(self, places: np.ndarray) -> "Rules":
        """For the people at some places in the request."""
        only = self.only and Only(self.only.limited[places], self.only.items.take(places))
        return Rules(self.allowed, self.hidden and self.hidden.take(places), only)


@dataclasses.dataclass
class Audience:
    """The `labels` of a request's people, unless `anonymous`, and the `known` ids of their kind."""

    labels: np.ndarray
    known: Vocabulary
    anonymous: bool

    @cached
    def asked(self) -> Vocabulary:
        return Vocabulary(self.labels)


class _Pairs(NamedTuple):
    """The people whom a rule names, and for each entry its owner's place in them and its item."""

    named: np.ndarray
    owners: np.ndarray
    items: np.ndarray


def rules_of(
    items: Vocabulary,
    columns: Columns,
    audience: Audience,
    *,
    allow: Any = None,
    deny: Any = None,
    allow_where: Any = None,
    deny_where: Any = None,
    **others: Any,
) -> Rules:
    """An item must pass them all. Unknown items and values are reported, and ignored."""
    for name in others:
        raise InputError(f"A list takes no option {name}. See help(cfjax.Recommender).")
    allowed, own = np.ones(len(items), bool), {}
    for name, rule in (("allow", allow), ("deny", deny)):
        if rule is None:
            continue
        found = _parsed(rule, name, items, audience)
        if isinstance(found, _Pairs):
            own[name] = _by_person(found, name, len(items), audience, columns)
        else:
            allowed &= found if name == "allow" else ~found
    for name, rule in (("allow_where", allow_where), ("deny_where", deny_where)):
        for attribute, values in by_attribute(rule, name).items():
            found = _having(columns, attribute, values)
            allowed &= found if name == "allow_where" else ~found
    return Rules(allowed, own["deny"].items if "deny" in own else None, own.get("allow"))


def by_attribute(rule: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(rule, Mapping | None):
        raise InputError(f'{name} maps attributes to values, as in {{"category": ...}}.')
    return rule or {}


def _having(columns: Columns, attribute: str, wanted: Any) -> np.ndarray:
    """A mask of the items that have any of these values."""
    column = columns[attribute]
    wanted = list(wanted) if ids.is_collection(wanted) else [wanted]
    truths = {str(each) for each in wanted if isinstance(each, bool | np.bool_)}
    wanted = [each for each in wanted if not isinstance(each, bool | np.bool_)]
    chosen = np.zeros(len(column.names) + 1, bool)
    for truth in truths:  # a table may spell one in several ways
        chosen[column.names.lookup([truth, truth.lower(), truth.upper(), int(truth == "True")])] = (
            True
        )
    chosen[ids.lookup(column.names, wanted, f"{attribute} value", "skip", "ignored")] = True
    mask = np.zeros(column.values.shape[0], bool)
    mask[column.values.owners[chosen[column.values.columns]]] = True
    return mask


def _parsed(rule: Any, name: str, items: Vocabulary, audience: Audience) -> np.ndarray | _Pairs:
    """A mask of items, or each person's own."""
    shape, people = getattr(rule, "shape", ()), audience.known
    if isinstance(rule, Interactions) and not rule.bare:
        columns = _indices(rule.items.ids, name, items)[rule.events.items]
        return _Pairs(rule.users.ids, rule.events.users, columns)
    if isinstance(rule, Interactions) or is_matrix(rule) or _is_square_mask(rule, items):
        return _of_matrix(getattr(rule, "seen", rule), name, items, people)
    if ids.is_table(rule) and not isinstance(rule, np.ndarray) and shape[1:] != (1,):
        try:
            owners, listed = ids.pairs_of(rule)
        except InputError as error:
            advice = "needs a user_id and an item_id. For everyone, give only the item ids"
            raise InputError(f"A table as {name} {advice}. {error}") from None
        return _Pairs(owners, np.arange(len(owners)), _indices(listed, name, items))
    if hasattr(rule, "index") and len(shape) == 1:
        rule = _of_series(rule, items, people)
    if not isinstance(rule, Mapping):
        return _mask(rule, name, items)
    if rule and all(isinstance(value, bool | np.bool_) for value in rule.values()):
        return _mask([item for item, value in rule.items() if value], name, items)
    return _of_mapping(rule, name, items, audience)


def _of_mapping(
    rule: Mapping[Any, Any], name: str, items: Vocabulary, audience: Audience
) -> _Pairs:
    named, values = Vocabulary(list(rule)).ids, list(rule.values())
    asked = audience.asked.lookup(named) >= 0
    no_users = len(named) and not asked.any() and (audience.known.lookup(named) < 0).all()
    if no_users and (items.lookup(named) >= 0).all() and not any(map(ids.is_collection, values)):
        raise InputError(f"The keys of {name} are items. Give a list of them, or items by user.")
    rows = [_listed(values[at], items) for at in np.flatnonzero(asked)]
    owners = np.repeat(np.flatnonzero(asked), [len(row) for row in rows])
    return _Pairs(named, owners, _indices([item for row in rows for item in row], name, items))


def _is_square_mask(rule: Any, items: Vocabulary) -> bool:
    return isinstance(rule, np.ndarray) and rule.ndim == 2 and rule.shape[1] == len(items) > 1


def _of_matrix(matrix: Any, name: str, items: Vocabulary, people: Vocabulary) -> Any:
    if matrix.shape in ((len(items),), (1, len(items))) and len(people) != 1:
        return np.ravel(matrix.todense() if is_matrix(matrix) else matrix) != 0
    if matrix.shape != (len(people), len(items)):
        raise InputError(
            f"A matrix as {name} needs the shape {len(people), len(items)}, not {matrix.shape}."
        )
    entries = entries_of(matrix)
    return _Pairs(people.ids, entries.row[entries.data != 0], entries.col[entries.data != 0])


def _of_series(series: Any, items: Vocabulary, people: Vocabulary) -> Any:
    """A Series goes by its labels if it holds lists, labelled truths, or items by person."""
    first = next(iter(series), None)
    if ids.is_collection(first):
        return series.to_dict()
    if isinstance(first, bool | np.bool_):
        counted = np.array_equal(series.index, np.arange(len(series)))
        if counted and not ids.is_labelled(series) and items != Vocabulary.range(len(series)):
            raise InputError(
                "A Series of truths needs item ids as its index. If it is in the order of "
                "rec.data.items, give .to_numpy()."
            )
        return series.fillna(False).astype(bool).to_dict()
    if ids.is_labelled(series) and (people.lookup(series.index) >= 0).any():
        if series.index.name not in ("user_id", "user"):
            raise InputError(
                "The index of this Series holds user ids. Give .tolist() for one rule for "
                "everyone, or a frame of user_id and item_id for each user's own."
            )
        return series.groupby(level=0).agg(list).to_dict()
    return series


def _listed(given: Any, items: Vocabulary) -> Any:
    row = ids.as_row(given, items, "item")
    return ids.as_list(given, "item") if row is None else items.ids[row != 0]


def _indices(listed: Any, name: str, items: Vocabulary) -> np.ndarray:
    noun = "allowed item" if name == "allow" else "denied item"
    return ids.lookup(items, listed, noun, "skip", "ignored")


def _mask(given: Any, name: str, items: Vocabulary) -> np.ndarray:
    if (row := ids.as_row(given, items, "item")) is not None:
        return row != 0
    mask = np.zeros(len(items) + 1, bool)
    mask[_indices(ids.as_list(given, "item"), name, items)] = True
    return mask[:-1]


def _by_person(pairs: _Pairs, name: str, width: int, audience: Audience, columns: Columns) -> Only:
    """Each requested person's items, and whether the rule names them at all."""
    if audience.anonymous:
        raise InputError(f"This history has no user id, so {name} cannot go by user. Give items.")
    asked, places = audience.asked, audience.asked.lookup(pairs.named)
    absent = pairs.named[places < 0]
    strangers = dict.fromkeys(absent[audience.known.lookup(absent) < 0].tolist())
    for key in strangers.keys() & columns.names:
        raise InputError(f"{key!r} is an attribute, not a user. Give it as {name}_where.")
    ids.report_unknown(list(strangers), f"{name} key", "skip", "ignored")
    owners = places[pairs.owners].astype(np.int64)
    keys = np.unique((owners << 32 | pairs.items)[(owners >= 0) & (pairs.items >= 0)])
    starts = keys.searchsorted(np.arange(len(asked) + 1) << 32).astype(np.int32)
    rows = Rows(starts, keys.astype(np.int32), np.ones(len(keys), np.float32), width)
    own = asked.lookup(asked.ids)  # someone who is asked for twice has one place
    return Only(np.isin(own, places), rows.take(own))
