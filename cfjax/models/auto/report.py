"""What a fit of `Auto` says about itself."""

from typing import Any

import numpy as np

from cfjax.evaluation.holdout import Holdout
from cfjax.models.auto.blend import Blend, Terms
from cfjax.models.auto.network import Network, member_of
from cfjax.models.auto.people import People
from cfjax.scoring.histories import Histories
from cfjax.scoring.ranking import top_k

_MOST_SCORED = 2000
# The terms whose own proposals are a well-known method.
_SIMPLE = {
    "trend": "trending",
    "neighbours": "item kNN",
    "regression": "EASE",
    "similar users": "user kNN",
}


def validated(holdout: Holdout, terms: Terms, members: list[Network], _: Any) -> dict[str, Any]:
    """Each user is scored by the member that never saw them."""
    users = holdout.users[np.diff(holdout.truth.indptr)[holdout.users] > 0][:_MOST_SCORED]
    if not len(users):
        return {}
    lists = np.full((len(users), min(20, holdout.train.shape[1])), -1, np.int32)
    for number, member in enumerate(members):
        own = member_of(users, len(members)) == number
        lists[own] = top_k(Blend(terms, member), holdout.train, users[own], 20).items
    people = People(Histories.of(holdout.train, users), terms.view)
    alone = {
        _SIMPLE[name]: each.propose(people, 20)
        for name, each in terms.columns.items()
        if name in _SIMPLE
    }
    baselines = {
        name: holdout.measured(items, users) for name, items in alone.items() if items is not None
    }
    return holdout.report(holdout.measured(lists, users), users) | {"baselines": baselines}


def described(terms: Terms, network: Network) -> dict[str, Any]:
    """The terms in words, and each column's pull on the score of an ordinary candidate."""
    *others, last = terms.columns
    slopes = network.linear + network.inner @ (network.outer / 2)
    return {
        "chosen": f"a blend of {', '.join(others)} and {last}" if others else f"the term {last}",
        "weights": dict(zip(network.names, slopes.astype(float).round(3).tolist(), strict=True)),
    }
