"""A fitted model that answers in the caller's own ids."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cfjax import data as logs
from cfjax._base.cached import cached
from cfjax._base.errors import InputError
from cfjax._base.files import Archive, PathLike
from cfjax.data import Events, Interactions
from cfjax.scoring import ranking
from cfjax.scoring.histories import Histories
from cfjax.scoring.scorer import Scorer
from cfjax.serving import changes, frames, ids, storage, visits
from cfjax.serving.catalogue import Columns
from cfjax.serving.listing import People, lists_for
from cfjax.serving.rules import Rules

if TYPE_CHECKING:
    from cfjax.evaluation.lists import Cutoffs, Evaluation
    from cfjax.scoring.model import Model
    from cfjax.serving.vectors import Vectors


@dataclasses.dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Recommender(storage.Fitted):
    """What `cfjax.fit` and `cfjax.load` return. It never changes, so threads may share it.

    The three list methods share these options:
      k: the longest list. A list is shorter when fewer items are left to it.
      offset: how many of the best items to pass over, for later pages.
      allow, deny: items to keep to, and to leave out: ids or a mask for everyone, or each user's
        own as a mapping or a frame of user_id and item_id.
      allow_where, deny_where: the same by attribute, as {"category": ["tea", "jam"]}.
      at_most: how many items of a list may share a value of an attribute, as {"category": 2}.
      unknown: for ids that the model has never seen: "error", "popular" or "skip".
      names: a mapping or a table of item names, which adds the column item_name.
      out: a .csv or .parquet file, or a function of an iterator of frames. The lists stream to
        it in bounded memory, and nothing is returned.

    Its `devices` share out the users of a large request. In a job of several processes, each makes
    the same calls and gets the same answers, and only the first writes a file or is given `out`.
    """

    devices: Any = None
    _model: Model | None = None
    _archive: Archive | None = None

    def __repr__(self) -> str:
        return f"Recommender({self.model_name}, {self.data!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy has arrays of its own, and no mapped file."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"_archive": None}

    @property
    def model(self) -> Model:
        """The model with these settings. For a loaded one of your own, define its class first."""
        from cfjax._base.settings import revived

        return self._model or revived({"class": self.model_name, "settings": self.settings})

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        exclude_seen: bool = True,
        unknown: str = "error",
        **options: Any,
    ) -> Any:
        """user_id, item_id, score and rank for the users, or for everyone.

        A user without a history gets what is trending from `Auto`, and otherwise popular items.
        """
        self._check_file()
        rows, labels = ids.resolve(self.data.users, users, "user", unknown)
        people = People(self.data, rows, labels, "user_id")
        return lists_for(self, self.scorer, people, k, exclude_seen, **options)

    def recommend_from(
        self,
        history: Any,
        k: int = 10,
        *,
        exclude_seen: bool = True,
        unknown: str = "error",
        **options: Any,
    ) -> Any:
        """Lists for people who need not be in the training data.

        `history` is one visit: item ids, oldest first, or a mapping of them to weights. Or it is
        many people's, whose lists get a user_id: a log, a mapping of people to visits, or a matrix
        as wide as the catalogue. Unless `unknown` is "error", unknown items are ignored; someone
        left with none is served as a new user, or gets no list under "skip".
        """
        self._check_file()
        known, is_log = visits.histories_of(history, self.data, self._now, unknown)
        rows = np.arange(len(known.users))
        if unknown == "skip":
            rows = rows[np.diff(known.events.starts) > 0]
        people = People(known, rows, known.users.ids[rows], "user_id" if is_log else None, True)
        return lists_for(self, self._history_scorer, people, k, exclude_seen, **options)

    def similar_items(
        self, items: Any = None, k: int = 10, *, unknown: str = "error", **options: Any
    ) -> Any:
        """target_item_id, item_id, score and rank for the items, or for all of them.

        The score is the cosine for a trained model, and otherwise that of a one-item history.
        """
        self._check_file()
        rows, labels = ids.resolve(self.data.items, items, "item", unknown)
        people = People(self._single_items, rows, labels, "target_item_id")
        return lists_for(self, self._item_scorer, people, k, True, **options)

    def score(self, pairs: Any, *, unknown: str = "error") -> pd.DataFrame:
        """A table of user_id and item_id, in its own order, with the score that lists give a pair.

        Under "popular", an unknown user is scored as a new one, and an unknown item gets NaN.
        Under "skip", their rows are left out.
        """
        self._check_file()
        owners, listed = ids.pairs_of(pairs)
        outcome = "skipped" if unknown == "skip" else "treated as new"
        users = ids.lookup(self.data.users, owners, "user", unknown, outcome)
        items = ids.lookup(self.data.items, listed, "item", unknown, "not scored")
        known = (items >= 0) & ((users >= 0) | (unknown != "skip"))
        scores = np.full(len(users), np.nan, np.float32)
        request = (users[known], items[known], self._fallback)
        scores[known] = ranking.scores_of(self.scorer, self.data, *request)
        if not isinstance(pairs, pd.DataFrame):
            pairs = pd.DataFrame({"user_id": owners, "item_id": listed})
        return pairs.assign(score=scores)[known if unknown == "skip" else slice(None)]

    def explain(self, user: Any, item: Any, *, names: Any = None) -> pd.DataFrame:
        """item_id and contribution: the history items behind a score, largest first.

        The last rows are the parts that no history item accounts for, with labels in brackets,
        such as "(popularity)". All the rows add up to the score.
        """
        self._check_file()
        row = ids.one(self.data.users, user, "user")
        return self._explained(self.scorer, row, Histories.of(self.data, [row]), item, names)

    def explain_from(
        self, history: Any, item: Any, *, unknown: str = "error", names: Any = None
    ) -> pd.DataFrame:
        """As `explain`, for one person's history in any form that `recommend_from` takes."""
        self._check_file()
        known = visits.histories_of(history, self.data, self._now, unknown)[0]
        rows = np.flatnonzero(np.diff(known.events.starts))
        if len(rows) > 1:
            raise InputError(f"explain_from takes one person's history, not {len(rows):,}.")
        own = Histories.of(known, rows if len(rows) else [-1])
        return self._explained(self._history_scorer, -1, own, item, names)

    def _explained(
        self, scorer: Scorer, user: int, history: Histories, item: Any, names: Any
    ) -> pd.DataFrame:
        catalogue = self.data.items
        item, names = ids.one(catalogue, item, "item"), frames.name_finder(names, catalogue)
        if history.cold[0] and not scorer.scores_cold_users:
            scorer = scorer.for_cold_users() or self.popularity
        items, values, parts = scorer.contributions(self.data, user, history, item)
        order = np.argsort(-values, kind="stable")
        labels = sorted(parts, key=lambda label: -parts[label])
        shares = np.array([*values[order], *(parts[label] for label in labels)], np.float64)
        sources = [*catalogue.ids[items[order]].tolist(), *labels]
        return frames.with_names(pd.DataFrame({"item_id": sources, "contribution": shares}), names)

    def evaluate(
        self,
        test: Any,
        k: Cutoffs = 20,
        *,
        repeats: bool = False,
        mask: Any = None,
        progress: bool = True,
    ) -> Evaluation:
        """Metrics at each k against held-out pairs, with per-user values (docs/evaluation.md).

        With `repeats`, items that a user already has are ranked and counted too. `mask` holds more
        pairs to leave out of the lists, such as a validation split. Both are read as the training
        log was.
        """
        from cfjax.evaluation.lists import evaluate

        self._check_file()
        mask = None if mask is None else logs.read_more(mask, like=self.data)
        options = {"mask": mask, "repeats": repeats, "progress": progress, "devices": self.devices}
        test = logs.read_more(test, like=self.data)
        return evaluate(self.scorer, self.data, test, k, fallback=self._fallback, **options)

    def update(self, events: Any = None, *, items: Any = None, **reading: Any) -> Recommender:
        """A new recommender that also knows these events, with their new users and items.

        `events` are read as the training log was, but for any options of `cfjax.read` given here.
        A late event takes its place in time, and one that the log already has is ignored. `items`
        is a table of attributes, whose rows replace those of its items.
        """
        self._check_file()
        if events is None and items is None:
            raise InputError("update needs events, or a table of attributes as items=.")
        return dataclasses.replace(self, **changes.updated(self, events, items, reading))

    def forget(self, users: Any, *, unknown: str = "error") -> Recommender:
        """A new recommender without these users' ids, events and vectors."""
        self._check_file()
        if users is None:
            raise InputError("forget needs the ids of the users to forget.")
        rows = ids.lookup(self.data.users, ids.as_list(users, "user"), "user", unknown, "skipped")
        rows = np.unique(rows[rows >= 0])
        return dataclasses.replace(self, **changes.without_users(self, rows))

    def vectors(self, *, approximate: bool = False) -> Vectors:
        """The final vectors with their ids. Only a trained model's are exact."""
        from cfjax.serving.vectors import Vectors

        self._check_file()
        users, items = map(np.array, self.scorer.vectors(self.data, approximate))
        return Vectors(self.data.users.ids, users, self.data.items.ids, items)

    def export(self, path: PathLike, *, approximate: bool = False) -> None:
        """Writes `vectors` to an .npz, .parquet or .csv file."""
        vectors = self.vectors(approximate=approximate)
        self._write_once(lambda: vectors.save(path))

    def save(self, path: PathLike) -> None:
        """Writes one self-contained file, atomically."""
        self._check_file()
        self._write_once(lambda: storage.save(self, path))

    def warm_up(self) -> Recommender:
        """Makes every kind of request once, so that a server's first callers do not wait."""
        users, items = self.data.users.ids[[0, 0]], self.data.items.ids[[0, 0]]
        for count in (1, 2):
            self.recommend(users[:count])
            self.recommend(users[:count], allow={users[0]: items})
            self.similar_items(items[:count])
            self.recommend_from(items[: count - 1])
        for name in self._columns.names[:1]:
            self.recommend(users[0], at_most={name: 1})
        self.score(pd.DataFrame({"user_id": users, "item_id": items}))
        self.explain(users[0], items[0])
        return self

    def _check_file(self) -> None:
        if self._archive:
            self._archive.check_unchanged()

    def _write_once(self, write: Callable[[], None]) -> None:
        self.devices.write_once(write) if self.devices else write()

    def _fallback(self) -> Scorer:
        return self.popularity

    @cached
    def _now(self) -> int | None:
        """The time of the log's latest event."""
        starts, _, times = self.data.events[:3]
        return None if times is None or not len(times) else int(times[starts[1:] - 1].max())

    @cached
    def _no_rules(self) -> Rules:
        return Rules(np.ones(len(self.data.items), bool))

    @cached
    def _columns(self) -> Columns:
        return Columns(self.attributes)

    @cached
    def _single_items(self) -> Interactions:
        """A log in which each item is a user, who has only that item."""
        starts = np.arange(len(self.data.items) + 1, dtype=np.int32)
        times = None if self._now is None else np.full(len(self.data.items), self._now, np.int64)
        return Interactions(Events(starts, starts[:-1], times), self.data.items, self.data.items)

    @cached
    def _history_scorer(self) -> Scorer:
        return self.scorer.for_histories(self.data)

    @cached
    def _item_scorer(self) -> Scorer:
        return self.scorer.for_items(self.data)


def devices_of(spec: Any) -> Any:
    """`Devices`, or None for the default one, which needs no JAX to name."""
    if spec is None:
        return None
    from cfjax._backend.mesh import Devices

    return Devices.of(spec)


def load(path: PathLike, devices: Any = None) -> Recommender:
    """Opens a file that `Recommender.save` wrote. `devices` share out its large requests.

    A large file's arrays are mapped, so that all the processes that load it share one copy.
    """
    devices = devices_of(devices)
    fitted, archive = storage.load(path)
    return Recommender(**vars(fitted), devices=devices, _archive=archive)
