"""Installs cfjax and its `cfjax` command."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
EXTRAS = {"experiments": ["optuna>=4.0"], "tensorboard": ["tensorboardX>=2.6.2"]}
TEST = [
    *(requirement for extra in EXTRAS.values() for requirement in extra),
    "gunicorn>=25.1; sys_platform != 'win32'",
    "hypothesis>=6.130",
    "openpyxl>=3.1",
    "polars>=1.30",
    "pyarrow>=17",
    "pytest>=8.3",
    "pytest-xdist>=3.6",
    "pytrec-eval-terrier>=0.5.7",
]

setup(
    name="cfjax",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "cfjax/__init__.py").read_text())[0],
    description="Graph collaborative filtering in JAX: LightGCN, UltraGCN, JGCF and more",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["cfjax", "cfjax.*"]),
    package_data={"": ["py.typed", "*.pyi", "*.html", "*.css"]},
    # CI tries these lower bounds. None of NumPy's, SciPy's, pandas's or JAX's may pass Colab's.
    install_requires=[
        "absl-py>=2.0",
        "charset-normalizer>=3.4",
        "chex>=0.1.90",
        "duckdb>=1.5",
        "flax>=0.12.8",
        "jax>=0.10",
        "jaxlib>=0.10",
        "jinja2>=3.1",
        "jraph>=0.0.6.dev0",
        "lazy-loader>=0.4",
        "llvmlite>=0.44",
        "matplotlib>=3.9",
        "numba>=0.61.2",
        "numpy>=2.1.3",
        "optax>=0.2.6",
        "pandas>=2.2.3",
        "pooch>=1.8",
        "psutil>=5.9.5",
        "python-calamine>=0.4",
        "scipy>=1.14",
        "threadpoolctl>=3.5",
        "tqdm>=4.66",
    ],
    extras_require={
        **EXTRAS,
        "test": TEST,
        "dev": [*TEST, "import-linter>=2.18", "mypy", "nbclient", "ruff"],
    },
    entry_points={"console_scripts": ["cfjax = cfjax.cli:main"]},
)
