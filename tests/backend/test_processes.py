"""Two real processes, joined over loopback."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import cfjax
from tests.conftest import ROOT
from tests.oracles import assert_close

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("unoptimised")]

DATA = cfjax.synthetic_shop(1101, 203, 9000)
SETTINGS = {"dim": 9, "steps": 8, "batch_size": 128, "group_size": 32, "learning_rate": 1e-3}


@pytest.fixture
def launch(tmp_path):
    """Starts the same Python arguments as both processes of a job."""
    DATA.to_frame().to_parquet(tmp_path / "log.parquet")
    started = []

    def start(*args):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        job = os.environ | {
            "JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{port}",
            "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
            "JAX_NUM_PROCESSES": "2",
            "PYTHONPATH": str(ROOT),
        }
        for index in "01":
            environment = job | {"JAX_PROCESS_ID": index}
            command, printed = [sys.executable, *args], tmp_path / index
            with (
                printed.with_suffix(".out").open("w") as out,
                printed.with_suffix(".err").open("w") as err,
            ):
                files = {"stdout": out, "stderr": err}
                started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **files))
            started[-1].port = port
        return started

    yield start
    for process in started:
        process.kill()
        process.wait()


_RUN = """
import cfjax, json, sys
from cfjax.cli import main
from cfjax.cli.console import reporting
main(sys.argv[2:])
main(["recommend", "filter.npz", "--devices=2"])
sys.stdout.flush()
with reporting("job"):
    model = cfjax.LightGCN(**json.loads(sys.argv[1]))
    cfjax.fit("log.parquet", model, devices="all", checkpoint="run.npz", checkpoint_seconds=0)
"""


def test_a_job_matches_one_process_writes_once_and_resumes_after_a_loss(launch, tmp_path):
    """One job for all three, since each process takes seconds to start."""
    log, long = tmp_path / "log.parquet", {"steps": 600, "validations": 300, "learning_rate": 1e-4}
    history_filter = cfjax.fit(log, cfjax.ChebyCF(rank=8))
    history_filter.save(tmp_path / "filter.npz")
    flags = [f"--{name}={value}" for name, value in SETTINGS.items()]
    fit = ["fit", "log.parquet", "--out=model.npz", "--model=lightgcn", "--log=curve", *flags]
    survivor, victim = launch("-c", _RUN, json.dumps(SETTINGS | long), *fit, "--devices=all")
    deadline = time.monotonic() + 300
    while not (tmp_path / "run.npz").exists():
        assert survivor.poll() is None, (tmp_path / "0.err").read_text()
        assert time.monotonic() < deadline
        time.sleep(0.01)
    victim.send_signal(signal.SIGSTOP)
    sockets = psutil.Process(survivor.pid).net_connections()
    victim.kill()
    listening = {each.laddr.port: each.laddr.ip for each in sockets if each.status == "LISTEN"}
    assert listening[survivor.port].endswith("127.0.0.1")
    assert survivor.wait(60) == 1
    first, second, message = ((tmp_path / name).read_text() for name in ("0.out", "1.out", "0.err"))
    assert "lost contact with another process" in message
    assert "Traceback" not in message

    assert (first.count("Fitted"), first.count("user_id,"), second) == (1, 1, "")
    lists = pd.read_csv(io.StringIO(first[first.index("user_id,") :]))
    assert lists.item_id.tolist() == history_filter.recommend().item_id.tolist()
    assert_close(lists.score, history_filter.recommend().score)
    alone, shared = cfjax.fit(log, cfjax.LightGCN(**SETTINGS)), cfjax.load(tmp_path / "model.npz")
    curve = [json.loads(line)["loss"] for line in (tmp_path / "curve").read_text().splitlines()]
    assert_close(curve, [record["loss"] for record in alone.history], 1e-5)
    assert_close(shared.recommend().score, alone.recommend().score, 2e-4)

    model = cfjax.LightGCN(**SETTINGS | long)
    resumed = cfjax.fit(log, model, checkpoint=tmp_path / "run.npz", log=tmp_path / "rest")
    steps = [json.loads(line)["step"] for line in (tmp_path / "rest").read_text().splitlines()]
    assert 0 < len(steps) <= 300
    assert steps[-1] == 600
    assert_close(resumed.params["table"], cfjax.fit(log, model).params["table"], 1e-3)
