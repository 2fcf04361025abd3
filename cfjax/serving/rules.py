"""Which items each person may be shown. The rules apply before the top K is taken."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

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


class Audience(NamedTuple):
    """The `labels` of a request's people, if they have ids, and the `known` ids of their kind."""

    labels: np.ndarray | None
    known: Vocabulary


class _Pairs(NamedTuple):
    """The people whom a rule names, and for each entry its owner's place in them and its item."""

    named: Any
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
        found = _parsed(rule, name, items, audience.known)
        if isinstance(found, _Pairs):
            own[name] = _by_person(found, name, items, audience, columns)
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


def _parsed(rule: Any, name: str, items: Vocabulary, people: Vocabulary) -> np.ndarray | _Pairs:
    """A mask of items, or each person's own."""
    shape = getattr(rule, "shape", ())
    if isinstance(rule, Interactions) and not rule.bare:
        columns = _indices(rule.items.ids, name, items)[rule.events.items]
        return _Pairs(rule.users.ids, rule.events.users, columns)
    if isinstance(rule, Interactions) or is_matrix(rule) or _is_square_mask(rule, items):
        return _of_matrix(getattr(rule, "seen", rule), name, items, people)
    if isinstance(rule, os.PathLike) or (hasattr(rule, "columns") and shape[1] > 1):
        owners, listed = ids.pairs_of(rule)
        return _Pairs(owners, np.arange(len(owners)), _indices(listed, name, items))
    if hasattr(rule, "index") and len(shape) == 1:
        rule = _of_series(rule, items, people)
    if not isinstance(rule, Mapping):
        return _mask(rule, name, items)
    if rule and all(isinstance(value, bool | np.bool_) for value in rule.values()):
        return _mask([item for item, value in rule.items() if value], name, items)
    rows = [_listed(value, items) for value in rule.values()]
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    listed = [item for row in rows for item in row]
    return _Pairs(list(rule), owners, _indices(listed, name, items))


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
        by_label = ids.is_labelled(series) or not counted
        return series.fillna(False).astype(bool).to_dict() if by_label else series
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


def _by_person(
    pairs: _Pairs, name: str, items: Vocabulary, audience: Audience, columns: Columns
) -> Only:
    """Each requested person's items, and whether the rule names them at all."""
    if audience.labels is None:
        raise InputError(f"This history has no user id, so {name} cannot go by user. Give items.")
    asked = Vocabulary(audience.labels)
    places = asked.lookup(pairs.named)
    absent = [pairs.named[at] for at in np.flatnonzero(places < 0)]
    strangers = [absent[at] for at in np.flatnonzero(audience.known.lookup(absent) < 0)]
    for key in set(strangers).intersection(columns.names):
        raise InputError(f"{key!r} is an attribute, not a user. Give it as {name}_where.")
    if (
        len(strangers) == len(places) > 0
        and (items.lookup(strangers) >= 0).all()
        and (pairs.items < 0).all()
    ):
        raise InputError(f"The keys of {name} are items. Give a list of them, or items by user.")
    ids.report_unknown(list(dict.fromkeys(strangers)), f"{name} key", "skip", "ignored")
    owners = places[pairs.owners].astype(np.int64)
    keys = np.unique((owners << 32 | pairs.items)[(owners >= 0) & (pairs.items >= 0)])
    starts = keys.searchsorted(np.arange(len(asked) + 1) << 32).astype(np.int32)
    rows = Rows(starts, keys.astype(np.int32), np.ones(len(keys), np.float32), len(items))
    own = asked.lookup(audience.labels)  # someone who is asked for twice has one place
    return Only(np.isin(own, places), rows.take(own))
