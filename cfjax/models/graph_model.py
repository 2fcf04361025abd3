"""Models that pass a learned table through the graph, and train it with a ranking loss."""

from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import scipy.sparse as sp
from flax import linen as nn
from flax import struct
from jax import Array

from cfjax import losses
from cfjax._base.errors import InputError
from cfjax._base.settings import setting
from cfjax.graph import Graph, take_rows
from cfjax.models.base import Params, TrainedModel, around
from cfjax.training import objectives
from cfjax.training.sampling import Batch, Sampler

# A loss on cosines does not check the vectors' lengths, which large steps would inflate.
COSINE_RATE = 0.025

_LOSSES = {"bpr": losses.bpr, "bce": losses.bce, "softmax": losses.softmax}


class GraphProblem(struct.PyTreeNode):
    graph: Graph
    sampler: Sampler


@jax.jit(static_argnums=0)
def _init(encoder: nn.Module, seed: int, graph: Graph, table: Array) -> Any:
    return encoder.init(jax.random.key(seed), graph, table)


class GraphModel(TrainedModel):
    """Subclass this and return any Flax module from `encoder`."""

    p: float = setting(0.5, "A message weighs its receiver's degree to the power -p.")
    q: float = setting(0.5, "A message weighs its sender's degree to the power -q.")
    self_loops: bool = setting(False, "Join each node to itself before normalising.")
    edge_dropout: float = setting(0.0, "Share of edges dropped in each step.", at_least=0, below=1)
    sample_by: str = setting("user", "What is drawn uniformly.", choices=("user", "edge"))
    objective: str | losses.Loss = setting(
        "bpr",
        "The ranking loss. The two softmaxes train on cosines; in_batch takes a pair's negatives "
        "from its group's positives.",
        choices=(*_LOSSES, "in_batch"),
        or_function=True,
    )
    temperature: float = setting(0.15, "τ of the softmax losses and the contrast.", at_least=1e-3)
    kappa: float = setting(1.0, "BSL's κ: the weight of in_batch's log-sum-exp.", above=0)
    l2: float | None = setting(
        None,
        "λ, the weight of the penalty on a batch's rows; by default it follows the density.",
        at_least=0,
    )
    l2_on: str = setting(
        "table",
        "What is penalised: squared rows of the table or of every layer, or the norm of the "
        "output rows.",
        choices=("table", "layers", "output"),
    )
    contrast: float | None = setting(
        0.0,
        "Weight of the contrast between the output and layer 1; XSimGCL's follows the density.",
        at_least=0,
    )
    contrast_size: int = setting(
        2048, "Pairs whose rows are contrasted with each other.", at_least=2
    )
    contrast_groups: int = setting(1, "Such sets of pairs in each update.", at_least=1)

    _L2_SCALE: ClassVar[float] = 1.0

    @property
    def usual_rate(self) -> float:
        on_cosines = self.contrast or self.objective in ("softmax", "in_batch")
        return COSINE_RATE if on_cosines else super().usual_rate

    def resolved(self, matrix: sp.csr_array) -> Self:
        # The best λ on validation data rose with the density, from Gowalla's to MovieLens's.
        density = matrix.nnz / matrix.shape[0] / matrix.shape[1]
        usual = float(f"{self._L2_SCALE * min(max(0.18 * density, 1e-4), 1.5e-3):.2g}")
        return super().resolved(matrix).replace(l2=usual if self.l2 is None else self.l2)

    def search_space(self) -> dict[str, list[Any]]:
        space: dict[str, list[Any]] = {"l2": around(self.l2 or 1e-4, 0.1, 0.3, 3, 10)}
        if self.contrast:
            space["contrast"] = around(self.contrast, 0.1, 0.3, 2)
        if self.contrast or self.objective in ("softmax", "in_batch"):
            space["temperature"] = around(self.temperature, 0.7, 1.4, 2)
        return space

    def encoder(self) -> nn.Module:
        """A module that maps (graph, table) to the final vectors.

        In training it has the random streams "noise" and "dropout". For `contrast` and
        `l2_on="layers"`, it sows each layer, from the table on, as ("intermediates", "layers").
        """
        raise NotImplementedError

    def problem(self, matrix: sp.csr_array) -> GraphProblem:
        graph = Graph.from_interactions(matrix, p=self.p, q=self.q, self_loops=self.self_loops)
        return GraphProblem(graph, Sampler.from_matrix(matrix, self.sample_by))

    def init_params(self, seed: int, problem: GraphProblem) -> Params:
        params = super().init_params(seed, problem)
        variables = _init(self.encoder(), seed, problem.graph, params["table"])
        return params | {"encoder": variables.get("params", {})}

    def embed(self, params: Params, problem: GraphProblem) -> Any:
        return self.encoder().apply({"params": params["encoder"]}, problem.graph, params["table"])

    def loss(self, params: Params, problem: GraphProblem, key: Array, step: Array) -> Array:
        assert self.batch_size, "the model is not resolved"
        batch_key, step_key = jax.random.split(key)
        sizes = {"group_size": self.group_size, "negatives": self.negatives}
        if self.objective == "in_batch":
            sizes = {"group_size": 1, "negatives": 0}
        batch = problem.sampler.batch(
            batch_key, step, self.batch_size, replacement=self.replacement, **sizes
        )
        return self.batch_loss(params, problem.graph, batch, jax.random.fold_in(step_key, step))

    def batch_loss(self, params: Params, graph: Graph, batch: Batch, key: Array) -> Array:
        """The ranking loss, the penalty and the contrast of one batch."""
        assert self.l2 is not None, "the model is not resolved"
        edge_key, noise_key, dropout_key = jax.random.split(key, 3)
        if self.edge_dropout:
            graph = graph.dropout(edge_key, self.edge_dropout)
        output, sown = self.encoder().apply(
            {"params": params["encoder"]},
            graph,
            params["table"],
            rngs={"noise": noise_key, "dropout": dropout_key},
            mutable="intermediates",
        )
        layers = sown.get("intermediates", {}).get("layers", [params["table"]])
        loss = self._ranking_loss(output, batch) + self.l2 * self._penalty(layers, output, batch)
        if self.contrast:
            loss += self.contrast * self._contrast(layers, output, batch)
        return loss

    def _ranking_loss(self, output: Array, batch: Batch) -> Array:
        if self.objective in ("softmax", "in_batch"):
            output = objectives.cosine_table(output, self.temperature)
        if self.objective == "in_batch":
            if self.group_size == 1:
                raise InputError("The in_batch objective needs a group_size above 1.")
            return objectives.in_batch_softmax(output, batch, self.group_size, self.kappa)
        loss = _LOSSES[self.objective] if isinstance(self.objective, str) else self.objective
        return objectives.sampled_loss(loss, output, batch)

    def _penalty(self, layers: list[Array], output: Array, batch: Batch) -> Array:
        if self.l2_on == "output":
            squares = [(take_rows(output, ids) ** 2).sum() for ids in (batch.users, batch.items)]
            return jnp.sqrt(jnp.stack(squares) + 1e-24).sum() / batch.users.size
        penalised = layers if self.l2_on == "layers" else layers[:1]
        return jnp.stack([objectives.exposure_penalty(x, batch.exposure) for x in penalised]).sum()

    def _contrast(self, layers: list[Array], output: Array, batch: Batch) -> Array:
        if len(layers) < 2:
            raise InputError("The contrast needs at least one layer.")
        # An encoder may widen its output; the columns that continue layer 1 come first.
        views = output[:, : layers[1].shape[1]], layers[1]
        size = min(self.contrast_size, batch.users.size)
        groups = min(self.contrast_groups, batch.users.size // size)
        sides = (
            ids.ravel()[: groups * size].reshape(groups, size) for ids in (batch.users, batch.items)
        )
        # Users and items are separate groups of one call, which gives each core its own.
        return 2 * objectives.noise_contrast(*views, jnp.vstack(list(sides)), self.temperature)
