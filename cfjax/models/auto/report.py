"""What a fit of `Auto` says about itself."""

from typing import Any

import numpy as np

from cfjax.evaluation.holdout import Holdout, measured
from cfjax.graph.rows import Rows
from cfjax.models.auto.blend import Blend, Terms
from cfjax.models.auto.holdouts import Questions
from cfjax.models.auto.network import Network, member_of
from cfjax.models.auto.people import People
from cfjax.scoring.popularity import Popularity

_MOST_SCORED, _K = 2000, 20
# The terms whose own proposals are a well-known method.
_SIMPLE = {
    "trend": "trending",
    "neighbours": "item kNN",
    "regression": "EASE",
    "similar users": "user kNN",
}


def validated(
    holdout: Holdout, asked: Questions, terms: Terms, members: list[Network]
) -> dict[str, Any]:
    """Scores on new items, beside simple methods'. Each user gets the member that never saw them."""
    seen = Rows.of(asked.histories.seen.to_scipy().copy()).to_scipy().sign()
    new = asked.answers - asked.answers.multiply(seen)
    rows = np.flatnonzero(np.diff(new.indptr))[:_MOST_SCORED]
    if not len(rows):
        return {}
    users, histories, truth = (
        asked.users[rows],
        asked.histories.take(rows),
        new[rows].sorted_indices(),
    )
    lists = np.full((len(users), _K), -1, np.int32)
    for number, member in enumerate(members):
        if len(own := np.flatnonzero(member_of(users, len(members)) == number)):
            some = histories.take(own)
            lists[own] = (
                Blend(terms, member)
                .scores(users[own], some)
                .best(_K, terms.view.ones > 0, some.seen)
                .items
            )
    people, everyone = People(histories, terms.view), Popularity(terms.view.degrees)
    alone = {
        _SIMPLE[name]: each.propose(people, _K)
        for name, each in terms.columns.items()
        if name in _SIMPLE
    }
    popular = everyone.scores(users, histories).best(_K, terms.view.ones > 0, histories.seen).items
    return {
        "holdout": holdout.by,
        "users": len(users),
        "validation": measured(lists, truth),
        "popular": measured(popular, truth),
        "baselines": {
            name: measured(items, truth) for name, items in alone.items() if items is not None
        },
    }


def described(terms: Terms, network: Network) -> dict[str, Any]:
    """The terms in words, and each column's pull on the score of an ordinary candidate."""
    *others, last = terms.columns
    slopes = network.linear + network.inner @ (network.outer / 2)
    return {
        "chosen": f"a blend of {', '.join(others)} and {last}" if others else f"the term {last}",
        "weights": dict(zip(network.names, slopes.astype(float).round(3).tolist(), strict=True)),
    }
