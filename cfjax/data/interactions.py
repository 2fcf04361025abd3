"""Who touched what, and when: a log's events with its ids, and the matrices that they make."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data import forms
from cfjax.data.events import Events, Pairs, as_weights, check_size, over_pairs, owners_of
from cfjax.data.likes import weigh
from cfjax.data.merging import merge
from cfjax.data.report import Report, count_dropped, new_report
from cfjax.data.times import unix_ticks
from cfjax.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """A log of events. Build one with `read`, `from_matrix` or `from_indices`.

    `len`, `matrix`, `rows`, `times`, `order`, `select` and `to_frame` go by pairs: the distinct
    (user, item) that have at least one like.

    Attributes:
      events: every event, by user and oldest first.
      users: the id of each row.
      items: the id of each column.
      report: what reading did, ready for `json.dumps`. Parts of the data share their source's.
      weighted: whether a pair weighs the sum of its events' weights, and not 1.
      ordered: whether a user's events have an order, from times or from a list.
      kinds: the names that `events.kinds` points to.
      ticks_per_second: the unit of the times; None for plain counters.
      time_scale: what a source's plain counters were multiplied by to make them whole.
      min_value: the least value of a like.
      bare: whether it came from a matrix, so that its ids are only row and column numbers.
      split_by: for a part that `split` made, its `by`.
      repeats: in a test part, marks the events of pairs that training has. They make no pair
        here; `with_repeats()` counts them.
    """

    events: Events
    users: Vocabulary
    items: Vocabulary
    _: dataclasses.KW_ONLY
    report: Report = dataclasses.field(default_factory=lambda: new_report("memory"))
    weighted: bool = False
    ordered: bool = False
    kinds: tuple[str, ...] = ()
    ticks_per_second: int | None = None
    time_scale: int = 1
    min_value: float | None = None
    bare: bool = False
    split_by: str | None = None
    repeats: np.ndarray | None = None

    def __post_init__(self) -> None:
        if len(self.events.starts) != len(self.users) + 1:
            raise InputError(
                f"The events of {len(self.events.starts) - 1:,} users do not fit "
                f"{len(self.users):,} user ids."
            )
        check_size(*self.shape, self.events.size)
        if self.events.times is not None:
            object.__setattr__(self, "ordered", True)

    @classmethod
    def from_indices(
        cls,
        rows: np.ndarray,
        columns: np.ndarray,
        users: Vocabulary,
        items: Vocabulary,
        *,
        weights: np.ndarray | None = None,
        times: np.ndarray | None = None,
        values: np.ndarray | None = None,
        kinds: np.ndarray | None = None,
        kind_names: tuple[str, ...] = (),
        in_order: bool = False,
        report: Report | None = None,
        **traits: Any,
    ) -> Interactions:
        """Builds from one entry an event, in any order.

        `in_order` keeps the order of each user's events where there are no times. `traits` are
        other attributes. By default, weights make it `weighted`, and Unix times show their unit.
        """
        check_size(len(users), len(items), len(rows))
        rows, columns = np.asarray(rows), np.asarray(columns)
        for indices, ids in ((rows, users), (columns, items)):
            if len(indices) and not 0 <= indices.min() <= indices.max() < len(ids):
                raise InputError(f"Some indices do not fit the {len(ids):,} ids.")
        if weights is not None:
            weights = as_weights(np.asarray(weights))
            traits.setdefault("weighted", True)
        if times is not None:
            traits.setdefault("ticks_per_second", unix_ticks(np.asarray(times)))
        rest = {"times": times, "weights": weights, "values": values, "kinds": kinds}
        rows = rows.astype(np.int32, copy=False)
        events = Events.of(rows, len(users), in_order, items=columns, **rest)
        report = dict(report or new_report("memory") | {"rows": events.size})
        data = cls(
            events, users, items, report=report, ordered=in_order, kinds=kind_names, **traits
        )
        likes = events.size if weights is None else int(np.count_nonzero(weights))
        report["repeats_merged"] = likes - len(data)
        return data

    @classmethod
    def from_matrix(
        cls, matrix: Any, *, weighted: bool = False, min_value: float | None = None
    ) -> Interactions:
        """From a users x items matrix of SciPy, NumPy or JAX. Ids are row and column numbers.

        Positive entries are likes, and negative ones are seen.
        """
        entries = forms.entries_of(matrix)
        report = new_report("a matrix") | {"rows": entries.nnz}
        values = entries.data.astype(np.result_type(entries.dtype, np.float32), copy=False)
        count_dropped(report, "no value", np.count_nonzero(~np.isfinite(values)))
        count_dropped(report, "value not positive", np.count_nonzero(values == 0))
        keep = np.isfinite(values) & (values != 0)
        return cls.from_indices(
            entries.row[keep],
            entries.col[keep],
            *map(Vocabulary.range, entries.shape),
            weights=weigh(report, values[keep], min_value, weighted),
            report=report,
            weighted=weighted,
            min_value=min_value,
            bare=True,
        )

    @classmethod
    def from_csr(
        cls, matrix: sparse.csr_array, users: Vocabulary, items: Vocabulary, **traits: Any
    ) -> Interactions:
        """One event an entry, sharing the arrays of a sorted matrix that has no repeats."""
        if matrix.shape != (len(users), len(items)):
            raise InputError(
                f"A matrix of shape {matrix.shape} does not fit {len(users):,} user ids and "
                f"{len(items):,} item ids."
            )
        weighted = bool((matrix.data != 1).any())
        starts, indices = (np.asarray(part, np.int32) for part in (matrix.indptr, matrix.indices))
        events = Events(starts, indices, weights=as_weights(matrix.data) if weighted else None)
        return cls(events, users, items, weighted=weighted, **traits)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Interactions:
        """The inverse of `to_arrays`. The events' arrays are checked, and never copied."""
        return forms.from_arrays(cls, arrays, prefix)

    def to_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        """All of it as plain arrays, for `np.savez` without pickle. Names start with `prefix`."""
        return forms.to_arrays(self, prefix)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def pairs(self) -> Pairs:
        """The arrays of `matrix`, without SciPy."""
        events, counted = self.events, None
        if events.weights is not None or self.repeats is not None:
            counted = events.likes if self.repeats is None else events.likes & ~self.repeats
        summed = events.weights if self.weighted else None
        if self.weighted and summed is None:
            summed = np.ones(events.size, np.float32)
        return Pairs.of(events, counted, summed)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The likes: users x items, float32, with sorted int32 indices and no stored zeros."""
        return forms.csr(self.pairs, self.shape)

    @cached_property
    def seen(self) -> sparse.csr_array:
        """A 1 for every pair with an event, a like or not."""
        if self.repeats is not None or not self.events.likes.all():
            return forms.csr(Pairs.of(self.events), self.shape)
        return (
            forms.csr(self.pairs._replace(sums=None), self.shape) if self.weighted else self.matrix
        )

    @property
    def rows(self) -> np.ndarray:
        """The user index of each pair, as `matrix.indices` is its item index."""
        return owners_of(self.pairs.starts)

    @cached_property
    def times(self) -> np.ndarray | None:
        """When each pair was first liked, aligned with `matrix.data`."""
        times = self.events.times
        return times if times is None or self.pairs.firsts is None else times[self.pairs.firsts]

    @property
    def first_events(self) -> np.ndarray:
        """The place in `events` of each pair's first like."""
        firsts = self.pairs.firsts
        return np.arange(len(self), dtype=np.int32) if firsts is None else firsts

    @property
    def order(self) -> np.ndarray | None:
        """For an adjacency list, numbers that rise along each line, aligned like `times`."""
        return self.first_events if self.ordered and self.events.times is None else None

    def __len__(self) -> int:
        return len(self.pairs.items)

    def __repr__(self) -> str:
        traits = f", {self.events.size:,} events" * (self.events.size != len(self))
        traits += ", weighted" * self.weighted + ", with times" * (self.events.times is not None)
        return (
            f"Interactions({len(self.users):,} users, {len(self.items):,} items, "
            f"{len(self):,} pairs{traits}, from {self.report['source']})"
        )

    def events_of(self, mask: np.ndarray) -> np.ndarray:
        """Turns a mask of pairs, aligned with `matrix.data`, into a mask of all their events."""
        marks = np.zeros(self.events.size, bool)
        marks[self.first_events] = _checked(mask, len(self), "pairs")
        return marks if len(self) == len(marks) else over_pairs(self.events, marks)

    def select(self, mask: np.ndarray) -> Interactions:
        """Without the pairs where `mask`, aligned with `matrix.data`, is false. Ids stay."""
        return self.select_events(~self.events_of(~_checked(mask, len(self), "pairs")))

    def select_events(self, mask: np.ndarray) -> Interactions:
        """The events where `mask`, aligned with `events.items`, is true. Ids stay."""
        mask = _checked(mask, self.events.size, "events")
        repeats = None if self.repeats is None else self.repeats[mask]
        return dataclasses.replace(self, events=self.events.select(mask), repeats=repeats)

    def with_repeats(self) -> Interactions:
        """A test part in which the pairs that training has count too."""
        return self if self.repeats is None else dataclasses.replace(self, repeats=None)

    def without_users(self, rows: np.ndarray) -> Interactions:
        """Without these user indices' events and ids. Later users move up."""
        kept = np.ones(len(self.users), bool)
        kept[np.asarray(rows, np.int64)] = False
        part = self.select_events(np.repeat(kept, np.diff(self.events.starts)))
        return dataclasses.replace(
            part,
            events=part.events._replace(starts=part.events.starts[np.append(kept, True)]),
            users=Vocabulary(self.users.ids[kept]),
            bare=False,
            # These may quote an id.
            report={k: v for k, v in self.report.items() if k != "time_problem"} | {"notices": []},
        )

    def extended(self, more: Interactions) -> Interactions:
        """This log with more events in their places, and new ids appended. See `merged`."""
        return self.merged(more)[0]

    def merged(self, more: Interactions) -> tuple[Interactions, Interactions]:
        """The extended log, and the events that were new to it, both with the extended ids.

        An event is not new if the log has one with the same user, item, time, kind and value; of
        n such copies, only those beyond the log's count are. So a batch sent twice changes
        nothing, except in a weighted log without times, where every event adds its weight.

        New events take the log's unit of time, `min_value` and weighting, and lose the columns
        that it lacks. Those without times get its latest.
        """
        return merge(self, more)

    def reindex(self, users: Vocabulary, items: Vocabulary) -> Interactions:
        """The same events, numbered by other vocabularies, such as a model's.

        Ids that those lack are appended after theirs, so no event is lost. A bare matrix has no
        ids to match by, and must have the shape (len(users), len(items)).
        """
        if self.users == users and self.items == items:
            return self
        expected = (len(users), len(items))
        if self.bare:
            if self.shape != expected:
                hint = " Its axes look swapped: transpose it." * (self.shape == expected[::-1])
                raise InputError(
                    f"The matrix has shape {self.shape}, but users x items is {expected}.{hint}"
                )
            return dataclasses.replace(self, users=users, items=items, bare=False)
        users, items = users.extended(self.users), items.extended(self.items)
        return self.renumbered(
            users.lookup(self.users.ids), items.lookup(self.items.ids), users, items
        )

    def renumbered(
        self, rows: np.ndarray, columns: np.ndarray, users: Vocabulary, items: Vocabulary
    ) -> Interactions:
        """Moves user u to `rows[u]` and item i to `columns[i]`. Events sent to -1 are left out."""
        events, places = self.events.moved(rows, columns, len(users), self.ordered)
        repeats = None if self.repeats is None else self.repeats[places]
        return dataclasses.replace(
            self, events=events, users=users, items=items, repeats=repeats, bare=False
        )

    def fingerprint(self, times: bool = True) -> str:
        """A SHA-256 of the ids, and of the pairs with their weights and, if asked, first times."""
        arrays = [self.matrix.indptr, self.matrix.indices, self.matrix.data]
        arrays += [*self.users.to_arrays().values(), *self.items.to_arrays().values()]
        return forms.digest([*arrays, self.times] if times and self.times is not None else arrays)

    def events_fingerprint(self) -> str:
        """A SHA-256 of the ids and of every event, in order."""
        return forms.digest(forms.to_arrays(self, "", leaving_out={"report"}).values())

    def to_frame(self) -> pd.DataFrame:
        """One row a pair: user_id and item_id, with weight and time where the data has them."""
        return forms.frame(
            self, self.rows, self.pairs.items, weight=self.pairs.sums, time=self.times
        )

    def events_frame(self) -> pd.DataFrame:
        """One row an event, which `read` takes back: user_id, item_id, time, value, kind, like.

        Only the columns that the log needs are there. A weighted log's `value` is its `weight`.
        """
        return forms.events_frame(self)


def _checked(mask: np.ndarray, size: int, noun: str) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.dtype != bool or mask.shape != (size,):
        raise InputError(
            f"The mask needs one boolean for each of the {size:,} {noun}, but it is "
            f"{mask.dtype} of shape {mask.shape}."
        )
    return mask
