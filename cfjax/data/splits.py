"""Holding pairs out, and filtering to a dense core."""

import dataclasses
import numbers

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.interactions import Interactions
from cfjax.data.vocabulary import Vocabulary


def split(
    data: Interactions, test: float = 0.2, by: str = "user", seed: int = 0
) -> tuple[Interactions, Interactions]:
    """Divides the pairs into (train, test). Both parts keep the ids and the shape of `data`.

    Args:
      data: what `read` returned.
      test: the share of pairs to hold out. `by="last"` does not use it.
      by: "user" holds out a random share of each user's items; "time" everything from one
        moment on; "last" each user's latest item. Under "user" and "last", every user keeps at
        least one item for training.
      seed: fixes the draw under "user", and the choice among equal times under "last".
    """
    if not isinstance(data, Interactions):
        raise InputError(f"Cannot split a {type(data).__name__}: pass it to cfjax.read first.")
    if by not in ("user", "time", "last"):
        raise InputError(f"by= must be 'user', 'time' or 'last', not {by!r}.")
    if by != "last" and not (isinstance(test, numbers.Real) and 0 < float(test) < 1):
        raise InputError(f"test= is the share to hold out, between 0 and 1, not {test!r}.")
    rng = seeded(seed)
    if by == "user":
        held_out = held_out_share(data, test, rng)
    elif data.times is None:
        cause = data.report.get("time_problem", "Name their column with time_col= / --time_col.")
        raise InputError(f"A split by {by!r} needs times, and this data has none. {cause}")
    elif by == "time":
        held_out = _from_cutoff(data.times, test)
    else:
        held_out = _leading(data, _latest_first(data, data.times, rng), 1)
    data = dataclasses.replace(data, split_by=by)
    return data.select(~held_out), data.select(held_out)


def seeded(seed: int) -> np.random.Generator:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed= / --seed must be a whole number from 0 up, not {seed!r}.")
    return np.random.default_rng(seed)


def held_out_share(
    data: Interactions, share: float, rng: np.random.Generator, times: np.ndarray | None = None
) -> np.ndarray:
    """Marks a share of each user's pairs: the latest by `times`, or random ones."""
    degrees = np.diff(data.matrix.indptr)
    # Rounding at random keeps the overall share right when most histories are short.
    counts = np.floor(degrees * share + rng.random(len(degrees))).astype(np.int32)
    if times is not None:
        return _leading(data, _latest_first(data, times, rng), counts)
    keys = data.rows.astype(np.int64) << 32
    keys |= rng.integers(2**32, size=len(data), dtype=np.uint32)
    return _leading(data, np.argsort(keys, kind="stable"), counts)


def _latest_first(data: Interactions, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.lexsort((rng.random(len(data)), -times, data.rows))


def _leading(data: Interactions, order: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """Marks each user's first `counts` pairs in `order`, which sorts by user, but never all."""
    starts, degrees = data.matrix.indptr[:-1], np.diff(data.matrix.indptr)
    ends = np.repeat(starts + np.minimum(counts, degrees - 1), degrees)
    marked = np.zeros(len(data), bool)
    marked[order[np.arange(len(data), dtype=np.int32) < ends]] = True
    return marked


def _from_cutoff(times: np.ndarray, share: float) -> np.ndarray:
    """Cuts between two distinct times, as near the share as ties allow."""
    ascending = np.sort(times)
    cuts = np.flatnonzero(ascending[1:] != ascending[:-1]) + 1
    if not len(cuts):
        raise InputError(
            "A split by 'time' needs at least two distinct times. Use by='user', or another "
            "column as time_col= / --time_col."
        )
    return times >= ascending[cuts[np.abs(cuts - (1 - share) * len(times)).argmin()]]


def k_core(data: Interactions, k: int, item_k: int | None = None) -> Interactions:
    """The largest part in which every user has `k` items and every item has `item_k` users.

    `item_k` defaults to `k`. Users and items that fall out leave the vocabularies too.
    """
    item_k = k if item_k is None else item_k
    if not all(isinstance(least, int | np.integer) and least >= 0 for least in (k, item_k)):
        raise InputError(f"k-core minimums are whole numbers from 0 up, not {k!r} and {item_k!r}.")
    rows, columns = data.rows, data.matrix.indices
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
    users, rows = np.unique(rows[kept], return_inverse=True)
    items, columns = np.unique(columns[kept], return_inverse=True)
    return Interactions.from_indices(
        rows,
        columns,
        Vocabulary(data.users.ids[users]),
        Vocabulary(data.items.ids[items]),
        weights=data.matrix.data[kept] if data.weighted else None,
        times=None if data.times is None else data.times[kept],
        report=data.report | {"source": f"the k-core of {data.report['source']}"},
    )
