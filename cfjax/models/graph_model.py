"""Models that pass a learned table through the graph, and train it with a ranking loss."""

from typing import Any, Self

import jax
import scipy.sparse as sp
from flax import linen as nn
from flax import struct
from jax import Array

from cfjax import losses
from cfjax._base.errors import InputError
from cfjax._base.settings import is_on, setting
from cfjax.graph import Graph
from cfjax.models.sizes import effective_items, rarity, rounded
from cfjax.models.trained_model import TrainedModel, around
from cfjax.training import encoders, objectives
from cfjax.training.forward import ForwardPass, Regulariser
from cfjax.training.regularisers import NormPenalty, SquaredPenalty
from cfjax.training.sampling import Batch, Sampler
from cfjax.training.trainable import Params

# A loss on cosines does not check the vectors' lengths, which large steps would inflate.
COSINE_RATE = 0.025

_LOSSES = {"bpr": losses.bpr, "bce": losses.bce, "softmax": losses.softmax}


class GraphProblem(struct.PyTreeNode):
    graph: Graph
    sampler: Sampler


class GraphModel(TrainedModel):
    """Subclass this and return any Flax module from `encoder`.

    The loss is `ranking_loss` plus the `regularisers`, on the batch that `draw` gives.
    """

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
    temperature: float = setting(0.15, "τ of the softmax losses and any contrast.", at_least=1e-3)
    kappa: float = setting(1.0, "BSL's κ: the weight of in_batch's log-sum-exp.", above=0)
    l2: float | None = setting(
        None,
        "λ, the weight of the penalty on a batch's rows; by default it follows the data.",
        at_least=0,
    )
    l2_on: str = setting(
        "table",
        "What is penalised: squared rows of the table or of every layer, or the norm of the "
        "output rows.",
        choices=("table", "layers", "output"),
    )

    @property
    def on_cosines(self) -> bool:
        """Whether the loss compares directions, which takes a low rate and a temperature."""
        return self.objective in ("softmax", "in_batch")

    @property
    def usual_rate(self) -> float:
        return COSINE_RATE if self.on_cosines else super().usual_rate

    def usual_l2(self, matrix: sp.csr_array) -> float:
        """The penalty's weight, unless `l2` is set."""
        # A narrow catalogue is soon learned by heart, and so is a small log.
        by_size = min(max(1.4 / effective_items(matrix), 50 / matrix.nnz, 1e-4), 1.5e-3)
        return by_size * 10 ** rarity(matrix)

    def resolved(self, matrix: sp.csr_array) -> Self:
        l2 = rounded(self.usual_l2(matrix), 2) if self.l2 is None else self.l2
        return super().resolved(matrix).replace(l2=l2)

    def search_space(self) -> dict[str, list[Any]]:
        space = {"l2": around(self.l2 or 1e-4, 0.1, 0.3, 3, 10)}
        return space | (
            {"temperature": around(self.temperature, 0.7, 1.4, 2)} if self.on_cosines else {}
        )

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        columns, pairs = -(-self.width // devices), self.batch_size or 0
        count = self.group_size if self.objective == "in_batch" else self.negatives or 0
        fused = isinstance(self.objective, str) and devices == 1
        tables = 4 * (8 if self.on_cosines else 5) * sum(matrix.shape) * columns
        rows = 4 * 4 * pairs * columns * (self.l2_on == "output")
        scores = objectives.loss_bytes(pairs, self.group_size, count, columns, fused)
        graphs = 48 * matrix.nnz * is_on(self.edge_dropout)
        return super().memory(matrix, devices) + tables + rows + scores + graphs

    def encoder(self) -> nn.Module:
        """A module that maps (graph, table) to the final vectors.

        If it has an argument `train`, that says whether it is training. Only then does it have
        the random streams "noise" and "dropout", and may it change its batch statistics. It may
        sow each layer, from the table on, as ("intermediates", "layers").
        """
        raise NotImplementedError

    def problem(self, matrix: sp.csr_array) -> GraphProblem:
        graph = Graph.from_interactions(matrix, p=self.p, q=self.q, self_loops=self.self_loops)
        return GraphProblem(graph, Sampler.from_matrix(matrix, self.sample_by))

    def init_params(self, seed: int, problem: GraphProblem) -> Params:
        params = super().init_params(seed, problem)
        return params | encoders.initial(self.encoder(), seed, problem.graph, params["table"])

    def embed(self, params: Params, problem: GraphProblem) -> Any:
        return encoders.final_vectors(self.encoder(), params, problem.graph)

    def draw(self, problem: GraphProblem, key: Array, step: Array) -> Batch:
        """A step's pairs and negatives. `key` is the same at every step."""
        assert self.batch_size and self.negatives, "the model is not resolved"
        sizes = {"group_size": self.group_size, "negatives": self.negatives}
        if self.objective == "in_batch":
            sizes = {"group_size": 1, "negatives": 0}
        return problem.sampler.batch(
            key, step, self.batch_size, replacement=self.replacement, **sizes
        )

    def ranking_loss(self, forward: ForwardPass) -> Array:
        """The `objective`, on scores. Override it for a loss on vectors."""
        output, batch = forward.output, forward.batch
        if self.objective in ("softmax", "in_batch"):
            output = objectives.cosine_table(output, self.temperature)
        if self.objective == "in_batch":
            if self.group_size == 1:
                raise InputError("The in_batch objective needs a group_size above 1.")
            return objectives.in_batch_softmax(output, batch, self.group_size, self.kappa)
        loss = _LOSSES[self.objective] if isinstance(self.objective, str) else self.objective
        return objectives.sampled_loss(loss, output, batch)

    def penalty(self) -> Regulariser:
        """The term that `l2` and `l2_on` set."""
        if self.l2_on == "output":
            return NormPenalty(self.l2)
        return SquaredPenalty(self.l2, every_layer=self.l2_on == "layers")

    def regularisers(self) -> list[Regulariser]:
        """The terms that join the ranking loss: functions of a `ForwardPass` and a key."""
        return [self.penalty()]

    def forward(
        self, params: Params, problem: GraphProblem, key: Array, step: Array
    ) -> ForwardPass:
        """Draws a step's batch, and runs the encoder as in training."""
        batch_key, run_key = jax.random.split(key)
        batch, graph = self.draw(problem, batch_key, step), problem.graph
        edge_key, *streams = jax.random.split(jax.random.fold_in(run_key, step), 3)
        if is_on(self.edge_dropout):
            graph = graph.dropout(edge_key, self.edge_dropout)
        encoded = encoders.training_pass(self.encoder(), params, graph, *streams)
        epoch = step // -(-len(problem.sampler.seen.items) // batch.users.size)
        epoch_key = jax.random.fold_in(jax.random.fold_in(key, 2), epoch)
        return ForwardPass(params, problem, graph, batch, *encoded, epoch_key)

    def loss(self, params: Params, problem: GraphProblem, key: Array, step: Array) -> Array:
        forward, parts = self.forward(params, problem, key, step), self.regularisers()
        keys = jax.random.split(jax.random.fold_in(jax.random.fold_in(key, 3), step), len(parts))
        terms = [
            self.ranking_loss(forward),
            *(part(forward, key) for part, key in zip(parts, keys, strict=True)),
        ]
        for part, term in zip([self.ranking_loss, *parts], terms, strict=True):
            if shape := jax.numpy.shape(term):
                name = getattr(part, "__name__", type(part).__name__)
                raise InputError(f"{name} must give one number, not an array of shape {shape}.")
        return sum(terms[1:], terms[0])

    def statistics(self, params: Params, problem: GraphProblem, key: Array, step: Array) -> Any:
        return self.forward(params, problem, key, step).statistics
