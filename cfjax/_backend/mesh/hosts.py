"""Joining the processes of a multi-host job, and noticing that one is gone."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

import jax

from cfjax._base.errors import InputError, WorkerLostError

_COUNTS = ("JAX_NUM_PROCESSES", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE")
_TPU_WORKERS = ("TPU_PROCESS_ADDRESSES", "TPU_WORKER_HOSTNAMES")
_LOST = re.compile("gloo|nccl|heartbeat|coordinat|connection|unavailable", re.IGNORECASE)


def _number(*names: str) -> int | None:
    return next((int(os.environ[name]) for name in names if name in os.environ), None)


def _own_gpus() -> list[int] | None:
    """[] for all that the process sees. None leaves it to JAX, which takes one by local rank."""
    if "JAX_LOCAL_DEVICE_IDS" in os.environ:
        return None
    if (_number("OMPI_COMM_WORLD_LOCAL_SIZE") or 1) > 1:
        return [int(os.environ["OMPI_COMM_WORLD_LOCAL_RANK"])]
    shares_a_node = (_number("SLURM_STEP_NUM_TASKS") or 0) > (_number("SLURM_STEP_NUM_NODES") or 0)
    return None if shares_a_node else []


def _job() -> dict[str, Any]:
    """What JAX would not find out itself, or would choose badly."""
    address = os.environ.get("JAX_COORDINATOR_ADDRESS")
    return {
        "num_processes": _number("JAX_NUM_PROCESSES", "OMPI_COMM_WORLD_SIZE"),
        "process_id": _number("JAX_PROCESS_ID", "OMPI_COMM_WORLD_RANK"),
        "local_device_ids": _own_gpus(),
        # The coordinator has no authentication, and JAX would have it listen on every interface.
        "coordinator_bind_address": os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
    }


def join_hosts() -> None:
    """Starts `jax.distributed` if the environment describes a job of several processes."""
    several = any(os.environ.get(name, "1") != "1" for name in _COUNTS)
    several |= any("," in os.environ.get(name, "") for name in _TPU_WORKERS)
    if jax.distributed.is_initialized() or not (several or "JAX_COORDINATOR_ADDRESS" in os.environ):
        return
    try:
        jax.distributed.initialize(**_job())
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot join the other processes: {error} Set JAX_COORDINATOR_ADDRESS, "
            "JAX_NUM_PROCESSES and JAX_PROCESS_ID, and pass devices before any other use of JAX."
        ) from None


@contextlib.contextmanager
def noticing_lost_workers() -> Iterator[None]:
    """Turns a collective's failure into an error that says what to do."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if isinstance(error, InputError) or not _LOST.search(str(error)):
            raise
        if jax.process_count() == 1:
            raise
        raise WorkerLostError(
            f"Process {jax.process_index()} lost contact with another process of this job. "
            "Start the job again: training resumes from its checkpoint, if it has one."
        ) from error
