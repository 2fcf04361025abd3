"""What makes two runs the same run, so that a checkpoint never stands in for another."""

import hashlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cfjax.data import Interactions
from cfjax.training.trainable import Optimizer, Params, Trainable, learned
from cfjax.training.update import optimizer_step


def _array_digest(tree: Any) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(np.ascontiguousarray(leaf).data)
    return digest.hexdigest()


def _program_digest(function: Callable[..., Any], *args: Any) -> str:
    """Of what a function computes, with every number that it closes over or reads from a global.

    A name cannot tell `adam(0.1)` from `adam(0.001)`.
    """
    traced = jax.jit(function).trace(*args)
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    return hashlib.sha256(text.encode()).hexdigest()


def run_identity(
    model: Trainable,
    problem: Any,
    params: Params,
    data: Interactions,
    validation: Interactions | None,
    seed: int,
    optimizer: Optimizer,
    own_start: bool,
) -> dict[str, Any]:
    """The settings say all about cfjax's own code. The caller's code is told by its program."""
    own_code = not type(model).__module__.startswith("cfjax.")
    own_code |= any(map(callable, vars(model).values()))

    def gradient(params: Params, problem: Any, step: int) -> Any:
        return jax.value_and_grad(model.loss)(params, problem, jax.random.key(0), step)

    def update(params: Params) -> Any:
        chosen = optimizer or model.optimizer()
        return optimizer_step(chosen, lambda p: p["table"].sum(), params, chosen.init(params))

    return model.to_dict() | {
        "model": type(model).__name__,
        "data": data.fingerprint(),
        "validation": None if validation is None else validation.fingerprint(),
        "seed": seed,
        "start": _array_digest(params) if own_start or own_code else None,
        "problem": _array_digest(problem) if own_code else None,
        "loss": _program_digest(gradient, params, problem, 0) if own_code else None,
        "optimizer": _program_digest(update, learned(params)) if optimizer or own_code else None,
    }
