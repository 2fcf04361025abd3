"""Two real processes, joined over loopback."""

import io
import json
import os
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest

import cfjax
from tests.conftest import ROOT
from tests.oracles import assert_close

pytestmark = pytest.mark.cpu_only

DATA = cfjax.synthetic_shop(1101, 203, 9000)
SETTINGS = {"dim": 9, "steps": 8, "batch_size": 128, "group_size": 32, "learning_rate": 1e-3}


@pytest.fixture
def launch(tmp_path):
    """Starts the same Python arguments as both processes of a job."""
    DATA.to_frame().to_parquet(tmp_path / "log.parquet")
    started = []

    def start(*args):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        job = os.environ | {
            "JAX_COORDINATOR_ADDRESS": address,
            "JAX_COORDINATOR_BIND_ADDRESS": address,
            "JAX_NUM_PROCESSES": "2",
            "PYTHONPATH": str(ROOT),
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        for index in "01":
            environment = job | {"JAX_PROCESS_ID": index}
            command = [sys.executable, *args]
            started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def outputs(processes):
    printed = [process.communicate(timeout=120) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], printed
    return [stdout for stdout, _ in printed]


def test_the_command_matches_one_process_and_writes_once(launch, tmp_path):
    flags = [f"--{name}={value}" for name, value in SETTINGS.items()]
    fit = ["fit", "log.parquet", "--out=model.npz", "--model=lightgcn", "--log=curve", *flags]
    first, second = outputs(launch("-m", "cfjax", *fit, "--devices=all"))
    assert (first.count("Fitted"), second) == (1, "")
    alone = cfjax.fit(tmp_path / "log.parquet", cfjax.LightGCN(**SETTINGS))
    curve = [json.loads(line)["loss"] for line in (tmp_path / "curve").read_text().splitlines()]
    assert_close(curve, [record["loss"] for record in alone.history], 1e-5)
    assert_close(
        cfjax.load(tmp_path / "model.npz").recommend().score, alone.recommend().score, 2e-4
    )

    history_filter = cfjax.fit(tmp_path / "log.parquet", cfjax.ChebyCF(rank=8))
    history_filter.save(tmp_path / "model.npz")
    first, second = outputs(launch("-m", "cfjax", "recommend", "model.npz", "--devices=2"))
    lists, expected = pd.read_csv(io.StringIO(first)), history_filter.recommend()
    assert second == ""
    assert lists.item_id.tolist() == expected.item_id.tolist()
    assert_close(lists.score, expected.score)


_RUN = """
import cfjax, json, sys
from cfjax.cli.console import reporting
with reporting("job"):
    model = cfjax.LightGCN(**json.loads(sys.argv[1]))
    cfjax.fit("log.parquet", model, devices="all", checkpoint="run.npz", checkpoint_seconds=0)
"""


def test_a_killed_worker_ends_the_job_and_the_run_resumes(launch, tmp_path):
    settings = SETTINGS | {"steps": 3000, "validations": 300, "learning_rate": 1e-4}
    survivor, victim = launch("-c", _RUN, json.dumps(settings))
    deadline = time.monotonic() + 120
    while not (tmp_path / "run.npz").exists():
        assert survivor.poll() is None, survivor.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    victim.kill()
    message = survivor.communicate(timeout=60)[1]
    assert survivor.returncode == 1
    assert "lost contact with another process" in message
    assert "Traceback" not in message

    log, model = tmp_path / "log.parquet", cfjax.LightGCN(**settings)
    resumed = cfjax.fit(log, model, checkpoint=tmp_path / "run.npz", log=tmp_path / "curve")
    assert 0 < (tmp_path / "curve").read_text().count("\n") <= 300
    assert json.loads((tmp_path / "curve").read_text().splitlines()[-1])["step"] == 3000
    assert_close(resumed.params["table"], cfjax.fit(log, model).params["table"], 1e-3)
