"""One request for lists: its rules, its ranking, and where its frames go."""

from __future__ import annotations

import collections
import contextlib
import numbers
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cfjax._base.errors import InputError
from cfjax._base.limits import check_memory
from cfjax.data import Interactions, Vocabulary
from cfjax.scoring import ranking
from cfjax.scoring.scorer import Scorer
from cfjax.scoring.scores import Lists
from cfjax.serving import frames

if TYPE_CHECKING:
    from cfjax.serving.recommender import Recommender
    from cfjax.serving.rules import Rules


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
    if type(offset) is bool or not isinstance(offset, numbers.Integral) or offset < 0:
        raise InputError(f"offset must be a whole number from 0, not {offset!r}.")
    offset = min(int(offset), len(items))
    k, names = min(offset + ranking.checked_k(k), len(items)), frames.name_finder(names, items)
    options = {"exclude_seen": exclude_seen, "strangers": people.strangers}
    options |= {"fallback": lambda: rec.popularity}
    rules = _rules(rec, people, filters)
    if at_most is None or at_most == {}:
        blocks = ranking.top_k_blocks(
            scorer, people.data, people.rows, k,
            **options, **rules._asdict(), progress=progress, devices=devices,
        )  # fmt: skip
    else:
        blocks = _capped(rec, scorer, people, k, at_most, rules, progress, options)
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
    count = len(people.rows)
    check_memory(80 * (k - offset) * count, f"A frame of {count:,} lists", "Stream them with out=.")
    first, *more = tables
    return pd.concat([first, *more], ignore_index=True) if more else first


def _rules(rec: Recommender, people: People, filters: dict[str, Any]) -> Rules:
    from cfjax.serving.rules import Audience, rules_of

    known: Vocabulary = rec.data.users if people.strangers else people.data.users
    audience = Audience(people.labels if people.owner else None, known)
    return rules_of(rec.data.items, rec._columns, audience, **filters)


def _capped(
    rec: Recommender,
    scorer: Scorer,
    people: People,
    k: int,
    at_most: Any,
    rules: Rules,
    progress: bool,
    options: dict[str, Any],
) -> Generator[Lists, None, None]:
    from cfjax.serving.caps import FIRST_DEPTH, Caps

    def rank(places: np.ndarray, depth: int) -> Lists:
        own = rules.take(places)._asdict()
        return ranking.top_k(scorer, people.data, people.rows[places], depth, **options, **own)

    caps, start = Caps(at_most, rec._columns), 0
    blocks = ranking.top_k_blocks(
        scorer, people.data, people.rows, FIRST_DEPTH * k,
        **options, **rules._asdict(), progress=progress, devices=rec.devices,
    )  # fmt: skip
    with contextlib.closing(blocks):
        for block in blocks:
            yield caps.applied(block, np.arange(start, start := start + len(block.items)), k, rank)


def _write(tables: Any, out: Any) -> None:
    if callable(out):
        out(tables)
    else:
        from cfjax.data.writing import write_table

        write_table(tables, out)
