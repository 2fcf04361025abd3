import os

import jax
import pytest
from jax._src.clusters import ClusterEnv

import cfjax
from cfjax._backend.mesh import hosts


def test_on_four_virtual_devices(python):
    """JAX fixes its number of devices as it starts, so these tests need their own process."""
    tests = ("-m", "pytest", "-q", "tests/backend/virtual_devices.py")
    python(*tests, JAX_NUM_CPU_DEVICES="4", JAX_PLATFORMS="cpu", JAX_DISABLE_MOST_OPTIMIZATIONS="1")


@pytest.mark.parametrize(
    ("devices", "cause"),
    [(4096, "JAX sees"), (0, "JAX sees"), ("many", "a count"), ([], "a count"), (True, "a count")],
)
def test_bad_devices_name_the_cause(shop, devices, cause):
    with pytest.raises(cfjax.InputError, match=cause):
        cfjax.fit(shop[0], "popular", devices=devices)


@pytest.fixture
def joined(monkeypatch):
    """What `jax.distributed.initialize` would be given in an environment. It is never called."""

    def join(**variables):
        calls = []
        monkeypatch.setattr(os, "environ", {name: str(value) for name, value in variables.items()})
        monkeypatch.setattr(jax.distributed, "initialize", lambda **given: calls.append(given))
        hosts.join_hosts()
        return calls[0] if calls else None

    return join


def test_which_environments_are_a_job_and_where_its_coordinator_listens(joined):
    assert joined() is joined(SLURM_NTASKS=4) is joined(TPU_WORKER_HOSTNAMES="localhost") is None
    assert joined(TPU_WORKER_HOSTNAMES="localhost,localhost")
    assert joined(JAX_NUM_PROCESSES=4)["num_processes"] == 4
    given = {"JAX_COORDINATOR_ADDRESS": "127.0.0.1:1234"}
    assert joined(**given)["coordinator_bind_address"] == "127.0.0.1:1234"
    told = joined(**given, JAX_COORDINATOR_BIND_ADDRESS="[::1]:1234")
    assert told["coordinator_bind_address"] == "[::1]:1234"
    ranks = {"SIZE": 4, "RANK": 3, "LOCAL_SIZE": 2, "LOCAL_RANK": 1}
    mpi = joined(**{f"OMPI_COMM_WORLD_{name}": value for name, value in ranks.items()})
    assert (mpi["num_processes"], mpi["process_id"], mpi["local_device_ids"]) == (4, 3, [1])


@pytest.mark.parametrize(("tasks", "local", "gpus"), [(2, 0, []), (8, 1, [1])])
def test_slurms_only_task_on_a_node_takes_all_its_gpus(joined, tasks, local, gpus):
    step = {"STEP_NUM_TASKS": tasks, "STEP_NUM_NODES": 2, "STEP_NODELIST": "localhost"}
    job = step | {"JOB_ID": 7, "NTASKS": tasks, "PROCID": 1, "LOCALID": local}
    given = joined(**{f"SLURM_{name}": value for name, value in job.items()})
    known = (given[name] for name in ("num_processes", "process_id", "local_device_ids"))
    # JAX's own reading of Slurm's variables, and of no other kind of cluster. [] is every GPU.
    detected = ClusterEnv.auto_detect_unset_distributed_params(None, *known, "slurm", 1)
    assert detected[1:] == (tasks, 1, gpus)
