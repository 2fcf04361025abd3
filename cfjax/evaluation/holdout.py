"""The validation split that `Auto` and `tune` share."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cfjax._base.errors import InputError
from cfjax.data import Interactions
from cfjax.data.splits import held_out_share, seeded
from cfjax.evaluation.lists import evaluate
from cfjax.models.auto.model import HOLDOUTS
from cfjax.scoring.popularity import Popularity
from cfjax.scoring.scorer import Scorer

METRICS = ("recall@20", "ndcg@20")
_SMALL = 200_000  # pairs; a smaller log gives up a larger share, to have enough to learn from


class Holdout(NamedTuple):
    """`users` have items in `truth`, which `train` lacks. They are in random order."""

    train: Interactions
    truth: sp.csr_array
    users: np.ndarray
    by: str

    @classmethod
    def of(cls, data: Interactions, by: str, most_users: int, seed: int) -> "Holdout":
        """A share of each user's items. In a huge log, only some users give any."""
        if by not in HOLDOUTS:
            raise InputError(f"holdout must be one of {', '.join(HOLDOUTS)}, not {by!r}.")
        random, share = seeded(seed), 0.15 if len(data) < _SMALL else 0.1
        pool = random.permutation(np.flatnonzero(np.diff(data.matrix.indptr) > 1))[: 8 * most_users]
        held_out = _of_users(data.matrix, pool)
        part = data.select(held_out)
        by, times = _clock(part, by, random)
        held_out[held_out.copy()] = held_out_share(part, share, random, times)
        truth = data.select(held_out).matrix
        users = pool[np.diff(truth.indptr)[pool] > 0]
        return cls(data.select(~held_out), truth, users[:most_users], by)

    def truth_of(self, users: np.ndarray) -> sp.csr_array:
        chosen = np.zeros(self.truth.shape[0], np.float32)
        chosen[users] = 1
        return sp.csr_array(sp.diags_array(chosen) @ self.truth).sorted_indices()

    def score(self, scorer: Scorer, users: np.ndarray, **options: Any) -> dict[str, float]:
        test = Interactions.from_csr(self.truth_of(users), self.train.users, self.train.items)
        result = evaluate(scorer, self.train, test, **options)
        return {name: result[name] for name in METRICS}

    def report(self, scores: dict[str, float], users: np.ndarray) -> dict[str, Any]:
        """Some users' scores, beside `Popular`'s for them."""
        popular = self.score(Popularity.of(self.train), users)
        return {"holdout": self.by, "users": len(users), "validation": scores, "popular": popular}


def summary(report: dict[str, Any]) -> str:
    """A report of `Auto` or `tune` in words."""
    if "validation" not in report:
        return f"Chose {report['chosen']}."
    own, popular = (report[name]["recall@20"] for name in ("validation", "popular"))
    return (
        f"Chose {report['chosen']}. Recall@20 on {report['users']:,} users' held-out items is "
        f"{own:.4f}; Popular's is {popular:.4f}."
    )


def _clock(data: Interactions, by: str, random: np.random.Generator) -> tuple[str, Any]:
    """What the holdout goes by, in words, and the times that pick it."""
    half = random.random(data.shape[0]) < 0.5
    if by == "auto" and data.split_by:  # validate as the test set was cut
        by = "random" if data.split_by == "user" else "time"
    if by == "time" and data.times is None:
        raise InputError("holdout=time needs times. Name their column with time_col= / --time_col.")
    if by == "time":
        return "time", data.times
    if by == "auto" and data.times is not None:
        # Time alone loses far more on a random test set than it gains on a later one.
        return "time and random", data.times * half[data.rows]
    if by == "auto" and data.order is not None and not _sorted_by_item(data):
        return "order", data.order
    return "random", None


def _sorted_by_item(data: Interactions) -> bool:
    """Whether an item's place depends much on the item, as when lines are sorted by id."""
    frame = pd.DataFrame({"user": data.rows, "item": data.matrix.indices, "order": data.order})
    place = frame.groupby("user").order.rank(pct=True)
    within_items = place.groupby(frame.item).var().mean()
    return not within_items > 0.7 * place.var()


def _of_users(matrix: sp.csr_array, users: np.ndarray) -> np.ndarray:
    """A mask of these users' pairs."""
    chosen = np.zeros(matrix.shape[0], bool)
    chosen[users] = True
    return np.repeat(chosen, np.diff(matrix.indptr))
