"""One request for lists: its rules, its ranking, and where its frames go."""

from __future__ import annotations

import collections
import contextlib
import numbers
import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cfjax._base.errors import InputError
from cfjax._base.limits import check_memory
from cfjax.data import Interactions
from cfjax.scoring import ranking
from cfjax.scoring.scorer import Scorer
from cfjax.scoring.scores import Lists
from cfjax.serving import frames
from cfjax.serving.rules import Audience, Rules, rules_of

if TYPE_CHECKING:
    from cfjax.serving.recommender import Recommender


class People(NamedTuple):
    """Whose lists are asked for.

    Attributes:
      data: their histories, in which they have `rows`; -1 is an empty one.
      labels: their ids, for the column named `owner`, if the lists have one.
      strangers: whether the scorer has no row for them.
    """

    data: Interactions
    rows: np.ndarray
    labels: np.ndarray
    owner: str | None
    strangers: bool = False


def lists_for(
    rec: Recommender,
    scorer: Scorer,
    people: People,
    k: int,
    exclude_seen: bool,
    *,
    offset: int = 0,
    at_most: Any = None,
    names: Any = None,
    out: Any = None,
    progress: bool = True,
    **filters: Any,
) -> pd.DataFrame | None:
    """See `Recommender` for the options."""
    items, devices = rec.data.items, rec.devices
    if type(offset) is not int or offset:
        offset = min(_checked_offset(offset), len(items))
    if not isinstance(exclude_seen, int | np.bool_):
        raise InputError(f"exclude_seen must be True or False, not {exclude_seen!r}.")
    k, names = offset + ranking.checked_k(k), frames.name_finder(names, items)
    rules = _rules(rec, people, filters) if filters else rec._no_rules
    if at_most is None or at_most == {}:
        blocks = _ranked(rec, scorer, people, k, exclude_seen, rules, progress)
    else:
        blocks = _capped(rec, scorer, people, k, exclude_seen, rules, progress, at_most)
    if out is None and len(people.rows) == 1:
        (lists,) = blocks
        table = frames.frame_of(lists, people.owner, people.labels, items, offset)
        return frames.with_names(table, names)
    tables = frames.frames(blocks, people.owner, people.labels, items, offset)
    tables = (frames.with_names(table, names) for table in tables)
    if out is not None:
        with contextlib.closing(blocks):
            if not devices or devices.writes:
                _write(tables, out)
            if devices and devices.spans_processes:  # each must score its share of the rest
                collections.deque(blocks, maxlen=0)
                devices.write_once(lambda: None)
        return None
    count, longest = len(people.rows), min(k, len(items)) - offset
    check_memory(80 * longest * count, f"A frame of {count:,} lists", "Stream them with out=.")
    first, *more = tables
    return pd.concat([first, *more], ignore_index=True) if more else first


def _checked_offset(offset: Any) -> int:
    if isinstance(offset, bool) or not isinstance(offset, numbers.Integral) or offset < 0:
        raise InputError(f"offset must be a whole number from 0, not {offset!r}.")
    return int(offset)


def _rules(rec: Recommender, people: People, filters: dict[str, Any]) -> Rules:
    known = rec.data.users if people.strangers else people.data.users
    audience = Audience(people.labels, known, not people.owner)
    return rules_of(rec.data.items, rec._columns, audience, **filters)


def _ranked(
    rec: Recommender, scorer: Scorer, people: People, k: int, exclude_seen: bool, rules: Rules,
    progress: bool = False,
) -> Generator[Lists, None, None]:  # fmt: skip
    return ranking.top_k_blocks(
        scorer, people.data, people.rows, k, exclude_seen=exclude_seen,
        allowed=rules.allowed, hidden=rules.hidden, only=rules.only,
        fallback=rec._fallback, strangers=people.strangers, progress=progress, devices=rec.devices,
    )  # fmt: skip


def _capped(
    rec: Recommender, scorer: Scorer, people: People, k: int, exclude_seen: bool, rules: Rules,
    progress: bool, at_most: Any,
) -> Generator[Lists, None, None]:  # fmt: skip
    from cfjax.serving.caps import FIRST_DEPTH, Caps

    def rank(places: np.ndarray, depth: int) -> Lists:
        some = people._replace(rows=people.rows[places])
        return Lists.joined([*_ranked(rec, scorer, some, depth, exclude_seen, rules.take(places))])

    caps, k, start = Caps(at_most, rec._columns), min(k, len(rec.data.items)), 0
    blocks = _ranked(rec, scorer, people, FIRST_DEPTH * k, exclude_seen, rules, progress)
    with contextlib.closing(blocks):
        for block in blocks:
            yield caps.applied(block, np.arange(start, start := start + len(block.items)), k, rank)


def _write(tables: Any, out: Any) -> None:
    if callable(out):
        out(tables)
    elif not isinstance(out, str | os.PathLike):
        raise InputError(
            f"out must be a path, or a function of an iterator of frames, not {out!r}."
        )
    else:
        from cfjax.data.writing import write_table

        write_table(tables, out)
