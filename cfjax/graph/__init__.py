"""The user-item graph as an operator on the device."""

from cfjax.graph.adjacency import Graph, adjacency_of, degree_power, normalise
from cfjax.graph.gathers import pair_scores, take_rows
from cfjax.graph.jraph_bridge import from_jraph, to_jraph
from cfjax.graph.matrix import SparseMatrix

__all__ = [
    "Graph",
    "SparseMatrix",
    "adjacency_of",
    "degree_power",
    "from_jraph",
    "normalise",
    "pair_scores",
    "take_rows",
    "to_jraph",
]
