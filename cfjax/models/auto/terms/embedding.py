"""A briefly trained graph model."""

import math

import numpy as np

from cfjax.models.auto.columns import VectorColumns
from cfjax.models.auto.term import Past, Term
from cfjax.scoring.embeddings import unit_rows

_SMALL = 100_000  # pairs; below this it adds little besides the time to compile its training
_DENSE = 0.01  # in a denser matrix, the item graphs already reach everything
_REFIT_SHARE = 0.3  # of its steps, from where it stopped


STEPS = 150
EXTRA = {}


class Embedding(Term):
    """The cosine of the candidate's vector with the history's, in a LightGCN without layer 0."""

    def fit(self, past: Past) -> VectorColumns | None:
        high, whole = past.effort == "high", past.whole
        wanted = past.holdout != "time" and whole.pairs >= _SMALL
        wanted &= whole.pairs < _DENSE * math.prod(past.data.shape)
        if whole.huge or not (high or (wanted and past.effort == "medium")):
            return None
        from cfjax.data import Interactions
        from cfjax.graph import Graph, degree_power
        from cfjax.models.lightgcn import LightGCN

        model = LightGCN(
            layers=2, layer_weights=(0, 0.5, 0.5), objective="softmax", temperature=0.13,
            sample_by="edge", negatives=256, l2=0, learning_rate=0.05,
            dim=128 if high else 64, steps=300 if high else STEPS,
        )  # fmt: skip
        model = model.replace(**EXTRA)
        context = past.context.for_part()
        if (earlier := past.carried.get(self)) is not None:
            model = model.replace(steps=math.ceil(_REFIT_SHARE * model.steps))
            context = past.context.for_part(start=lambda _: earlier)
        data = Interactions.from_csr(past.matrix, past.data.users, past.data.items)
        items = model.fit(data, context).vectors(data, False)[1]
        params = past.carried[self] = context.notes["params"]
        # h(Ã) = Ã g(Ã), so a user's vector is the sum of g(Ã) E over their normalised history.
        before = model.filter().over_x()(Graph.from_interactions(data), params["table"])
        degrees = past.view.degrees
        encoder = degree_power(degrees, -0.5)[:, None] * np.asarray(before)[len(data.users) :]
        # A cosine alone would shortlist too many rare items.
        sizes = {"signals": 5, "cosine": True, "proposing": model.dim}
        return VectorColumns.of(
            past, encoder, unit_rows(items), degree_power(degrees, 0.05), **sizes
        )
