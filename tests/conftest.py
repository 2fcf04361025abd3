import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import jax
import pytest

import cfjax

ROOT = Path(__file__).parent.parent

# The tests mostly wait for XLA, whose older emitters compile twice as fast. JAX 0.11 has none.
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ["XLA_FLAGS"] = f"--xla_cpu_use_fusion_emitters=false {os.getenv('XLA_FLAGS', '')}"

# The oracles are exact, and accelerators would otherwise train with reduced-precision products.
jax.config.update(
    "jax_default_matmul_precision", "float32" if jax.default_backend() != "cpu" else None
)

hypothesis.settings.register_profile(
    "cfjax", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis.settings.load_profile("cfjax")


@pytest.fixture
def portable(monkeypatch):
    """Runs the code that a GPU or TPU would run."""
    monkeypatch.setenv("CFJAX_KERNELS", "portable")
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.fixture
def unoptimised():
    """For tests on small arrays, which otherwise wait mostly for LLVM."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(params=["native", "portable"])
def kernels(request):
    if request.param == "portable":
        request.getfixturevalue("portable")


@pytest.fixture(scope="session")
def shop():
    """The training and test parts of a small synthetic shop."""
    return cfjax.split(cfjax.synthetic_shop(300, 120, 4000))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CFJAX_DATA") or not Path(os.environ["CFJAX_DATA"], "raw").is_dir():
        pytest.skip("needs the public data in $CFJAX_DATA")
    return Path(os.environ["CFJAX_DATA"]).resolve()


@pytest.fixture(scope="session")
def python():
    """Runs a new interpreter at the root of the checkout."""

    def run(*args, status=0, **environment):
        command = [sys.executable, *map(str, args)]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr + done.stdout[-5000:]
        return done

    return run
