"""What the parts of a loss see."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from jax import Array

from cfjax.graph import Graph, take_rows
from cfjax.training.sampling import Batch
from cfjax.training.trainable import Params


class ForwardPass(NamedTuple):
    """One training step's batch and vectors. Every table has the users' and then the items' rows.

    Attributes:
      params: the learned "table", and the "encoder" module's parameters.
      problem: what the model's `problem` gave: the whole graph, the sampler, and any arrays added.
      graph: the graph that this step used, after any edge dropout.
      batch: the pairs and their negatives.
      output: the final vectors.
      layers: the table, and then each layer that the encoder sowed.
      statistics: the encoder's batch statistics after this step.
      epoch_key: a random key that changes only once an epoch.
    """

    params: Params
    problem: Any
    graph: Graph
    batch: Batch
    output: Array
    layers: Sequence[Array]
    statistics: Any
    epoch_key: Array

    def pair_vectors(self) -> tuple[Array, Array]:
        """The final vectors of the batch's users and of their items, each [G, R, width]."""
        return take_rows(self.output, self.batch.users), take_rows(self.output, self.batch.items)


# A term of the loss, already weighted. Its key is its own, and new at each step.
Regulariser: TypeAlias = Callable[[ForwardPass, Array], Array]
