"""One experiment: fit, evaluate, and record everything needed to repeat it."""

import importlib.metadata
import json
import os
import platform
import resource
import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import flags

import cfjax
from cfjax._base.files import replacing
from cfjax.models import TrainedModel
from cfjax.scoring.model import Model
from experiments.protocols import Parts

Record = dict[str, Any]

DEVICES = flags.DEFINE_string("devices", None, "How many devices to run on, or all.")


def environment() -> Record:
    cpus = Path("/proc/cpuinfo")
    lines = cpus.read_text().splitlines() if cpus.exists() else []
    named = (line.split(":", 1)[1].strip() for line in lines if line.startswith("model name"))
    packages = ("jax", "jaxlib", "optax", "flax", "numba", "numpy", "scipy")
    return {
        "versions": {"python": platform.python_version(), "cfjax": cfjax.__version__}
        | {name: importlib.metadata.version(name) for name in packages},
        "hardware": {
            "cpu": next(named, platform.machine()),
            "cores": os.cpu_count(),
            "device": jax.devices()[0].device_kind,
        },
    }


def peak_rss_mb() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20)


def _losses(history: list[Record]) -> Record:
    if not history:
        return {}
    losses, steps = ([record[name] for record in history] for name in ("loss", "step"))
    return {
        "mean_loss": np.average(losses, weights=np.diff(steps, prepend=0)),
        "final_loss": losses[-1],
    }


def run(
    parts: Parts,
    model: Model,
    seed: int,
    *,
    cutoffs: tuple[int, ...] = (20,),
    early_stopping: bool = False,
    out: Path | None = None,
    save_model: bool = False,
    devices: str | None = None,
) -> Record:
    """With `out`, it resumes from a checkpoint there, and leaves its results there."""
    on = cfjax.Devices.of(devices)
    options: Record = {"devices": on}
    if isinstance(model, TrainedModel):
        if early_stopping or parts.masked:
            options["validation"] = parts.valid or 0.1
        if out:
            options |= {"checkpoint": out / "checkpoint.npz", "log": out / "curve.jsonl"}
    if out:
        out.mkdir(parents=True, exist_ok=True)
    resumed = bool(out and any(out.glob("checkpoint.npz*")))
    began = time.perf_counter()
    fitted = cfjax.fit(parts.train, model, seed=seed, **options)
    fit_ended = time.perf_counter()
    result = fitted.evaluate(parts.test, cutoffs, mask=parts.masked)
    record = {
        "data": parts.name,
        "model": fitted.model_name.lower(),
        "seed": seed,
        **result,
        **_losses(fitted.history),
        "fit_seconds": round(fit_ended - began, 2),
        "evaluate_seconds": round(time.perf_counter() - fit_ended, 2),
        "peak_rss_mb": peak_rss_mb(),
        "resumed": resumed,  # if so, fit_seconds covers only the last stretch
        "config": fitted.settings,
        "tuning": fitted.tuning,
        "devices": on.count,
        "fingerprint": {"train": parts.train.fingerprint(), "test": parts.test.fingerprint()},
        **environment(),
    }
    if out and save_model:
        fitted.save(out / "model.npz")

    def keep(out: Path) -> None:
        np.savez(out / "per_user.npz", allow_pickle=False, **result.per_user)
        with replacing(out / "result.json") as draft:  # last, since it marks the run as done
            draft.write_text(json.dumps(record, indent=1))
        for checkpoint in out.glob("checkpoint.npz*"):
            checkpoint.unlink()

    if out:
        on.write_once(lambda: keep(out))
    return record
