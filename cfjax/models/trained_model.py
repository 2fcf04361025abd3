"""Models that are trained by gradient descent."""

import math
import numbers
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse as sp
from jax import Array

from cfjax._base.errors import InputError
from cfjax._base.settings import is_on, is_traced, setting
from cfjax.data import Interactions, read
from cfjax.models.sizes import rounded
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.model import Context, Model
from cfjax.scoring.scorer import Scorer
from cfjax.training.loop import train
from cfjax.training.refit import train_and_refit
from cfjax.training.trainable import Params
from cfjax.training.warm_start import starting_from

# The papers' schedule: Adam as it comes, and one negative of its own for each pair.
PLAIN_ADAM: dict[str, Any] = {
    "learning_rate": 1e-3,
    "cooldown": 0.0,
    "beta1": 0.9,
    "beta2": 0.999,
    "group_size": 1,
    "negatives": 1,
    "validations": 100,
    "patience": 10,
}

_LAST_RATE = 0.02  # as a share of the first
_COMPILER_BYTES = 150 << 20


def around(value: float | None, *factors: float) -> list[float]:
    """Multiples of a setting, to two digits."""
    return [rounded((value or 0) * factor, 2) for factor in factors]


class TrainedModel(Model):
    """A table of users and then items, with a loss. `cfjax.training` does the rest."""

    dim: int = setting(64, "Columns of the embedding table.", at_least=1)
    init: str = setting("normal", "How the table starts.", choices=("normal", "xavier"))
    init_std: float = setting(0.1, "Standard deviation of the normal start.", above=0)
    learning_rate: float | None = setting(
        None, "Adam's learning rate until the cooldown; by default it follows the loss.", above=0
    )
    matrix_rate: float = setting(
        0.01, "The highest rate for weight matrices and biases, which every row meets.", above=0
    )
    cooldown: float = setting(
        0.7, "The last share of the run, in which the rate falls to 2%.", at_least=0, at_most=1
    )
    beta1: float = setting(0.6, "Adam's decay of the mean gradient.", at_least=0, below=1)
    beta2: float = setting(0.95, "Adam's decay of the squared gradient.", at_least=0, below=1)
    steps: int = setting(400, "Updates, unless epochs is set.", at_least=1)
    epochs: float | None = setting(
        None, "Length of training, in draws of as many pairs as there are edges.", above=0
    )
    batch_size: int | None = setting(
        None, "Pairs in an update; by default about a twelfth of the edges.", at_least=1
    )
    group_size: int = setting(512, "Rows that share negatives; 1 shares none.", at_least=1)
    negatives: int | None = setting(
        None, "Negatives drawn for each group; by default 128, or more for few groups.", at_least=1
    )
    replacement: bool = setting(False, "Draw independently, instead of in shuffled passes.")
    validations: int = setting(20, "Checks of the validation data in a full run.", at_least=1)
    patience: int = setting(5, "Checks without a new best before stopping early.", at_least=1)

    options: ClassVar[frozenset[str]] = frozenset(
        {"validation", "warm_start", "optimizer", "start", "stop_at"}
        | {"checkpoint", "checkpoint_seconds", "log", "tensorboard"}
    )

    def fit(self, data: Interactions, context: Context) -> Scorer:
        options = dict(context.options)
        options |= {"seed": context.seed, "devices": context.devices, "progress": context.progress}
        if (previous := options.pop("warm_start", None)) is not None:
            if "start" in options:
                raise InputError("Give either warm_start or start, not both.")
            if "table" not in getattr(previous, "params", {}):
                name = getattr(previous, "model_name", repr(previous))
                raise InputError(f"warm_start needs a fitted trained model, and {name} is none.")
            options["start"] = starting_from(previous.params, previous.data, data)
        validation = options.pop("validation", None)
        if isinstance(validation, numbers.Real):
            trained = train_and_refit(self, data, float(validation), **options)
        else:
            if validation is not None:
                validation = read(validation).reindex(data.users, data.items)
            trained = train(self, data, validation=validation, **options)
        context.notes.update(params=trained.params, history=trained.history)
        return trained.scorer.fitted(data)

    def continued(self) -> Self:
        # A chain of daily runs must not shrink the schedule again each day.
        steps = min(self.steps, max(type(self).steps // 5, 1))
        rate = min(self.learning_rate or math.inf, self.usual_rate / 2)
        return self.replace(steps=steps, learning_rate=rate)

    def replace(self, **changes: Any) -> Self:
        # Asking for a number of steps overrides a recipe's epochs.
        return super().replace(**({"epochs": None} if "steps" in changes else {}) | changes)

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        return super().paper().replace(**changes)

    @property
    def usual_rate(self) -> float:
        """The fast schedule's learning rate for this model and loss."""
        return 0.3

    @property
    def rate(self) -> float:
        """The learning rate until the cooldown."""
        return self.usual_rate if self.learning_rate is None else self.learning_rate

    @property
    def cooled_at(self) -> int:
        """The step by which the rate has fallen to about a tenth; 0 if it never falls."""
        return self.steps - round(self.cooldown * self.steps / 10) if self.cooldown else 0

    def resolved(self, matrix: sp.csr_array) -> Self:
        batch = self.batch_size or 1 << min(max(round(math.log2(matrix.nnz / 12)), 9), 20)
        group = min(self.group_size, batch)
        if batch % group:
            if self.batch_size and group != type(self).group_size:
                raise InputError(f"batch_size {batch} is not a multiple of group_size {group}.")
            group = max(size for size in range(1, group + 1) if batch % size == 0)
        steps = math.ceil(self.epochs * -(-matrix.nnz // batch)) if self.epochs else self.steps
        sizes = {"batch_size": batch, "group_size": group, "steps": steps, "epochs": self.epochs}
        return self.replace(learning_rate=self.rate, **sizes)._with_negatives(matrix)

    def scored_rows(self, matrix: sp.csr_array) -> int:
        """The rows that an update scores against negatives."""
        return self.batch_size or 0

    def _with_negatives(self, matrix: sp.csr_array) -> Self:
        # Adam forgets in tens of steps, so each item must be a negative every few of them.
        rows, count = self.scored_rows(matrix), 128
        while 3 * count * rows < matrix.shape[1] * self.group_size and count * rows <= 1 << 21:
            count *= 2
        return self.replace(negatives=self.negatives or count)

    @property
    def width(self) -> int:
        """Columns of the final vectors, for the estimate of memory."""
        return self.dim

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        # The table, its gradient, Adam's two moments, and a fit's first and last copies.
        table = 4 * sum(matrix.shape) * -(-self.dim // devices)
        fold_in = 48 * self.width**2
        return super().memory(matrix) + _COMPILER_BYTES + 7 * table + fold_in

    def optimizer(self) -> optax.GradientTransformation:
        falling = self.cooldown * self.steps
        falling = falling if is_traced(falling) else round(falling)

        def scheduled(count: Array) -> Array:
            fallen = jnp.clip((count - (self.steps - falling)) / falling, 0, 1)
            return self.rate * (1 - (1 - _LAST_RATE) * fallen)

        def slower_matrices(updates: Params, _: Any) -> Params:
            share = jnp.minimum(self.matrix_rate / self.rate, 1)

            def slowed(path: Any, update: Array) -> Array:
                dense = update.ndim > 1 or path[-1] == jax.tree_util.DictKey("bias")
                return update * share if dense else update

            return jax.tree.map_with_path(slowed, updates) | {"table": updates["table"]}

        return optax.chain(
            # Without eps_root, a row that no batch has touched has no derivative.
            optax.scale_by_adam(self.beta1, self.beta2, eps_root=1e-30),
            optax.scale_by_learning_rate(scheduled if is_on(falling) else self.rate),
            optax.stateless(slower_matrices),
        )

    def init_params(self, seed: int, problem: Any) -> Params:
        """The parameters at step 0. The table comes from NumPy, so it is the same on any device."""
        random, sampler = np.random.default_rng(seed), problem.sampler
        parts = []
        for rows in (sampler.num_users, sampler.num_items):
            if self.init == "xavier":
                bound = math.sqrt(6 / (rows + self.dim))
                parts.append((2 * random.random((rows, self.dim), np.float32) - 1) * bound)
            else:
                parts.append(random.standard_normal((rows, self.dim), np.float32) * self.init_std)
        return {"table": np.concatenate(parts)}

    def problem(self, matrix: sp.csr_array) -> Any:
        """The arrays that training reads, as a pytree with a `sampler`."""
        raise NotImplementedError

    def loss(self, params: Params, problem: Any, key: Array, step: Array) -> Array:
        """The loss of one step's batch. `key` is the run's, the same at every step."""
        raise NotImplementedError

    def statistics(self, params: Params, problem: Any, key: Array, step: Array) -> Any:
        """For a model that has `params["statistics"]`, what a step leaves there."""
        return params["statistics"]

    def embed(self, params: Params, problem: Any) -> Array:
        """The final vectors of users and then items."""
        return params["table"]

    def embeddings(self, params: Params, problem: Any) -> Embeddings:
        table, users = self.embed(params, problem), problem.sampler.num_users
        return Embeddings(table[:users], table[users:])
