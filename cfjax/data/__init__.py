"""Logs to `Interactions`, and their splits. Host only: nothing here imports JAX."""

from cfjax.data.benchmarks import BENCHMARKS, Benchmark, load_benchmark
from cfjax.data.interactions import Interactions
from cfjax.data.reading.log import read
from cfjax.data.reading.side_tables import read_lists, read_names
from cfjax.data.splits import k_core, split
from cfjax.data.synthetic import synthetic_names, synthetic_shop
from cfjax.data.vocabulary import Vocabulary, id_text

__all__ = [
    "BENCHMARKS",
    "Benchmark",
    "Interactions",
    "Vocabulary",
    "id_text",
    "k_core",
    "load_benchmark",
    "read",
    "read_lists",
    "read_names",
    "split",
    "synthetic_names",
    "synthetic_shop",
]
