"""Conversion to and from jraph's `GraphsTuple`."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax._base.errors import InputError
from cfjax.graph.adjacency import Graph
from cfjax.graph.matrix import SparseMatrix


def to_jraph(graph: Graph, nodes: Array | None = None) -> Any:
    """One directed edge for each entry of Ã, weighted by it; `globals` counts the users."""
    import jraph

    entries = graph.by_row
    return jraph.GraphsTuple(
        nodes=nodes,
        edges=entries.values,
        senders=entries.columns,
        receivers=entries.rows,
        globals=jnp.array([graph.num_users]),
        n_node=jnp.array([graph.num_nodes]),
        n_edge=jnp.array([len(entries.values)]),
    )


def from_jraph(graphs: Any, num_users: int | None = None) -> Graph:
    """The graph of a `GraphsTuple` whose nodes are users and then items.

    Edge features, one number an edge, are taken as Ã's entries. Without them, the edges are
    read as interactions, in either direction, and normalised symmetrically.
    """
    if len(graphs.n_node) != 1:
        raise InputError(f"Expected one graph, not a batch of {len(graphs.n_node)}.")
    if num_users is None:
        if np.size(graphs.globals) != 1 or np.asarray(graphs.globals).dtype.kind != "i":
            raise InputError("This graph does not say how many nodes are users: pass num_users=.")
        num_users = int(np.asarray(graphs.globals).item())
    nodes, ends = int(graphs.n_node[0]), np.array([graphs.receivers, graphs.senders])
    if graphs.edges is None:
        users, items = ends.min(0), ends.max(0) - num_users
        if (users >= num_users).any() or (items < 0).any():
            raise InputError(f"Every edge must join one of the first {num_users} nodes to an item.")
        shape = (num_users, nodes - num_users)
        return Graph.from_interactions(
            sp.csr_array((np.ones(len(users)), (users, items)), shape) > 0
        )
    weights = np.asarray(graphs.edges)
    if weights.size != ends.shape[1]:
        raise InputError(f"Edge features must be one weight an edge, not of shape {weights.shape}.")
    entries = sp.csr_array((weights.ravel(), tuple(ends)), (nodes, nodes))
    matrix = SparseMatrix.from_scipy(entries, jnp.result_type(weights, np.float32))
    return Graph(matrix.by_row, matrix.by_column, num_users)
