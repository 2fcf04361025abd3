"""A briefly trained graph model."""

import math

import numpy as np

from cfjax.models.auto.columns import VectorColumns
from cfjax.models.auto.term import Past, Term
from cfjax.scoring.embeddings import unit_rows

_SMALL = 100_000  # pairs; below this it adds little besides the time to compile its training
_DENSE = 0.01  # in a denser matrix, the item graphs already reach everything


class Embedding(Term):
    """The cosine of the candidate's vector with the history's, in a LightGCN without layer 0."""

    def fit(self, past: Past) -> VectorColumns | None:
        whole = past.whole
        helps = past.effort == "medium" and _SMALL <= whole.pairs < _DENSE * math.prod(
            past.data.shape
        )
        if whole.lean or past.holdout == "time" or not (helps or past.effort == "high"):
            return None
        if self not in past.carried:  # later events reach the vectors through the graph alone
            past.carried[self] = self._table(past)
        table = past.carried[self]
        # Z = Ã (E + ÃE) / 2, so a user's vector is a sum over their normalised history.
        matrix, degrees = past.normalised, np.maximum(past.view.degrees, 1)
        users, items = np.split(table, [matrix.shape[0]])
        encoder = (items + matrix.T @ users) / np.sqrt(degrees)[:, None]
        decoder = unit_rows(matrix.T @ (users + matrix @ items))
        # A cosine alone would shortlist too many rare items.
        scale = degrees**0.05 * (past.view.degrees > 0)
        sizes = {"signals": 5, "cosine": True, "proposing": table.shape[1]}
        return VectorColumns.of(past, encoder, decoder, scale, **sizes)

    def _table(self, past: Past) -> np.ndarray:
        """Trained from the singular vectors, which saves most of the steps."""
        from cfjax.data import Interactions
        from cfjax.models.lightgcn import LightGCN

        high, batch = past.effort == "high", 1 << max(round(math.log2(past.whole.pairs / 14)), 9)
        model = LightGCN(
            layers=2, layer_weights=(0, 0.5, 0.5), objective="softmax", temperature=0.13,
            sample_by="edge", l2=0, learning_rate=0.1, batch_size=min(batch, 1 << 18),
            dim=128 if high else 64, steps=240 if high else 60, negatives=256 if high else 128,
        )  # fmt: skip
        vectors = past.spectrum[:, : model.dim]
        table = unit_rows(np.vstack([unit_rows((past.normalised @ vectors).T).T, vectors]))
        table = np.pad(table, ((0, 0), (0, model.dim - table.shape[1])))
        table += 0.01 * np.random.default_rng(past.context.seed).standard_normal(table.shape, "f")
        context = past.context.for_part(start=lambda fresh: fresh | {"table": table})
        model.fit(Interactions.from_csr(past.matrix, past.data.users, past.data.items), context)
        return np.asarray(context.notes["params"]["table"])
