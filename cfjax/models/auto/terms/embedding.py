"""A briefly trained graph model."""

import math
from typing import Any

import numpy as np

from cfjax.models.auto.columns import VectorColumns
from cfjax.models.auto.term import Past, Term
from cfjax.scoring.embeddings import unit_rows

_SMALL = 100_000  # pairs; below this it adds little besides the time to compile its training
_DENSE = 0.01  # in a denser matrix, the item graphs already reach everything


class Embedding(Term):
    """The cosine of the candidate's vector with the history's, in a LightGCN without layer 0."""

    def fit(self, past: Past) -> VectorColumns | None:
        from cfjax.graph.degrees import degree_power, normalise

        sparse = _SMALL <= past.whole.pairs < _DENSE * math.prod(past.data.shape)
        if past.holdout == "time" or not {"low": False, "medium": sparse}.get(past.effort, True):
            return None
        sample = past.matrix[:: past.stride]
        matrix = normalise(sample, 0.5, 0.5, np.float32)
        if self not in past.carried:  # later events reach the vectors through the graph alone
            past.carried[self] = self._table(past, sample, matrix)
        # Z = Ã (E + ÃE) / 2, so a user's vector is a sum over their normalised history.
        users, items = np.split(past.carried[self], [matrix.shape[0]])
        weights = degree_power(np.bincount(sample.indices, minlength=len(items)), -0.5)
        encoder = (items + matrix.T @ users) * weights[:, None]
        decoder = unit_rows(matrix.T @ (users + matrix @ items))
        # A cosine alone would shortlist too many rare items.
        scale = past.view.degrees**0.05
        proposing = 0 if past.whole.lean else items.shape[1]
        return VectorColumns.of(
            past, encoder, decoder, scale, signals=5, cosine=True, proposing=proposing
        )

    def _table(self, past: Past, sample: Any, normalised: Any) -> np.ndarray:
        """Trained from the singular vectors, which saves most of the steps."""
        from cfjax.data import Interactions, Vocabulary
        from cfjax.models.lightgcn import LightGCN

        high = past.effort == "high" and not past.whole.lean
        batch = 1 << max(round(math.log2(past.whole.pairs / past.stride / 14)), 9)
        model = LightGCN(
            layers=2, layer_weights=(0, 0.5, 0.5), objective="softmax", temperature=0.13,
            sample_by="edge", l2=0, learning_rate=0.1, batch_size=min(batch, 1 << 20),
            dim=128 if high else 64, steps=240 if high else 60, negatives=256 if high else 128,
        )  # fmt: skip
        vectors = past.spectrum[:, : model.dim]
        table = unit_rows(np.vstack([unit_rows((normalised @ vectors).T).T, vectors]))
        table = np.pad(table, ((0, 0), (0, model.dim - table.shape[1])))
        table += 0.01 * np.random.default_rng(past.context.seed).standard_normal(table.shape, "f")
        context = past.context.for_part(start=lambda fresh: fresh | {"table": table})
        users = Vocabulary.range(sample.shape[0])
        model.fit(Interactions.from_csr(sample, users, past.data.items), context)
        return np.asarray(context.notes["params"]["table"])
