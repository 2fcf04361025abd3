"""What a fit of `Auto` says about itself."""

from typing import Any

import numpy as np

from cfjax.evaluation.holdout import measured, unseen
from cfjax.graph.rows import Rows
from cfjax.models.auto.blend import Blend, Terms
from cfjax.models.auto.holdouts import Questions
from cfjax.models.auto.network import Network, member_of
from cfjax.models.auto.people import People
from cfjax.scoring.histories import Histories
from cfjax.scoring.popularity import Popularity
from cfjax.scoring.scorer import Scorer

_MOST_SCORED, _K = 3000, 20
# The terms whose own proposals are a well-known method.
_SIMPLE = {
    "trend": "trending",
    "neighbours": "item kNN",
    "regression": "EASE",
    "similar users": "user kNN",
}


def validated(
    by: str, holdouts: list[tuple[Questions, Terms]], members: list[Network]
) -> dict[str, Any]:
    """The mean scores on new items over some holdouts, beside those of simple methods."""
    each = [_scores(*holdout, members, _MOST_SCORED // len(holdouts)) for holdout in holdouts]
    if not (each := [scores for scores in each if scores[0]]):
        return {}
    means = {
        name: {
            metric: float(np.mean([scores[name][metric] for _, scores in each])) for metric in own
        }
        for name, own in each[0][1].items()
    }
    found = {name: means.pop(name) for name in ("validation", "popular")}
    return {"holdout": by, "users": sum(users for users, _ in each), **found, "baselines": means}


def _scores(asked: Questions, terms: Terms, members: list[Network], most: int) -> tuple[int, Any]:
    """Each user is scored by the member that never saw them."""
    new = unseen(asked.answers, Rows.of(asked.histories.seen.to_scipy()).to_scipy())
    if not len(rows := np.flatnonzero(np.diff(new.indptr))[:most]):
        return 0, {}
    users, histories, anything = asked.users[rows], asked.histories.take(rows), terms.view.ones > 0

    def listed(scorer: Scorer, some: Histories) -> np.ndarray:
        return scorer.scores(np.full(some.size, -1), some).best(_K, anything, some.seen).items

    lists = {"validation": np.full((len(users), _K), -1, np.int32)}
    for number, member in enumerate(members):
        if len(own := np.flatnonzero(member_of(users, len(members)) == number)):
            lists["validation"][own] = listed(Blend(terms, member), histories.take(own))
    lists["popular"], people = (
        listed(Popularity(terms.view.degrees), histories),
        People(histories, terms.view),
    )
    for name in (name for name in terms.columns if name in _SIMPLE):
        if (items := terms.columns[name].propose(people, _K)) is not None:
            lists[_SIMPLE[name]] = items
    truth = new[rows]
    return len(users), {name: measured(items, truth) for name, items in lists.items()}


def described(terms: Terms, network: Network) -> dict[str, Any]:
    """The terms in words, and each column's pull on the score of an ordinary candidate."""
    *others, last = terms.columns
    slopes = network.linear + network.inner @ (network.outer / 2)
    return {
        "chosen": f"a blend of {', '.join(others)} and {last}" if others else f"the term {last}",
        "weights": dict(zip(network.names, slopes.astype(float).round(3).tolist(), strict=True)),
    }
