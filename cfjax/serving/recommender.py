"""A fitted model that answers in the caller's own ids."""

import collections
import contextlib
import dataclasses
import logging
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cfjax import data as logs
from cfjax._backend.mesh import ONE_DEVICE, Devices, DeviceSpec
from cfjax._base.errors import InputError
from cfjax._base.files import PathLike
from cfjax._base.limits import check_memory
from cfjax.data.writing import write_table
from cfjax.evaluation import lists as evaluation
from cfjax.models import NAMES, model_class
from cfjax.scoring import ranking
from cfjax.scoring.model import Model
from cfjax.scoring.scorers import Embeddings, OrPopular, Popularity
from cfjax.serving import ids, lists, storage
from cfjax.serving.explanations import Explainer
from cfjax.serving.fold_in import FoldIn
from cfjax.serving.vectors import Vectors
from cfjax.training.objectives import unit_rows

_log = logging.getLogger("cfjax")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Recommender(storage.Fitted):
    """What `cfjax.fit` and `cfjax.load` return.

    The three list methods share these options:
      k: the longest list. A list is shorter when fewer items are left to it.
      allow, deny: item ids to keep to, and to leave out, before the top k is taken.
      unknown: for ids that the model has never seen: "error", "popular" or "skip".
      names: a mapping or a table of item names, which adds the column item_name.
      out: a .csv or .parquet file, or a function of an iterator of frames. The lists stream to
        it in bounded memory, and nothing is returned.

    Its `devices` share out the users of a large request. In a job of several processes, each makes
    the same calls and gets the same answers, and only the first writes a file or is given `out`.
    """

    devices: Devices = ONE_DEVICE

    def __repr__(self) -> str:
        return f"Recommender({self.model_name}, {self.data!r})"

    @property
    def model(self) -> Model:
        """The built-in model with these settings."""
        if self.model_name.lower() not in NAMES:
            raise InputError(f"{self.model_name} is not a built-in model; see `settings`.")
        return model_class(self.model_name.lower())(**self.settings)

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

        A user without a training history gets the most popular items.
        """
        rows, labels = ids.resolve(self.data.users, users, "user", unknown)
        return self._lists(
            self.scorer, self.data.matrix, rows, labels, "user_id", k, exclude_seen, **options
        )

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

        `history` is one person's item ids, or a log of many people (anything that `cfjax.read`
        takes), whose lists get a user_id. Unless `unknown` is "error", unknown items are ignored;
        someone left with none gets the most popular items, or no list under "skip".
        """
        is_log = ids.is_log(history, self.data.items)
        known = ids.known_histories(history, is_log, self.data, unknown)
        rows = np.unique(known.rows) if unknown == "skip" else np.arange(len(known.users))
        request = (known.matrix, rows, known.users.ids[rows], "user_id" if is_log else None)
        return self._lists(self._history_scorer, *request, k, exclude_seen, **options)

    def similar_items(
        self, items: Any = None, k: int = 10, *, unknown: str = "error", **options: Any
    ) -> Any:
        """target_item_id, item_id, score and rank for the items, or for all of them.

        The score is the cosine for a trained model, and otherwise that of a one-item history.
        """
        rows, labels = ids.resolve(self.data.items, items, "item", unknown)
        return self._lists(
            self._item_scorer,
            self._single_items,
            rows,
            labels,
            "target_item_id",
            k,
            True,
            **options,
        )

    def explain(self, user: Any, item: Any, *, names: Any = None) -> pd.DataFrame:
        """item_id and contribution: the history items behind a score, largest first.

        They add up to the score. What the history does not account for, such as a trained user's
        own vector, is a last row whose item_id is "(remainder)".
        """
        row, column = ids.one(self.data.users, user, "user"), ids.one(self.data.items, item, "item")
        frame = self._explainer.explain(row, column)
        return lists.with_names(frame, lists.name_finder(names))

    def evaluate(
        self, test: Any, k: evaluation.Cutoffs = 20, *, mask: Any = None, progress: bool = True
    ) -> evaluation.Evaluation:
        """Metrics at each k against held-out pairs, with per-user values (docs/evaluation.md).

        `mask` holds more pairs to leave out of the lists, such as a validation split.
        """
        train = self.data.matrix
        truth = logs.read(test).reindex(self.data.users, self.data.items)
        known = truth.matrix[: train.shape[0], : train.shape[1]]
        if not known.nnz and len(truth):
            raise InputError(
                "No test pair has both a user and an item of the training data. Are the user and "
                "item columns the right ones?"
            )
        if repeats := known.multiply(train).nnz:
            _log.warning(
                "%d test pairs are also training pairs, so no list can hold them.", repeats
            )
        if mask is not None:
            mask = logs.read(mask).reindex(self.data.users, self.data.items).matrix
            mask = mask[: train.shape[0], : train.shape[1]]
        result = evaluation.evaluate(
            self.scorer, train, truth.matrix, k, mask=mask, progress=progress, devices=self.devices
        )
        result.user_ids = truth.users.ids[result.user_ids]
        return result

    def vectors(self, *, approximate: bool = False) -> Vectors:
        """The final vectors with their ids. Only a trained model's are exact."""
        return Vectors.of(self.scorer, self.data, approximate)

    def export(self, path: PathLike, *, approximate: bool = False) -> None:
        """Writes `vectors` to an .npz, .parquet or .csv file."""
        self.devices.write_once(partial(self.vectors(approximate=approximate).save, path))

    def save(self, path: PathLike) -> None:
        """Writes one self-contained file, atomically."""
        self.devices.write_once(partial(storage.save, self, path))

    def warm_up(self) -> "Recommender":
        """Compiles every kind of request now, so that a server's first callers do not wait."""
        users, items = self.data.users.ids[[0, 0]], self.data.items.ids[[0, 0]]
        for count in (1, 2):
            self.recommend(users[:count])
            self.similar_items(items[:count])
            for scorer in (self.scorer, self._history_scorer):
                nobody = np.full(count, -1)
                self._lists(scorer, self.data.matrix, nobody, nobody, None, 1, True)
        self.recommend_from(items)
        self.explain(users[0], items[0])
        return self

    def _lists(
        self,
        scorer: ranking.Scorer,
        matrix: sp.csr_array,
        rows: np.ndarray,
        labels: np.ndarray,
        owner: str | None,
        k: int,
        exclude_seen: bool,
        *,
        allow: Any = None,
        deny: Any = None,
        names: Any = None,
        out: Any = None,
        progress: bool = True,
    ) -> pd.DataFrame | None:
        k, items = min(ranking.checked_k(k), matrix.shape[1]), self.data.items
        allowed, names = ids.allowed_items(items, allow, deny), lists.name_finder(names)
        scorer = OrPopular(scorer, self._popularity)
        blocks = ranking.top_k_blocks(
            scorer,
            matrix,
            rows,
            k,
            exclude_seen=exclude_seen,
            allowed=allowed,
            progress=progress,
            devices=self.devices,
        )
        frames = (lists.with_names(f, names) for f in lists.frames(blocks, owner, labels, items))
        if out is not None:
            with contextlib.closing(blocks):
                if self.devices.writes:
                    (out if callable(out) else partial(write_table, path=out))(frames)
                if self.devices.spans_processes:  # every process must score its share of the rest
                    collections.deque(blocks, maxlen=0)
                    self.devices.write_once(lambda: None)
            return None
        check_memory(
            80 * k * len(rows), f"A frame of {len(rows):,} lists", "Stream them with out=."
        )
        first, *more = frames
        return pd.concat([first, *more], ignore_index=True) if more else first

    @cached_property
    def _popularity(self) -> Popularity:
        return Popularity.of(self.data.matrix)

    @cached_property
    def _single_items(self) -> sp.csr_array:
        return sp.eye_array(len(self.data.items), format="csr", dtype=np.float32)

    @cached_property
    def _history_scorer(self) -> ranking.Scorer:
        trained = isinstance(self.scorer, Embeddings)
        return FoldIn.of(self.scorer, self.data.matrix) if trained else self.scorer  # type: ignore[arg-type]

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.data, OrPopular(self.scorer, self._popularity), self._history_scorer)

    @cached_property
    def _item_scorer(self) -> ranking.Scorer:
        if not isinstance(self.scorer, Embeddings):
            return self.scorer
        directions = jax.jit(unit_rows)(self.scorer.items)
        return Embeddings(directions, directions)


def load(path: PathLike, devices: DeviceSpec = None) -> Recommender:
    """Opens a file that `Recommender.save` wrote, on the present device or on `devices`."""
    devices = Devices.of(devices)
    return Recommender(**vars(storage.load(path)), devices=devices)
