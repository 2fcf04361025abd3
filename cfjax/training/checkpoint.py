"""Saving a run so that it resumes exactly."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from cfjax._base.errors import InputError
from cfjax._base.files import read_archive, write_archive
from cfjax.training.stopping import EarlyStopping
from cfjax.training.trainable import Params
from cfjax.training.update import TrainState

_KIND, _VERSION = "cfjax checkpoint", 1


@dataclasses.dataclass
class Run:
    """A run in progress. `best` holds the parameters at the best validation score."""

    state: TrainState
    best: Params | None = None
    stopping: EarlyStopping = dataclasses.field(default_factory=EarlyStopping)
    first_loss: float | None = None
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)


def _named(**trees: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(trees)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def save(path: Path, run: Run, identity: dict[str, Any]) -> None:
    """Writes a run whose state is on the host. The file does not depend on the devices."""
    watch = dataclasses.asdict(run.stopping) | {"first_loss": run.first_loss}
    header = {"identity": identity, "watch": watch, "history": run.history}
    write_archive(path, _KIND, _VERSION, header, _named(state=run.state, best=run.best))


def restore(path: Path, fresh: TrainState, identity: dict[str, Any], last_step: int) -> Run:
    """The saved run, on the host, provided that it is this one and has not passed its last step.

    Only the shapes of `fresh` are read.
    """
    header, arrays = read_archive(path, _KIND, _VERSION)
    # A setting that the file does not know is newer than it, and cannot be held against it.
    changed = [
        f"{name} ({value} there, {identity.get(name)} here)"
        if isinstance(value, int | float)
        else name
        for name, value in header["identity"].items()
        if identity.get(name) != value
        and not (name in ("data", "validation") and value in (identity[name] or ()))
    ]
    best = fresh.params if any(name.startswith("best/") for name in arrays) else None
    expected = _named(state=fresh, best=best)
    shapes = [{name: a.shape for name, a in named.items()} for named in (arrays, expected)]
    if changed or shapes[0] != shapes[1]:
        raise InputError(
            f"The checkpoint {path} is of another run: it differs in "
            f"{', '.join(changed) or 'optimizer'}. Delete it or choose another path."
        )
    if (reached := int(arrays["state/step"])) > last_step:
        raise InputError(
            f"The checkpoint {path} is at step {reached}, past stop_at={last_step}. "
            "Delete it or choose another path."
        )
    structure = jax.tree.structure({"state": fresh, "best": best})
    saved = jax.tree.unflatten(structure, [arrays[name] for name in expected])
    first_loss = header["watch"].pop("first_loss")
    stopping = EarlyStopping(**header["watch"])
    return Run(saved["state"], saved["best"], stopping, first_loss, header["history"])


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """Holds Ctrl-C and SIGTERM until the block ends, and lists them so that it can end soon.

    Steps run in place, so the state is whole only between calls.
    """
    caught: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if on_main_thread else []
    numbers = [
        number for number in numbers if signal.getsignal(number) not in (None, signal.SIG_IGN)
    ]
    previous = [
        signal.signal(number, lambda number, _: caught.append(number)) for number in numbers
    ]
    try:
        yield caught
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
