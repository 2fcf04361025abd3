"""Installs cfjax and its `cfjax` command."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
TEST = ["hypothesis", "polars", "pytest", "pytest-xdist", "pytrec-eval-terrier", "tensorboardX"]

setup(
    name="cfjax",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "cfjax/__init__.py").read_text())[0],
    description="Graph collaborative filtering in JAX: LightGCN, UltraGCN, JGCF and more",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["cfjax", "cfjax.*"]),
    package_data={"": ["py.typed", "*.pyi"]},
    install_requires=[
        "absl-py>=2.1",
        "charset-normalizer>=3.4",
        "chex>=0.1.90",
        "duckdb>=1.4",
        "flax>=0.12",
        "jax>=0.10",
        "jaxlib>=0.10",
        "jraph>=0.0.6.dev0",
        "lazy-loader>=0.4",
        "matplotlib>=3.9",
        "numba>=0.63",
        "numpy>=2.2",
        "optax>=0.2.6",
        "pandas>=2.2",
        "pooch>=1.8",
        "psutil>=5.9",
        "pyarrow>=17",
        "scipy>=1.14",
        "threadpoolctl>=3.5",
        "tqdm>=4.66",
    ],
    extras_require={
        "tensorboard": ["tensorboardX"],
        "test": TEST,
        "dev": [*TEST, "import-linter", "mypy", "ruff"],
    },
    entry_points={"console_scripts": ["cfjax = cfjax.cli:main"]},
)
