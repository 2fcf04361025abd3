"""The training loop: steps in chunks, with validation, progress and checkpoints between them."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cfjax.data import Interactions
from cfjax.evaluation import evaluate
from cfjax.files import PathLike, check_writable
from cfjax.models.base import Params, TrainedModel
from cfjax.progress import progress_bar
from cfjax.scorers import Embeddings, Popularity
from cfjax.training import checkpoint as checkpoints
from cfjax.training.logs import Record, record_writer
from cfjax.training.update import MOST_STEPS_A_CALL, Optimizer, init_state, run_steps
from cfjax.training.watch import diverged

# Each call pays once for fresh working memory, and Ctrl-C waits for the call to end.
_SECONDS_A_CALL = 2.0
_METRICS = ("recall@20", "ndcg@20")

_embeddings = jax.jit(lambda model, *arrays: model.embeddings(*arrays), static_argnums=0)


@dataclasses.dataclass(frozen=True)
class Trained:
    """The outcome of training: at the best validation check if there was any, else at the end."""

    model: TrainedModel
    params: Params
    scorer: Embeddings
    step: int
    history: list[Record]


def train(
    model: TrainedModel,
    data: Interactions,
    *,
    seed: int = 0,
    validation: Interactions | None = None,
    optimizer: Optimizer = None,
    start: Callable[[Params], Params] | None = None,
    stop_at: int | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 60.0,
    log: PathLike | None = None,
    tensorboard: PathLike | None = None,
    progress: bool = True,
) -> Trained:
    """Trains a model. The result depends on the seed, and not on where the run was interrupted.

    Args:
      validation: held-out pairs, numbered like `data`, whose Recall@20 picks the step to keep.
      optimizer: any optax optimiser, instead of the model's Adam.
      start: changes the fresh parameters before the first step.
      stop_at: ends at this step of the model's schedule.
      checkpoint: a file, written every `checkpoint_seconds`, on Ctrl-C and at the end. If it
        exists, the run resumes from it.
      log: a JSON Lines file, to which each record of the history is appended.
      tensorboard: a folder for the same records.
    """
    model = model.resolved(data.matrix)
    problem = model.problem(data.matrix)
    params = model.init_params(seed, problem)
    run = checkpoints.Run(
        init_state(model, problem, seed, optimizer, start(params) if start else params)
    )
    path = check_writable(checkpoint) if checkpoint else None
    identity = _identity(model, data, validation, seed) if path else {}
    if path and path.exists():
        run = checkpoints.restore(path, run.state, identity)
    validate = None if validation is None else _validator(model, problem, data, validation)
    last, done = min(stop_at or model.steps, model.steps), int(run.state.step)
    every, per_call, saved_at = -(-model.steps // model.validations), 1, time.monotonic()
    with (
        record_writer(log, tensorboard) as write,
        progress_bar("Training", last, "steps", shown=progress, done=done) as bar,
        checkpoints.deferred_interrupts() as interrupts,
    ):
        losses: list[float] = []
        while done < last and run.watch.stale_checks < model.patience and not interrupts:
            count, began = min(per_call, every - done % every, last - done), time.monotonic()
            run.state, latest = run_steps(model, problem, run.state, count, optimizer)
            latest = np.asarray(latest)[:count]
            affordable = int(count * _SECONDS_A_CALL / max(time.monotonic() - began, 1e-6))
            per_call = min(max(affordable, 1), MOST_STEPS_A_CALL)
            run.watch.check_losses(latest, done, done + count == last)
            done, losses = done + count, losses + latest.tolist()
            if done % every == 0 or done == last:
                epoch = round(done * (model.batch_size or 0) / len(data), 3)
                record = {"step": done, "epoch": epoch, "loss": float(np.mean(losses))}
                run.history.append(record | (validate(run) if validate else {}))
                write(run.history[-1])
                losses = []
            bar.set_postfix(loss=f"{latest.mean():.4f}", refresh=False)
            bar.update(count)
            if path and time.monotonic() - saved_at >= checkpoint_seconds:
                checkpoints.save(path, run, identity)
                saved_at = time.monotonic()
        params, done = (
            (run.state.params, done) if run.best is None else (run.best, run.watch.best_step)
        )
        scorer = _embeddings(model, params, problem)
        if not all(np.isfinite(table).all() for table in jax.tree.leaves(scorer)):
            raise diverged("the vectors are not finite")
        if path:
            checkpoints.save(path, run, identity)
    return Trained(model, params, scorer, done, run.history)


def _identity(
    model: TrainedModel, data: Interactions, validation: Interactions | None, seed: int
) -> dict[str, Any]:
    """What a checkpoint must agree on."""
    return model.to_dict() | {
        "model": type(model).__name__,
        "data": data.fingerprint(),
        "validation": None if validation is None else validation.fingerprint(),
        "seed": seed,
    }


def _validator(
    model: TrainedModel, problem: Any, data: Interactions, validation: Interactions
) -> Callable[[checkpoints.Run], Record]:
    """A function that scores a run's present parameters, and keeps them if they are its best."""
    baseline = evaluate(Popularity.of(data.matrix), data.matrix, validation.matrix)[_METRICS[0]]

    def validate(run: checkpoints.Run) -> Record:
        result = evaluate(
            _embeddings(model, run.state.params, problem), data.matrix, validation.matrix
        )
        if run.watch.record(int(run.state.step), result[_METRICS[0]], baseline):
            run.best = jax.tree.map(np.array, run.state.params)  # a copy, since steps run in place
        return {name: result[name] for name in _METRICS}

    return validate
