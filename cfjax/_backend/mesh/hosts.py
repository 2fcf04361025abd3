"""Joining the processes of a multi-host job, and noticing that one is gone."""

import contextlib
import os
import re
from collections.abc import Iterator

import jax

from cfjax._base.errors import InputError, WorkerLostError

_COUNTS = ("JAX_NUM_PROCESSES", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE")
_LOST = re.compile("gloo|nccl|heartbeat|coordinat|connection|unavailable", re.IGNORECASE)


def join_hosts() -> None:
    """Starts `jax.distributed` if the environment describes a job of several processes."""
    several = any(os.environ.get(name, "1") != "1" for name in _COUNTS)
    if jax.distributed.is_initialized() or not (several or "JAX_COORDINATOR_ADDRESS" in os.environ):
        return
    try:
        # Slurm, Open MPI and Cloud TPU tell JAX these two themselves.
        count, index = (
            int(os.environ[name]) if name in os.environ else None
            for name in ("JAX_NUM_PROCESSES", "JAX_PROCESS_ID")
        )
        jax.distributed.initialize(num_processes=count, process_id=index)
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
