"""Holding events out, and filtering to a dense core."""

import dataclasses
import numbers
from typing import Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.events import over_pairs
from cfjax.data.interactions import Interactions
from cfjax.data.report import logger
from cfjax.data.vocabulary import Vocabulary


def split(
    data: Interactions, test: float = 0.2, by: str = "user", seed: int = 0
) -> tuple[Interactions, Interactions]:
    """Divides the events into (train, test). Both parts keep the ids and the shape of `data`.

    The test part holds no pair that training has. Later repeats of such pairs stay among its
    events, and `test.with_repeats()` counts them.

    Args:
      data: what `read` returned.
      test: the share of pairs to hold out. `by="last"` does not use it.
      by: "user" holds out a random share of each user's items; "time" everything from one
        moment on; "last" each user's latest like and what follows it, where the later of two rows
        with one time is the later event. Under "user" and "last", every user keeps a like.
      seed: fixes the draw under "user".
    """
    if not isinstance(data, Interactions):
        raise InputError(f"Cannot split a {type(data).__name__}: pass it to cfjax.read first.")
    if by not in ("user", "time", "last"):
        raise InputError(f"by= must be 'user', 'time' or 'last', not {by!r}.")
    if by != "last" and not (isinstance(test, numbers.Real) and 0 < float(test) < 1):
        raise InputError(f"test= is the share to hold out, between 0 and 1, not {test!r}.")
    rng = seeded(seed)
    if by == "user":
        held_out = data.events_of(held_out_share(data, test, rng))
    elif by == "last" and data.ordered:
        held_out = latest_events(data)
    elif data.events.times is None:
        cause = data.report.get("time_problem", "Name their column with time_col= / --time_col.")
        raise InputError(f"A split by {by!r} needs times, and this data has none. {cause}")
    else:
        held_out = data.events.times >= _cutoff([data.times, data.events.times], test)
    train, later = cut(data, held_out, by)
    if by == "last" and (users := len(later.with_repeats()) - len(later)):
        logger.warning(
            f"For {users:,} of the users, the last event repeats an item that training has. It is "
            "held out, and counts only with repeats=True / --repeats."
        )
    return train, later


def cut(
    data: Interactions, held_out: np.ndarray, by: str | None = "time"
) -> tuple[Interactions, Interactions]:
    """(train, test) by a mask of events. The test part's repeats of training pairs are marked."""
    train, test = (
        dataclasses.replace(data.select_events(mask), split_by=by) for mask in (~held_out, held_out)
    )
    if data.events.size == len(data):
        return train, test
    repeats = over_pairs(data.events, ~held_out)[held_out]
    if test.repeats is not None:
        repeats |= test.repeats
    return train, dataclasses.replace(test, repeats=repeats if repeats.any() else None)


def latest_events(data: Interactions, counts: np.ndarray | int = 1) -> np.ndarray:
    """Marks each user's last `counts` likes and what follows them, but never their first like."""
    events = data.events
    likes = np.flatnonzero(events.likes)
    bounds = likes.searchsorted(events.starts)
    taken = np.minimum(counts, np.diff(bounds) - 1)
    firsts = events.starts[1:].copy()
    firsts[taken > 0] = likes[(bounds[1:] - taken)[taken > 0]]
    return np.arange(events.size, dtype=np.int32) >= np.repeat(firsts, np.diff(events.starts))


def seeded(seed: int) -> np.random.Generator:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed= / --seed must be a whole number from 0 up, not {seed!r}.")
    return np.random.default_rng(seed)


def held_out_share(
    data: Interactions, share: float, rng: np.random.Generator, times: np.ndarray | None = None
) -> np.ndarray:
    """Marks a share of each user's pairs: the latest by `times`, or random ones."""
    degrees = np.diff(data.pairs.starts)
    # Rounding at random keeps the overall share right when most histories are short.
    counts = np.floor(degrees * share + rng.random(len(degrees))).astype(np.int32)
    if times is not None:
        return _leading(data, _latest_first(data, times), counts)
    keys = data.rows.astype(np.int64) << 32
    keys |= rng.integers(2**32, size=len(data), dtype=np.uint32)
    return _leading(data, np.argsort(keys, kind="stable"), counts)


def _latest_first(data: Interactions, times: np.ndarray) -> np.ndarray:
    return np.lexsort((-data.first_events, -times, data.rows))


def _leading(data: Interactions, order: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """Marks each user's first `counts` pairs in `order`, which sorts by user, but never all."""
    starts, degrees = data.pairs.starts[:-1], np.diff(data.pairs.starts)
    ends = np.repeat(starts + np.minimum(counts, degrees - 1), degrees)
    marked = np.zeros(len(data), bool)
    marked[order[np.arange(len(data), dtype=np.int32) < ends]] = True
    return marked


def _cutoff(choices: list[Any], share: float) -> int:
    """The time that leaves as near the share as ties allow, of the first times that differ."""
    for times in choices:
        ascending = np.sort(times)
        cuts = np.flatnonzero(ascending[1:] != ascending[:-1]) + 1
        if len(cuts):
            return ascending[cuts[np.abs(cuts - (1 - share) * len(times)).argmin()]]
    raise InputError(
        "A split by 'time' needs at least two distinct times. Use by='user', or another column "
        "as time_col= / --time_col."
    )


def k_core(data: Interactions, k: int, item_k: int | None = None) -> Interactions:
    """The largest part in which every user has `k` items and every item has `item_k` users.

    `item_k` defaults to `k`. Users and items that fall out leave the vocabularies too.
    """
    item_k = k if item_k is None else item_k
    if not all(isinstance(least, int | np.integer) and least >= 0 for least in (k, item_k)):
        raise InputError(f"k-core minimums are whole numbers from 0 up, not {k!r} and {item_k!r}.")
    rows, columns = data.rows, data.pairs.items
    sides = ((rows, k, "users"), (columns, item_k, "items"))
    kept, before = np.arange(len(data)), None
    steps = [f"{len(data):,} pairs at the start"]
    while len(kept) != before:
        before = len(kept)
        for indices, least, side in sides:
            nodes = indices[kept]
            kept = kept[np.bincount(nodes)[nodes] >= least]
            steps.append(f"{len(kept):,} after dropping {side} with fewer than {least}")
            if not len(kept):
                raise InputError(f"The k-core is empty: {'; '.join(steps)}. Use a smaller k.")
    places, ids = [], []
    for indices, vocabulary in ((rows, data.users), (columns, data.items)):
        stays = np.bincount(indices[kept], minlength=len(vocabulary)) > 0
        places.append(np.where(stays, np.cumsum(stays, dtype=np.int32) - 1, -1))
        ids.append(Vocabulary(vocabulary.ids[stays]))
    core = data.renumbered(places[0], places[1], ids[0], ids[1])
    source = f"the k-core of {data.report['source']}"
    return dataclasses.replace(core, report=data.report | {"source": source})
