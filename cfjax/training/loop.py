"""The training loop: steps in chunks, with validation, progress and checkpoints between them."""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cfjax._backend.mesh import Devices, DeviceSpec
from cfjax._base.files import PathLike, check_writable
from cfjax._base.progress import progress_bar
from cfjax.data import Interactions
from cfjax.evaluation.lists import evaluate
from cfjax.models.base import Params, TrainedModel
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.popularity import Popularity
from cfjax.training import checkpoint as checkpoints
from cfjax.training.job import Job
from cfjax.training.logs import Record, record_writer
from cfjax.training.update import MOST_STEPS_A_CALL, Optimizer, init_state
from cfjax.training.watch import diverged

# Each call pays once for fresh working memory, and Ctrl-C waits for the call to end.
_SECONDS_A_CALL = 2.0
_METRICS = ("recall@20", "ndcg@20")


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
    devices: DeviceSpec = None,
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
      devices: a count, "all" or a list of JAX devices, which share the table's columns.
    """
    devices, model = Devices.of(devices), model.resolved(data.matrix)
    path = check_writable(checkpoint) if checkpoint else None
    identity = functools.cache(functools.partial(_identity, model, data, validation, seed))
    devices.check_same("model, data or seed", identity)
    devices.check_same("checkpoint, which all must see", lambda: path and path.exists())
    problem = model.problem(data.matrix)
    params = model.init_params(seed, problem)
    fresh = functools.partial(init_state, model, problem, seed, optimizer)
    if path and path.exists():
        run = checkpoints.restore(path, jax.eval_shape(fresh, params), identity())
        run.state = devices.place(run.state, params["table"].shape)
    else:
        run = checkpoints.Run(fresh(start(params) if start else params, devices))
    job = Job(model, devices.place(problem), devices, run)
    del problem, params, fresh  # on a large log, these copies would be a third of the memory
    validate = None if validation is None else _validator(job, data, validation)
    last, done = min(stop_at or model.steps, model.steps), int(run.state.step)
    every, per_call, saved_at = -(-model.steps // model.validations), 1, time.monotonic()
    with (
        record_writer(*(log, tensorboard) if devices.writes else (None, None)) as write,
        progress_bar(
            "Training", last, "steps", shown=progress and devices.writes, done=done
        ) as bar,
        checkpoints.deferred_interrupts() as interrupts,
    ):
        losses: list[float] = []
        interrupted = False
        while done < last and run.watch.stale_checks < model.patience and not interrupted:
            count, began = min(per_call, every - done % every, last - done), time.monotonic()
            latest, now = job.advance(count, optimizer), time.monotonic()
            # Clocks and signals differ between processes, and all must take the same turn.
            readings = np.array([now - began, now - saved_at, len(interrupts)], np.float32)
            seconds, unsaved, interrupted = devices.from_each(readings).max(0)
            affordable = int(count * _SECONDS_A_CALL / max(seconds, 1e-6))
            per_call = min(max(affordable, 1), MOST_STEPS_A_CALL)
            run.watch.check_losses(latest, done, done + count == last)
            done, losses = done + count, losses + latest.tolist()
            if done % every == 0 or done == last:
                epoch = round(done * (model.batch_size or 0) / len(data), 3)
                record = {"step": done, "epoch": epoch, "loss": float(np.mean(losses))}
                run.history.append(record | (validate() if validate else {}))
                write(run.history[-1])
                losses = []
            bar.set_postfix(loss=f"{latest.mean():.4f}", refresh=False)
            bar.update(count)
            if path and unsaved >= checkpoint_seconds:
                job.save(path, identity())
                saved_at = time.monotonic()
        params, done = (
            (job.fetch(run.state.params), done)
            if run.best is None
            else (run.best, run.watch.best_step)
        )
        scorer = job.embeddings(run.best)
        if not all(np.isfinite(table).all() for table in jax.tree.leaves(scorer)):
            raise diverged("the vectors are not finite")
        if path:
            job.save(path, identity())
    if interrupted and devices.spans_processes:  # the signal came to another process
        raise KeyboardInterrupt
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


def _validator(job: Job, data: Interactions, validation: Interactions) -> Callable[[], Record]:
    """A function that scores a run's present parameters, and keeps them if they are its best."""
    score = functools.partial(evaluate, train=data, test=validation, devices=job.devices)
    run, baseline = job.run, score(Popularity.of(data))[_METRICS[0]]

    def validate() -> Record:
        result = score(job.embeddings())
        if run.watch.record(int(run.state.step), result[_METRICS[0]], baseline):
            run.best = job.fetch(run.state.params)
        return {name: result[name] for name in _METRICS}

    return validate
