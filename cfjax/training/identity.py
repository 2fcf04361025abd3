"""What makes two runs the same run, so that a checkpoint never stands in for another."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple, Self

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


class OwnCode(NamedTuple):
    """Digests of the caller's code; None for cfjax's own, of which the settings say all."""

    loss: str | None = None
    optimizer: str | None = None

    @classmethod
    def of(cls, model: Trainable, problem: Any, params: Params, optimizer: Optimizer) -> Self:
        own = not type(model).__module__.startswith("cfjax.")
        own |= any(map(callable, vars(model).values()))

        def gradient(params: Params, problem: Any, step: Any) -> Any:
            return jax.value_and_grad(model.loss)(params, problem, jax.random.key(0), step)

        def update(params: Params, opt_state: Any) -> Any:
            return optimizer_step(
                chosen, lambda p: p["table"].sum(), params, opt_state
            ), chosen.init(params)

        if not (own or optimizer):
            return cls()
        chosen, trained = optimizer or model.optimizer(), learned(params)
        return cls(
            _program_digest(gradient, params, problem, 0) if own else None,
            _program_digest(update, trained, jax.eval_shape(chosen.init, trained)),
        )


def _digests(data: Interactions) -> list[str]:
    """With and without times. A file may hold just one: 0.1.0 found times in fewer logs."""
    return [data.fingerprint(), data.fingerprint(times=False)]


def run_identity(
    model: Trainable,
    code: OwnCode,
    problem: Any,
    start: Params | None,
    data: Interactions,
    validation: Interactions | None,
    seed: int,
) -> dict[str, Any]:
    """What a checkpoint must agree on. `start` is None where the settings and the seed fix it."""
    return (
        model.to_dict()
        | code._asdict()
        | {
            "model": type(model).__name__,
            "data": _digests(data),
            "validation": None if validation is None else _digests(validation),
            "seed": seed,
            "start": start and _array_digest(start),
            "problem": code.loss and _array_digest(problem),
        }
    )
