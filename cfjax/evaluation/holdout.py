"""The validation splits that `Auto` and `tune` share. A holdout must look like the use."""

from typing import Any, NamedTuple

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data import Interactions
from cfjax.data.splits import held_out_share, latest_events, seeded
from cfjax.evaluation.lists import holds, of_hits
from cfjax.scoring.popularity import Popularity
from cfjax.scoring.ranking import top_k
from cfjax.scoring.scorer import Scorer

HOLDOUTS = ("auto", "time", "last", "random")
METRICS = ("recall@20", "ndcg@20")
HORIZON = 0.1  # the share of the events that follows a cut in time
_REPORTED = (*METRICS, "recall@10", "ndcg@10")
_SMALL = 200_000  # pairs; a smaller log gives up a larger share, to have enough to learn from


def holdout_for(data: Interactions, asked: str) -> str:
    """What to hold out by: "time", "last", "order" (the ends of a list's lines) or "random"."""
    if asked not in HOLDOUTS:
        raise InputError(f"holdout must be one of {', '.join(HOLDOUTS)}, not {asked!r}.")
    times, timed = data.events.times, _times_differ(data)
    if asked == "time" and not timed:
        cause = (
            "Name their column with time_col= / --time_col." if times is None else "All are equal."
        )
        raise InputError(f"holdout=time needs times. {cause}")
    if asked == "last" and not data.ordered:
        raise InputError("holdout=last needs times. Name their column with time_col= / --time_col.")
    if asked != "auto":
        return asked
    if data.split_by in ("user", "last"):  # validate as the test set was cut
        return {"user": "random", "last": "last"}[data.split_by]
    return "time" if timed else "order" if has_order(data) else "random"


def _times_differ(data: Interactions) -> bool:
    times = data.events.times
    return times is not None and bool(times.min() < times.max())


def has_order(data: Interactions) -> bool:
    """Whether histories have an order of their own, which lines sorted by item have not."""
    events = data.events
    if not data.ordered or _times_differ(data):
        return data.ordered
    users, lengths = events.users, np.diff(events.starts)
    if ((np.diff(events.items) > 0) | (np.diff(users) > 0)).all():
        return False
    place = (np.arange(events.size) - events.starts[users] + 0.5) / lengths[users]
    counts = np.bincount(events.items)
    means = np.bincount(events.items, place) / np.maximum(counts, 1)
    freedom = max(events.size - np.count_nonzero(counts), 1)
    return bool(((place - means[events.items]) ** 2).sum() / freedom > 0.7 * place.var())


def _random(seed: int) -> np.random.Generator:
    """A stream of its own: the caller may have shuffled ids or split the log with the same seed."""
    return seeded(seed).spawn(1)[0]


class Holdout(NamedTuple):
    """Events that `train` lacks. `users`, in random order, have likes on both sides.

    Attributes:
      later: the held-out likes, as a matrix.
    """

    train: Interactions
    later: Any
    users: np.ndarray
    by: str

    @classmethod
    def of(cls, data: Interactions, by: str, most_users: int, seed: int) -> "Holdout":
        """The latest cut, the last items, or a share of each user's items."""
        by = holdout_for(data, by)
        if by == "time":
            holdout = cls.at_cut(data, 1 - HORIZON)
            if not len(holdout.users):  # nobody comes back
                holdout = cls.of_last(data, 1)
        else:
            holdout = (
                cls.of_last(data, 1) if by == "last" else cls.of_share(data, by, most_users, seed)
            )
        new = holdout.users[np.diff(holdout.truth.indptr)[holdout.users] > 0]
        return holdout._replace(users=new[:most_users])

    @classmethod
    def at_cut(cls, data: Interactions, share: float) -> "Holdout":
        """Trains on that share of the events, by time. The next `HORIZON` of them is held out."""
        times, cut, end = data.events.times, *(cls.time_at(data, share + h) for h in (0, HORIZON))
        assert times is not None
        return cls._of_masks(data, times < cut, (times >= cut) & (times <= max(cut, end)), "time")

    @staticmethod
    def time_at(data: Interactions, share: float) -> int:
        """The time that about that share of the events comes before. Some always do."""
        times = data.events.times
        assert times is not None
        if share > 1 - 1e-9:
            return times.max()
        sample = np.sort(times[:: len(times) // 200_000 + 1])
        return max(sample[int(share * len(sample))], sample[0] + 1)

    @classmethod
    def of_last(cls, data: Interactions, count: int) -> "Holdout":
        """Each user's last likes."""
        late = latest_events(data, count)
        return cls._of_masks(data, ~late, late, "last")

    @classmethod
    def of_share(cls, data: Interactions, by: str, most_users: int, seed: int) -> "Holdout":
        """Random items, or by "order" the latest. In a huge log, only some users give any."""
        random, lengths = _random(seed), np.diff(data.matrix.indptr)
        chosen = np.zeros(len(lengths), bool)
        chosen[random.permutation(np.flatnonzero(lengths > 1))[: 8 * most_users]] = True
        held_out = np.repeat(chosen, lengths)
        part, share = data.select(held_out), 0.15 if len(data) < _SMALL else 0.1
        order = part.first_events if by == "order" else None
        held_out[held_out.copy()] = held_out_share(part, share, random, order)
        held_out = data.events_of(held_out)
        return cls._of_masks(data, ~held_out, held_out, by)

    @classmethod
    def _of_masks(cls, data: Interactions, early: Any, late: Any, by: str) -> "Holdout":
        train, later = data.select_events(early), data.select_events(late).matrix.sign()
        users = np.flatnonzero((np.diff(later.indptr) > 0) & (np.diff(train.matrix.indptr) > 0))
        return cls(train, later, _random(0).permutation(users), by)

    @property
    def truth(self) -> Any:
        """The held-out likes that are new to their user."""
        return unseen(self.later, self.train.seen)

    def score(self, scorer: Scorer, users: np.ndarray, **options: Any) -> dict[str, float]:
        return measured(top_k(scorer, self.train, users, 20, **options).items, self.truth[users])

    def report(self, scores: dict[str, float], users: np.ndarray) -> dict[str, Any]:
        """Some users' scores, beside `Popular`'s for them."""
        popular = self.score(Popularity.of(self.train), users)
        return {"holdout": self.by, "users": len(users), "validation": scores, "popular": popular}


def unseen(likes: Any, seen: Any) -> Any:
    """The entries of one SciPy matrix that another lacks."""
    return (likes - likes.multiply(seen.sign())).sorted_indices()


def measured(lists: np.ndarray, truth: Any) -> dict[str, float]:
    """The mean metrics of lists, against a matrix with a row for each."""
    hits = holds(truth, np.arange(len(lists))[:, None], lists)
    each = (of_hits(hits, np.diff(truth.indptr), k) for k in (20, 10))
    return {name: float(a.mean()) for at in each for name, a in at.items() if name in _REPORTED}


def summary(report: dict[str, Any]) -> str:
    """A report of `Auto` or `tune` in words."""
    if "validation" not in report:
        return f"Chose {report['chosen']}."
    simple = {"Popular": report["popular"], **report.get("baselines", {})}
    best = max(simple, key=lambda name: simple[name]["recall@20"])
    what = {"time": "new items after the latest cuts", "last": "last items"}
    return (
        f"Chose {report['chosen']}. Recall@20 on {report['users']:,} known users' "
        f"{what.get(report['holdout'], 'held-out items')} is "
        f"{report['validation']['recall@20']:.4f}; the best simple baseline, {best}, gets "
        f"{simple[best]['recall@20']:.4f}."
    )
