"""The default model's settings. `cfjax.tuning` fits it."""

import math
from typing import NamedTuple

import scipy.sparse as sp

from cfjax._base.settings import setting
from cfjax.models.filter_model import FilterModel
from cfjax.models.lightgcn import LightGCN
from cfjax.models.xsimgcl import XSimGCL
from cfjax.scoring.model import Model

HOLDOUTS = ("auto", "time", "random")

# Past this many pairs, a pass over the graph for each training step or block of users is too slow.
_HUGE = {"low": 5e6, "medium": 5e6, "high": 5e7}
_SMALL = 50_000  # below this, an embedding adds little besides the time to compile its training


class Plan(NamedTuple):
    """The terms to build. It depends on the effort and the data's size, and never on a clock."""

    two_hop: bool
    neighbours: int
    rank: int
    embeddings: tuple[FilterModel, ...]
    users: int  # whose held-out items fit the weights


class Auto(Model):
    """Learns, on held-out pairs, how to combine filters, neighbourhoods and trained embeddings."""

    effort: str = setting(
        "medium",
        "low trains no embedding; high trains several, for about five times as long as medium.",
        choices=tuple(_HUGE),
    )
    holdout: str = setting(
        "auto",
        "Which of a user's items are held out: the latest, random ones, or as the data suggests.",
        choices=HOLDOUTS,
    )

    def fit(self, data, context):
        from cfjax._backend.mesh import Devices
        from cfjax.models.auto.fitting import fit_auto

        on = Devices.of(context.devices)
        scorer, context.notes["tuning"] = fit_auto(self, data, context.seed, on, context.progress)
        return scorer

    def plan(self, matrix: sp.csr_array) -> Plan:
        huge, high = matrix.nnz > _HUGE[self.effort], self.effort == "high"
        rank = min(math.sqrt(matrix.nnz) / 3.5, min(matrix.shape) / 4, 128 if huge else 256)
        trains = high or (self.effort == "medium" and matrix.nnz >= _SMALL and not huge)
        return Plan(
            two_hop=not huge,
            neighbours=min(40 if huge else 100, matrix.shape[1]),
            rank=max(round(rank * (1 + high)), 1),
            embeddings=self._embeddings(matrix) if trains else (),
            users=30_000 if high else 12_000,
        )

    def _embeddings(self, matrix: sp.csr_array) -> tuple[FilterModel, ...]:
        """None has a layer 0, so a user's vector is a sum over their history."""
        softmax = LightGCN(
            layers=2,
            layer_weights=(0, 0.5, 0.5),
            objective="softmax",
            temperature=0.13,
            sample_by="edge",
            negatives=256,
            l2=0,
            learning_rate=0.05,
            steps=150,
        )
        if self.effort == "medium":
            return (softmax,)
        return (
            softmax.replace(dim=128, steps=300),
            XSimGCL(
                steps=300,
                learning_rate=0.04,
                batch_size=min(32768, 1 << matrix.nnz.bit_length() - 4),
            ),
        )

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        plan, (users, items) = self.plan(matrix), matrix.shape
        terms = 4 * plan.rank * (2 * users + 4 * items) + 80 * plan.neighbours * items
        training = (each.resolved(matrix).memory(matrix, devices) for each in plan.embeddings)
        return max([super().memory(matrix) + terms, *training]) + 20 * matrix.nnz
