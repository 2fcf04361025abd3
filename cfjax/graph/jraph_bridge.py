"""Conversion to and from jraph's `GraphsTuple`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array

from cfjax._base.errors import InputError
from cfjax._base.settings import is_traced
from cfjax.graph.adjacency import Graph
from cfjax.graph.matrix import Csr


def to_jraph(graph: Graph, nodes: Array | None = None) -> Any:
    """One directed edge for each entry of Ã, weighted by it; `globals` counts the users."""
    import jraph

    entries = graph.by_row
    return jraph.GraphsTuple(
        nodes=nodes,
        edges=entries.values,
        senders=entries.columns,
        receivers=entries.rows,
        globals=np.array([graph.num_users], np.int32),
        n_node=np.array([graph.num_nodes], np.int32),
        n_edge=np.array([len(entries.values)], np.int32),
    )


def from_jraph(graphs: Any, num_users: int | None = None) -> Graph:
    """The graph of a `GraphsTuple` whose nodes are users and then items.

    Edge features, one number an edge, are taken as Ã's entries, and keep their gradient. Without
    them, the edges are read as interactions, in either direction, and normalised symmetrically.
    """
    if len(graphs.n_node) != 1:
        raise InputError(f"Expected one graph, not a batch of {len(graphs.n_node)}.")
    if num_users is None:
        count = graphs.globals
        if is_traced(count) or np.size(count) != 1 or np.asarray(count).dtype.kind != "i":
            raise InputError("This graph does not say how many nodes are users: pass num_users=.")
        num_users = int(np.asarray(count).item())
    nodes, ends = _node_count(graphs), (graphs.receivers, graphs.senders)
    if not is_traced(ends) and not (np.clip(np.array(ends), 0, nodes - 1) == np.array(ends)).all():
        raise InputError(f"Every edge must join two of the {nodes} nodes.")
    if graphs.edges is None:
        return Graph.from_interactions(_interactions(ends, num_users, nodes))
    weights = jnp.asarray(graphs.edges)
    if weights.size != len(graphs.senders):
        raise InputError(f"Edge features must be one weight an edge, not of shape {weights.shape}.")
    weights = weights.ravel().astype(jnp.result_type(weights, np.float32))
    rows, columns = (jnp.clip(ids, 0, nodes - 1) for ids in ends)  # traced ones are unchecked
    by_row = Csr.from_entries(rows, columns, weights, (nodes, nodes))
    return Graph(by_row, by_row.transposed(nodes), num_users)


def _node_count(graphs: Any) -> int:
    if not is_traced(graphs.n_node):
        return int(np.asarray(graphs.n_node)[0])
    if graphs.nodes is None:
        raise InputError("Under jit, a GraphsTuple needs node features to say how many it has.")
    return len(jax.tree.leaves(graphs.nodes)[0])


def _interactions(ends: tuple[Array, Array], num_users: int, nodes: int) -> sp.csr_array:
    if is_traced(ends):
        raise InputError("Under jit, a GraphsTuple needs edge features: Ã's entries.")
    users, items = np.minimum(*ends), np.maximum(*ends) - num_users
    if (users >= num_users).any() or (items < 0).any():
        raise InputError(f"Every edge must join one of the first {num_users} nodes to an item.")
    return sp.csr_array((np.ones(len(users)), (users, items)), (num_users, nodes - num_users)) > 0
