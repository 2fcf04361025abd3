"""Running a Flax module that maps (graph, table) to vectors, in training and after it."""

import inspect
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import errors
from flax import linen as nn
from jax import Array

from cfjax._backend.randomness import uniform_table
from cfjax._base.errors import InputError
from cfjax.graph import Graph
from cfjax.scoring.embeddings import unit_rows
from cfjax.training.programs import jit_recent
from cfjax.training.trainable import Params


def _mode(encoder: nn.Module, training: bool) -> dict[str, Any]:
    """The argument, if any, by which the module asks whether it is training."""
    asked = inspect.signature(encoder.__call__).parameters
    answers = {"train": training, "training": training, "deterministic": not training}
    return {name: answer for name, answer in answers.items() if name in asked}


def _variables(params: Params) -> dict[str, Any]:
    return {"params": params.get("encoder", {}), **params.get("statistics", {})}


def initial(encoder: nn.Module, seed: int, graph: Graph, table: Array) -> Params:
    """The module's parameters as "encoder", and any other variables as "statistics"."""
    variables = dict(_init(encoder, seed, graph, table))
    params = {"encoder": variables.pop("params", {})}
    return params | ({"statistics": variables} if variables else {})


@jit_recent(static=1)
def _init(encoder: nn.Module, seed: int, graph: Graph, table: Array) -> Any:
    key = jax.random.key(seed)
    noise, dropout = jax.random.split(key)
    rngs = {"params": key, "noise": noise, "dropout": dropout}
    return encoder.init(rngs, graph, table, **_mode(encoder, True))


def training_pass(
    encoder: nn.Module, params: Params, graph: Graph, noise_key: Array, dropout_key: Array
) -> tuple[Array, Sequence[Array], Any]:
    """The output, the layers and the new statistics."""
    changed: Any
    output, changed = encoder.apply(
        _variables(params),
        graph,
        params["table"],
        rngs={"noise": noise_key, "dropout": dropout_key},
        mutable=["intermediates", *params.get("statistics", {})],
        **_mode(encoder, True),
    )
    layers = changed.pop("intermediates", {}).get("layers", [params["table"]])
    return output, layers, changed


def final_vectors(encoder: nn.Module, params: Params, graph: Graph) -> Any:
    inputs, mode = (_variables(params), graph, params["table"]), _mode(encoder, False)
    try:
        try:
            return encoder.apply(*inputs, **mode)
        except errors.ModifyScopeVariableError:
            # It always uses its batch's own statistics. The batch is every node, so they are exact.
            return encoder.apply(*inputs, mutable=list(params["statistics"]), **mode)[0]
    except errors.InvalidRngError:
        raise InputError(
            f"{type(encoder).__name__} draws random numbers after training too. Give its __call__ "
            "an argument `train`, and its dropout `deterministic=not train`."
        ) from None


def signed_noise(key: Array, layer: Array) -> Array:
    """SimGCL's noise: rows of length 1, with the layer's signs."""
    return jnp.sign(jax.lax.stop_gradient(layer)) * unit_rows(uniform_table(key, *layer.shape))


def dropout(key: Array, table: Array, rate: Any) -> Array:
    """As `flax.linen.Dropout`, whose random numbers take longer than a graph product on a CPU."""
    return jnp.where(uniform_table(key, *table.shape) < rate, 0, table / (1 - rate))
