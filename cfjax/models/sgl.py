"""SGL with edge dropout (Wu et al., SIGIR 2021)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import scipy.sparse as sp
from jax import Array

from cfjax._base.settings import is_on, setting
from cfjax.graph import Graph
from cfjax.models.lightgcn import LightGCN
from cfjax.models.trained_model import PLAIN_ADAM
from cfjax.training import ForwardPass, Regulariser, contrast_with_all, loss_bytes


class SGL(LightGCN):
    """LightGCN, with a contrast between its outputs on two graphs that each lack some edges."""

    view_dropout: float = setting(0.1, "Share of edges that a view lacks.", at_least=0, below=1)
    contrast_negatives: int | None = setting(
        1024, "Nodes drawn to stand for all users, or all items; None takes all.", at_least=1
    )

    contrast: float | None = None
    temperature: float = 0.2
    sample_by: str = "edge"
    init: str = "xavier"
    steps: int = 300
    contrast_groups: int = 4

    _CONTRAST = 0.06
    _PAPER: ClassVar[dict[str, Any]] = PLAIN_ADAM | {
        "batch_size": 2048,
        "l2": 1e-4,
        "epochs": 20,
        "contrast": 0.1,
        "contrast_groups": 1,
        "contrast_negatives": None,
    }

    @property
    def reads_layers(self) -> bool:
        return self.l2_on == "layers"

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        rows = min(self.contrast_size * self.contrast_groups, self.batch_size or 0)
        size, columns = min(self.contrast_size, rows), -(-self.dim // devices)
        drawn = min(self.contrast_negatives or max(matrix.shape), max(matrix.shape))
        views = 4 * 10 * sum(matrix.shape) * columns + 80 * matrix.nnz
        scores = loss_bytes(2 * rows, size, drawn, columns, devices == 1)
        return super().memory(matrix, devices) + views + scores

    def view_graphs(self, forward: ForwardPass) -> list[Graph]:
        """This epoch's two graphs, each normalised by its own degrees."""
        graph, keys = forward.problem.graph, jax.random.split(forward.epoch_key)
        return [graph.dropout(key, self.view_dropout, renormalise=True) for key in keys]

    def views(self, forward: ForwardPass, key: Array) -> tuple[Array, Array]:
        problems = (forward.problem.replace(graph=graph) for graph in self.view_graphs(forward))
        first, second = (self.embed(forward.params, problem) for problem in problems)
        return first, second

    def regularisers(self) -> list[Regulariser]:
        return [self.penalty(), self.self_supervision] if is_on(self.contrast) else [self.penalty()]

    def self_supervision(self, forward: ForwardPass, key: Array) -> Array:
        """Each of the batch's users against all users, and each of its items against all items."""
        assert self.contrast is not None, "the model is not resolved"
        views, graph = self.views(forward, key), forward.graph
        sides = range(graph.num_users), range(graph.num_users, graph.num_nodes)
        sets = forward.batch.leading(self.contrast_size, self.contrast_groups)
        terms = [
            contrast_with_all(*views, ids, nodes, self.temperature, self.contrast_negatives, each)
            for ids, nodes, each in zip(sets, sides, jax.random.split(key), strict=True)
        ]
        return self.contrast * jnp.stack(terms).sum()
