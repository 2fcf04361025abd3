"""The one path from scores to lists, shared by validation, evaluation and serving.

People are scored a block at a time, so memory follows the block and never users × items.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cfjax._base.errors import InputError
from cfjax._base.limits import block_budget, check_memory
from cfjax._base.progress import progress_bar
from cfjax.graph.operators import accelerated
from cfjax.graph.rows import Rows
from cfjax.scoring.histories import Histories
from cfjax.scoring.popularity import Popularity
from cfjax.scoring.scorer import Scorer
from cfjax.scoring.scores import Lists, as_scores, best_among

if TYPE_CHECKING:
    from cfjax.data import Interactions

_BYTES_A_CELL = 16  # scoring holds about four float32 arrays of a block's size
_SMALL_REQUEST = 64  # people; these never leave the host


class Only(NamedTuple):
    """For each person of a request, whether they are `limited` to their row of `items`."""

    limited: np.ndarray
    items: Rows


def checked_k(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k must be a whole number from 1, not {k!r}.")
    return int(k)


def block_width(cells: int, accelerator_memory: int | None = None) -> int:
    """On a CPU, a block stays in the cache. An accelerator wants it as wide as is safe."""
    most_cells, widest = (1 << 28, 4096) if accelerator_memory else (1 << 22, 512)
    fastest = max(64, min(widest, most_cells // cells))
    # A cell's number must fit 32 bits.
    affordable = min(block_budget(accelerator_memory) // _BYTES_A_CELL, 2**31 - 1) // cells
    return 1 << max(min(fastest, affordable), 1).bit_length() - 1


def _uses_jax(scorer: Scorer, people: int) -> bool:
    bulk = people > _SMALL_REQUEST or os.environ.get("CFJAX_KERNELS") == "portable"
    return scorer.runs_on_devices and bulk and accelerated()


def _union(first: Rows, second: Rows) -> Rows:
    keys = np.concatenate([(a.owners.astype(np.int64) << 32) | a.columns for a in (first, second)])
    starts = first.starts + second.starts
    return Rows(starts, np.sort(keys).astype(np.int32), np.ones(len(keys), "f"), first.width)


def as_table(rows: Rows) -> np.ndarray:
    """The columns of each row, padded with -1."""
    table = np.full((rows.shape[0], max(rows.lengths.max(initial=0), 1)), -1, np.int32)
    table[np.arange(table.shape[1]) < rows.lengths[:, None]] = rows.columns
    return table


class _Request(NamedTuple):
    everyone: Histories
    users: np.ndarray
    k: int
    exclude_seen: bool
    allowed: np.ndarray
    hidden: Rows | None
    only: Only | None
    fallback: Callable[[], Scorer]
    strangers: bool

    def lists(self, scorer: Scorer, places: np.ndarray) -> Lists:
        """For the people at these places in the request."""
        users = self.users[places]
        histories = self.everyone.take(users)
        hidden = histories.seen if self.exclude_seen else Rows.empty(len(users), len(self.allowed))
        if self.hidden is not None:
            hidden = _union(hidden, self.hidden.take(places))
        rows = np.full_like(users, -1) if self.strangers else users
        scores = as_scores(scorer.scores(rows, histories))
        lists = scores.best(self.k, self.allowed, hidden)
        if self.only is not None and (limited := self.only.limited[places]).any():
            items = as_table(self.only.items.take(places))
            own = best_among(items, scores.at(np.maximum(items, 0)), self.k, self.allowed, hidden)
            lists.put(limited, Lists(own.items[limited], own.scores[limited]))
        if not scorer.scores_cold_users and (cold := histories.cold).any():
            lists.put(cold, self.lists(scorer.for_cold_users() or self.fallback(), places[cold]))
        return lists


def top_k_blocks(
    scorer: Scorer,
    data: Interactions,
    users: np.ndarray,
    k: int,
    *,
    exclude_seen: bool = True,
    allowed: np.ndarray | None = None,
    hidden: Rows | None = None,
    only: Only | None = None,
    fallback: Callable[[], Scorer] | None = None,
    strangers: bool = False,
    progress: bool = False,
    devices: Any = None,
) -> Generator[Lists, None, None]:
    """Yields the lists of successive blocks of `users`: rows of `data`, or -1 for no history.

    Before the top k is taken, it removes seen items, those that the mask `allowed` lacks, each
    person's row of `hidden`, and what `only` does not give them. Those two follow `users`.
    Ties go to the lower item index. People whom the scorer cannot score, since they like nothing,
    get `fallback()`: by default, `data`'s popular items. `strangers` says that the scorer was
    not fitted to `data`, so it is given -1 for every user. Each of `devices` scores its own blocks.
    """
    items, count = len(data.items), len(users)
    allowed = np.ones(items, bool) if allowed is None else allowed
    fallback = fallback or functools.cache(functools.partial(Popularity.of, data))
    k = min(checked_k(k), items)
    filters = (exclude_seen, allowed, hidden, only)
    request = _Request(Histories.of(data), users, k, *filters, fallback, strangers)
    memory, with_jax = None, _uses_jax(scorer, count)
    if count == 1 and not with_jax:
        yield request.lists(scorer, np.zeros(1, np.int32))
        return
    if with_jax:
        from cfjax._backend.device import device_memory
        from cfjax.scoring.on_device import placed

        memory = device_memory()
    place = placed if with_jax else lambda each: each
    width = block_width(max(scorer.cells(len(data.users), items), items * with_jax), memory)
    starts = range(0, count, width)
    shared = bool(devices and devices.members) and len(starts) > 1
    if with_jax and len(starts) == 1:
        width = min(width, 1 << max(count - 1, 7).bit_length())  # few widths to compile

    def block(scorer: Scorer, start: int) -> Lists:
        stop = start + width if with_jax or shared else min(start + width, count)
        return request.lists(scorer, np.minimum(np.arange(start, stop), count - 1))

    if shared:
        blocks = devices.share_out(block, functools.partial(place, scorer), starts)
    else:
        scorer = place(scorer)
        blocks = (block(scorer, start) for start in starts)
    shown = progress and len(starts) > 1 and (not devices or devices.writes)
    with progress_bar("Ranking", count, "lists", shown=shown) as bar, closing(blocks):
        for start, lists in zip(starts, blocks, strict=True):
            yield Lists(lists.items[: count - start], lists.scores[: count - start])
            bar.update(min(width, count - start))


def top_k(
    scorer: Scorer, data: Interactions, users: Any = None, k: int = 20, **options: Any
) -> Lists:
    """`top_k_blocks` as one array of lists; for every user by default."""
    users = np.arange(len(data.users)) if users is None else np.asarray(users)
    k = min(checked_k(k), len(data.items))
    check_memory(32 * k * len(users), f"Ranking {k:,} items for {len(users):,} users", "Lower k.")
    return Lists.joined(list(top_k_blocks(scorer, data, users, k, **options)), k)


def scores_of(
    scorer: Scorer,
    data: Interactions,
    users: np.ndarray,
    items: np.ndarray,
    fallback: Callable[[], Scorer] | None = None,
) -> np.ndarray:
    """The score that `top_k_blocks` gives each pair (users[p], items[p])."""
    order, result = np.argsort(users, kind="stable"), np.empty(len(users), np.float32)
    people, firsts, counts = np.unique(users[order], return_index=True, return_counts=True)
    pairs = Rows(np.append(firsts, len(users)), order, order, len(users))
    width = block_width(scorer.cells(len(data.users), len(data.items)))
    by_count, start = np.argsort(-counts, kind="stable"), 0
    while start < len(people):
        rows = by_count[start : start + min(width, (1 << 17) // counts[by_count[start]] + 1)]
        places, histories = as_table(pairs.take(rows)), Histories.of(data, people[rows])
        values = as_scores(scorer.scores(people[rows], histories)).at(items[places])
        if not scorer.scores_cold_users and (cold := histories.cold).any():
            fallback = fallback or functools.cache(functools.partial(Popularity.of, data))
            others = as_scores(
                (scorer.for_cold_users() or fallback()).scores(people[rows], histories)
            ).at(items[places])
            values = np.where(cold[:, None], others, values)
        result[places[places >= 0]] = values[places >= 0]
        start += len(rows)
    return result
