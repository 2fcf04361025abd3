"""DirectAU (Wang et al., KDD 2022)."""

from typing import Any, ClassVar, Self

import scipy.sparse as sp
from jax import Array

from cfjax._base.errors import InputError
from cfjax._base.settings import setting
from cfjax.models.graph_model import GraphProblem
from cfjax.models.lightgcn import LightGCN
from cfjax.models.sizes import breadth, filled, rarity, rounded
from cfjax.models.trained_model import PLAIN_ADAM, around
from cfjax.training import Batch, ForwardPass, uniformity, unit_rows


class DirectAU(LightGCN):
    """Pulls each pair's unit vectors together, and spreads all users apart, and all items."""

    gamma: float | None = setting(
        None, "γ, the weight of uniformity; by default it follows the log's breadth.", at_least=0
    )
    group_size: int = setting(128, "Pairs whose vectors are spread from each other.", at_least=2)

    layers: int = 1
    sample_by: str = "edge"
    init: str = "xavier"
    l2: float | None = 0.0
    steps: int = 300

    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "layers": 3,
        "batch_size": 2048,
        "group_size": 2048,
        "gamma": 2.0,
        "epochs": 50,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objective != "bpr":
            raise InputError("DirectAU has its own loss, so it takes no objective.")

    @property
    def usual_rate(self) -> float:
        return 0.02

    def resolved(self, matrix: sp.csr_array) -> Self:
        # Below about 0.3 all the vectors fall into one; a narrow log does best just above that.
        gamma = min(max(0.015 * breadth(matrix) ** 0.5, 0.37), 2) / 5 ** rarity(matrix)
        return filled(super().resolved(matrix), gamma=rounded(gamma))

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        by_pair = 4 * (6 * self.group_size + 8 * self.dim)
        return super().memory(matrix, devices) + (self.batch_size or 0) * by_pair

    def search_space(self) -> dict[str, list[Any]]:
        return {"gamma": around(self.gamma, 0.5, 0.8, 1.25, 2), "layers": [0, 1, 2, 3]}

    def draw(self, problem: GraphProblem, key: Array, step: Array) -> Batch:
        assert self.batch_size, "the model is not resolved"
        pairs = problem.sampler.pairs(key, step, self.batch_size, self.replacement)
        return problem.sampler.batch_of(*(ids.reshape(-1, self.group_size) for ids in pairs))

    def ranking_loss(self, forward: ForwardPass) -> Array:
        assert self.gamma is not None, "the model is not resolved"
        users, items = map(unit_rows, forward.pair_vectors())
        alignment = ((users - items) ** 2).sum(-1).mean()
        return alignment + self.gamma / 2 * (uniformity(users) + uniformity(items))
