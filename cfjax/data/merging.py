"""Taking new events into a log without sorting it again."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.events import Events, check_size, ranges, starts_of
from cfjax.data.likes import kind_key, weigh
from cfjax.data.report import new_report

if TYPE_CHECKING:
    from cfjax.data.interactions import Interactions

_FEW = 256  # Up to here, joining slices is quicker than `np.insert`.


def merge(log: Interactions, more: Interactions) -> tuple[Interactions, Interactions]:
    """See `Interactions.merged`."""
    if more.bare and not log.bare:
        more = more.reindex(log.users, log.items)
    users, items = log.users.extended(more.users), log.items.extended(more.items)
    check_size(len(users), len(items), log.events.size + more.events.size)
    kinds, kind_names = _kinds(log, more)
    values = more.events.values if log.events.values is not None else None
    new = Events.of(
        users.lookup(more.users.ids)[more.events.users],
        len(users),
        log.ordered,
        items=items.lookup(more.items.ids)[more.events.items],
        times=_times(log, more),
        weights=_weights(log, more),
        values=values,
        kinds=kinds,
    )
    grown = np.full(len(users) - len(log.users), log.events.size, np.int32)
    old = log.events._replace(starts=np.concatenate([log.events.starts, grown]))
    owners = new.starts.searchsorted(np.arange(new.size, dtype=np.int32), "right") - 1
    firsts, places = _equal_ranges(old, new, owners, log.ordered)
    if new.times is not None or not log.weighted:
        compared = {"items", "times", "values"} | ({"kinds"} if more.kinds else set())
        fresh = _fresh(old, new, owners, firsts, places, compared)
        if not fresh.all():
            new, places = new.select(fresh), places[fresh]
    columns, added = {}, {}
    for name in old.columns | new.columns:
        absent = np.float32(np.nan if name == "values" else 1)
        held, added[name] = (
            np.full(part.size, absent) if (column := getattr(part, name)) is None else column
            for part in (old, new)
        )
        columns[name] = _spliced(held, places, added[name])
    whole = Events(old.starts + new.starts, **columns)
    changes: dict[str, Any] = {"kinds": kind_names, "bare": log.bare and more.bare}
    log = dataclasses.replace(
        log, events=whole, users=users, items=items, repeats=None, split_by=None, **changes
    )
    return log, dataclasses.replace(log, events=Events(new.starts, **added), report=more.report)


def _times(log: Interactions, more: Interactions) -> np.ndarray | None:
    """The new events' times in the log's ticks."""
    held, times = log.events.times, more.events.times
    if held is None:
        return None
    if times is None:
        if problem := more.report.get("time_problem"):
            raise InputError(f"The log has times, so new events need them too. {problem}")
        return np.full(more.events.size, held.max() if len(held) else 0)
    if (log.ticks_per_second is None) != (more.ticks_per_second is None):
        own, other = "dates or Unix times", "plain numbers"
        if log.ticks_per_second is None:
            own, other = other, own
        raise InputError(f"The log's times are {own}, but those of the new events are {other}.")
    own_ticks, ticks = (part.ticks_per_second or part.time_scale for part in (log, more))
    if own_ticks <= ticks:
        return times // (ticks // own_ticks)
    if np.abs(times).max(initial=0) >= 2**63 // (own_ticks // ticks):
        raise InputError("The new events' times are too large for the log's unit of time.")
    return times * (own_ticks // ticks)


def _weights(log: Interactions, more: Interactions) -> np.ndarray | None:
    """The new events weigh by the log's rule, and a dislike of their own stays one."""
    values, own = more.events.values, more.events.weights
    if values is None and more.weighted:
        values = own
    if log.events.values is None and not (log.weighted and more.weighted):
        values = None
    weights = weigh(new_report("", quiet=True), values, log.min_value, log.weighted)
    if own is None or (own > 0).all():
        return weights
    return (own > 0) * (np.float32(1) if weights is None else weights)


def _kinds(log: Interactions, more: Interactions) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """The new events' kinds, and the log's names with any new ones. A missing kind is ""."""
    if log.events.kinds is None:
        return None, ()
    given = more.kinds or ("",) * bool(more.events.size)
    keys = {kind_key(name): at for at, name in enumerate(log.kinds)}
    names = log.kinds + tuple(name for name in given if kind_key(name) not in keys)
    if len(names) > np.iinfo(np.int16).max:
        raise InputError(f"{len(names):,} kinds of event are too many.")
    codes = np.array(
        [names.index(name) if name in names else keys[kind_key(name)] for name in given], int
    )
    own = more.events.kinds
    return codes[np.zeros(more.events.size, int) if own is None else own], names


def _equal_ranges(
    old: Events, new: Events, owners: np.ndarray, ordered: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each new event, the run of its user's old events that sort level with it."""
    firsts, ends = old.starts[owners], old.starts[owners + 1]
    if old.times is not None and new.times is not None:
        held, wanted = old.times, new.times
    elif ordered:
        return firsts, ends
    else:
        held, wanted = old.items, new.items
    # Two binary searches for each event, all at once: for the run's first and for its end.
    low, high = np.array([firsts, firsts], np.int64), np.array([ends, ends], np.int64)
    for _ in range(int((ends - firsts).max(initial=0)).bit_length()):
        middle = (low + high) >> 1
        found = held.take(middle, mode="clip")
        before = np.array([found[0] < wanted, found[1] <= wanted]) & (low < high)
        low, high = np.where(before, middle + 1, low), np.where(before, high, middle)
    return low[0], low[1]


def _fresh(
    old: Events,
    new: Events,
    owners: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    compared: set[str],
) -> np.ndarray:
    """Marks the new events beyond the copies of each that the log has."""
    level = np.flatnonzero(ends > firsts)
    if not len(level):
        return np.ones(new.size, bool)
    runs = level[np.unique(firsts[level], return_index=True)[1]]
    rivals = ranges(firsts[runs], ends[runs])
    keys = [np.concatenate([np.repeat(owners[runs], (ends - firsts)[runs]), owners])]
    keys.append(np.concatenate([np.ones(len(rivals), bool), new.likes]))
    if old.weights is not None:
        keys[-1][: len(rivals)] = old.weights[rivals] > 0
    for name in sorted(compared & new.columns.keys()):
        key = np.concatenate([old.columns[name][rivals], new.columns[name]])
        keys.append(np.nan_to_num(key, nan=np.inf))
    order = np.lexsort(keys)  # It is stable, so the log's copies lead each group.
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    groups = np.concatenate([[0], np.cumsum(changes)])
    held = np.bincount(groups, order < len(rivals))
    fresh = np.empty(len(order), bool)
    fresh[order] = (
        np.arange(len(order)) - starts_of(np.bincount(groups))[groups] >= 2 * held[groups]
    )
    return fresh[len(rivals) :]


def _spliced(old: np.ndarray, places: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`np.insert`, for places that ascend."""
    if len(places) > _FEW:
        return np.insert(old, places, new)
    pieces = np.split(old, places)
    mixed = [part for at, piece in enumerate(pieces) for part in (piece, new[at : at + 1])]
    return np.concatenate(mixed) if len(places) else old
