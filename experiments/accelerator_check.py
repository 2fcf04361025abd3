"""The whole check of a GPU or TPU: the tests, the timed jobs, and LightGCN's Gowalla result.

python -m experiments.accelerator_check [--baseline=SCRIPT]
"""

import json
import os
import subprocess
import sys
import time

from absl import flags

import cfjax
from experiments import presets, protocols
from experiments.launch import launch

_BASELINE = flags.DEFINE_string("baseline", None, "A baseline script for experiments.benchmark.")
_DATA = flags.DEFINE_list("data", "gowalla,yelp2018,amazon-cds", "The first is trained on too.")


def _python(*words: str) -> int:
    return subprocess.run([sys.executable, *words]).returncode


def _train_twice(data: str) -> None:
    """The second fit finds its code compiled."""
    parts, seconds = protocols.load(data, "published"), []
    for _ in range(2):
        began = time.perf_counter()
        fitted = cfjax.fit(parts.train, presets.model("lightgcn", "fast", parts.name))
        seconds.append(time.perf_counter() - began)
    print(
        json.dumps(
            {"cold_seconds": seconds[0], "warm_seconds": seconds[1]} | fitted.evaluate(parts.test)
        )
    )


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # several processes share it
    if _python("-c", "import jax, sys; sys.exit(jax.default_backend() == 'cpu')"):
        raise cfjax.InputError(
            'JAX sees no accelerator. Install one\'s build, such as "jax[cuda13]".'
        )
    failures = _python("-m", "pytest", "--quiet", "-m", "not cpu_only")
    baseline = [f"--baseline={_BASELINE.value}"] if _BASELINE.value else []
    failures |= _python("-m", "experiments.benchmark", f"--data={','.join(_DATA.value)}", *baseline)
    _train_twice(_DATA.value[0])
    sys.exit(failures)


if __name__ == "__main__":
    launch(main)
