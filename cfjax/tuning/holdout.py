"""The validation split that `Auto` and `tune` share."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cfjax.data import Interactions
from cfjax.data.splits import held_out_share, seeded
from cfjax.errors import InputError
from cfjax.evaluation import evaluate
from cfjax.models.auto import HOLDOUTS
from cfjax.ranking import Scorer
from cfjax.scorers import Popularity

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
        by, random = "random" if data.times is None else by, seeded(seed)
        pool = random.permutation(np.flatnonzero(np.diff(data.matrix.indptr) > 1))[: 8 * most_users]
        share, held_out = 0.15 if len(data) < _SMALL else 0.1, _of_users(data.matrix, pool)
        latest = random.random(data.shape[0]) < HOLDOUTS[by]
        held_out[held_out.copy()] = held_out_share(data.select(held_out), share, random, latest)
        truth = data.select(held_out).matrix
        users = pool[np.diff(truth.indptr)[pool] > 0]
        return cls(data.select(~held_out), truth, users[:most_users], by)

    def truth_of(self, users: np.ndarray) -> sp.csr_array:
        chosen = np.zeros(self.truth.shape[0], np.float32)
        chosen[users] = 1
        return sp.csr_array(sp.diags_array(chosen) @ self.truth).sorted_indices()

    def score(self, scorer: Scorer, users: np.ndarray, **options: Any) -> dict[str, float]:
        result = evaluate(scorer, self.train.matrix, self.truth_of(users), **options)
        return {name: result[name] for name in METRICS}

    def report(self, scores: dict[str, float], users: np.ndarray) -> dict[str, Any]:
        """Some users' scores, beside `Popular`'s for them."""
        popular = self.score(Popularity.of(self.train.matrix), users)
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


def _of_users(matrix: sp.csr_array, users: np.ndarray) -> np.ndarray:
    """A mask of these users' pairs."""
    chosen = np.zeros(matrix.shape[0], bool)
    chosen[users] = True
    return np.repeat(chosen, np.diff(matrix.indptr))
