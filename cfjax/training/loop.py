"""The training loop: steps in chunks, with validation, progress and checkpoints between them."""

import dataclasses
import functools
import numbers
import time
from collections.abc import Callable

import jax
import numpy as np

from cfjax._backend.mesh import Devices, DeviceSpec
from cfjax._base.errors import InputError
from cfjax._base.files import PathLike, check_writable
from cfjax._base.progress import progress_bar
from cfjax.data import Interactions
from cfjax.evaluation.lists import evaluate
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.popularity import Popularity
from cfjax.training import checkpoint as checkpoints
from cfjax.training.identity import OwnCode, run_identity
from cfjax.training.logs import Record, record_writer
from cfjax.training.placed_run import PlacedRun
from cfjax.training.stopping import EarlyStopping, check_losses, diverged
from cfjax.training.trainable import Optimizer, Params, Trainable
from cfjax.training.update import MOST_STEPS_A_CALL, init_state

# Each call pays once for fresh working memory, and Ctrl-C waits for the call to end.
_SECONDS_A_CALL = 2.0
_METRICS = ("recall@20", "ndcg@20")


@dataclasses.dataclass(frozen=True)
class Trained:
    """The outcome of training: at the best validation check if there was any, else at the end."""

    model: Trainable
    params: Params
    scorer: Embeddings
    step: int
    history: list[Record]


def train(
    model: Trainable,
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
      validation: held-out pairs, numbered like `data`, whose Recall@20 picks the step to keep,
        among those at which the model's learning rate has fallen.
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
    if stop_at is not None and not (isinstance(stop_at, numbers.Integral) and stop_at > 0):
        raise InputError(f"stop_at must be a whole number from 1, not {stop_at!r}.")
    last, problem = min(stop_at or model.steps, model.steps), model.problem(data.matrix)
    params = model.init_params(seed, problem)
    params, identity = start(params) if start else params, {}
    code = OwnCode.of(model, problem, params, optimizer)
    if path or devices.spans_processes:
        sources = (data, validation, seed)
        identity = run_identity(
            model, code, problem, params if start or code.loss else None, *sources
        )
    devices.check_same("model, data or seed", lambda: identity)
    devices.check_same("checkpoint, which all must see", lambda: path and path.exists())
    fresh = functools.partial(init_state, model, problem, seed, optimizer)
    # A noisy step at the full rate can beat its neighbours and still be far below the end.
    first_candidate = 0 if optimizer else model.cooled_at
    if path and path.exists():
        run = checkpoints.restore(path, jax.eval_shape(fresh, params), identity, last)
        run.state = devices.place(run.state, params["table"].shape)
        if run.best and run.stopping.best_step < first_candidate:  # as release 0.1.0 could choose
            run.best, run.stopping = None, EarlyStopping()
    else:
        run = checkpoints.Run(fresh(params, devices))
    placed = PlacedRun(model, devices.place(problem), optimizer, code, devices, run)
    del problem, params, fresh  # on a large log, these copies would be a third of the memory
    placed.check_memory()
    validate = None if validation is None else _validator(placed, data, validation, first_candidate)
    done = int(run.state.step)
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
        while done < last and not interrupted:
            if done >= model.cooled_at and run.stopping.stale_checks >= model.patience:
                break
            count, began = min(per_call, every - done % every, last - done), time.monotonic()
            latest, now = placed.advance(count), time.monotonic()
            # Clocks and signals differ between processes, and all must take the same turn.
            readings = np.array([now - began, now - saved_at, len(interrupts)], np.float32)
            seconds, unsaved, interrupted = devices.from_each(readings).max(0)
            affordable = int(count * _SECONDS_A_CALL / max(seconds, 1e-6))
            per_call = min(max(affordable, 1), MOST_STEPS_A_CALL)
            run.first_loss = float(latest[0]) if run.first_loss is None else run.first_loss
            check_losses(latest, run.first_loss, done, done + count == last)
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
                placed.save(path, identity)
                saved_at = time.monotonic()
        params, done = (
            (placed.fetch(run.state.params), done)
            if run.best is None
            else (run.best, run.stopping.best_step)
        )
        scorer = placed.embeddings(run.best)
        if not all(np.isfinite(table).all() for table in (scorer.users, scorer.items)):
            raise diverged("the vectors are not finite")
        if path:
            placed.save(path, identity)
    if interrupted and devices.spans_processes:  # the signal came to another process
        raise KeyboardInterrupt
    return Trained(model, params, scorer, done, run.history)


def _validator(
    placed: PlacedRun, data: Interactions, validation: Interactions, first_candidate: int
) -> Callable[[], Record]:
    """A function that scores a run's present parameters, and keeps them if they are its best."""
    score = functools.partial(evaluate, train=data, test=validation, devices=placed.devices)
    run, baseline = placed.run, score(Popularity.of(data))[_METRICS[0]]

    def validate() -> Record:
        result, step = score(placed.embeddings()), int(run.state.step)
        if step >= first_candidate and run.stopping.is_best(step, result[_METRICS[0]], baseline):
            run.best = placed.fetch(run.state.params)
        return {name: result[name] for name in _METRICS}

    return validate
