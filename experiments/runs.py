"""One experiment: fit, evaluate, and record everything needed to repeat it."""

import json
import os
import platform
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import flags

import cfjax
from cfjax._base.files import replacing
from cfjax.scoring.model import Model
from experiments.code_key import code_key, versions
from experiments.launch import peak_rss_mb
from experiments.protocols import Parts

Record = dict[str, Any]

DEVICES = flags.DEFINE_string("devices", None, "How many devices to run on, or all.")


def environment() -> Record:
    cpus = Path("/proc/cpuinfo")
    lines = cpus.read_text().splitlines() if cpus.exists() else []
    named = (line.split(":", 1)[1].strip() for line in lines if line.startswith("model name"))
    return {
        "versions": {"python": platform.python_version()} | versions(),
        "hardware": {
            "cpu": next(named, platform.machine()),
            "cores": os.cpu_count(),
            "device": jax.devices()[0].device_kind,
        },
    }


def _losses(history: list[Record]) -> Record:
    if not history:
        return {}
    losses, steps = ([record[name] for record in history] for name in ("loss", "step"))
    return {
        "mean_loss": np.average(losses, weights=np.diff(steps, prepend=0)),
        "final_loss": losses[-1],
    }


def _claim(out: Path, code: str, on: cfjax.Devices) -> bool:
    """Whether there is a checkpoint to resume. One that other code wrote is refused."""
    out.mkdir(parents=True, exist_ok=True)
    mark, resumed = out / "code.txt", any(out.glob("checkpoint.npz*"))
    if resumed and mark.exists() and mark.read_text() != code:
        raise cfjax.InputError(
            f"The code has changed since the checkpoint in {out} was written. Choose another --out "
            f"or delete the checkpoint; to resume regardless, delete {mark}."
        )
    on.write_once(lambda: mark.write_text(code))
    return resumed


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
    on, code = cfjax.Devices.of(devices), code_key(type(model))
    offered: Record = {}
    if early_stopping or parts.masked:
        offered["validation"] = parts.valid or 0.1
    if out:
        offered |= {"checkpoint": out / "checkpoint.npz", "log": out / "curve.jsonl"}
    options = {name: value for name, value in offered.items() if name in model.options}
    resumed = bool(out and _claim(out, code, on))
    began = time.perf_counter()
    fitted = cfjax.fit(parts.train, model, seed=seed, devices=on, **options)
    fit_ended = time.perf_counter()
    result = fitted.evaluate(parts.test, cutoffs, mask=parts.masked)
    record = {
        "data": parts.name,
        "model": fitted.model_name.lower(),
        "seed": seed,
        **result,
        **_losses(fitted.history),
        "fit_seconds": round(fit_ended - began, 4),
        "evaluate_seconds": round(time.perf_counter() - fit_ended, 4),
        "peak_rss_mb": peak_rss_mb(),
        "resumed": resumed,  # if so, fit_seconds covers only the last stretch
        "config": fitted.settings,
        "tuning": fitted.tuning,
        "devices": on.count,
        "fingerprint": {"train": parts.train.fingerprint(), "test": parts.test.fingerprint()},
        "code": code,
        **environment(),
    }
    if out and save_model:
        fitted.save(out / "model.npz")

    def keep(out: Path) -> None:
        per_user = {"user_id": result.user_ids.astype(str)} | result.per_user
        np.savez(out / "per_user.npz", allow_pickle=False, **per_user)
        with replacing(out / "result.json") as draft:  # last, since it marks the run as done
            draft.write_text(json.dumps(record, indent=1))
        for checkpoint in out.glob("checkpoint.npz*"):
            checkpoint.unlink()

    if out:
        on.write_once(lambda: keep(out))
    return record
