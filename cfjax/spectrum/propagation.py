"""What layers with self-loops do to a table: the first one, and infinitely many."""

from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse import csgraph

from cfjax._base.errors import InputError
from cfjax.data import read
from cfjax.graph import Graph, adjacency_of, pair_scores


def _checked_table(table: Any, matrix: sp.csr_array) -> np.ndarray:
    table = np.asarray(table, np.float32)
    if table.ndim != 2 or len(table) != sum(matrix.shape):
        raise InputError(
            f"A table has a row for each of the {sum(matrix.shape):,} users and items, but this "
            f"one has the shape {table.shape}."
        )
    return table


def smoothing_limit(data: Any, table: Any) -> np.ndarray:
    """Where endless layers with self-loops take a table, in closed form.

    Within a component of m edges and n nodes, entry (i, j) of the operator's powers tends to
    √((d_i + 1)(d_j + 1)) / (2m + n). So each row keeps only its degree and its component.
    """
    matrix = read(data).matrix
    adjacency, table = adjacency_of(matrix), _checked_table(table, matrix)
    sizes = adjacency.sum(1, dtype=np.float64) + 1
    _, component = csgraph.connected_components(adjacency, directed=False)
    entries = np.sqrt(sizes / np.bincount(component, sizes)[component])
    stationary = sp.csr_array((entries, (np.arange(len(sizes)), component)))
    return stationary @ (stationary.T @ table)


def smoothing(data: Any, depth: int = 32, table: Any = None, seed: int = 0) -> pd.DataFrame:
    """Over-smoothing at each depth, for a table or for 32 random columns.

    `distance` is from `smoothing_limit`, as a share of the table's own. `linked_cosine` is the
    mean cosine of a user and one of their items, and `random_cosine` of a user and any item.
    """
    data, random = read(data), np.random.default_rng(seed)
    if depth < 0:
        raise InputError(f"depth must be at least 0, not {depth}.")
    graph = Graph.from_interactions(data, self_loops=True)
    table = random.standard_normal((graph.num_nodes, 32)) if table is None else table
    layer = _checked_table(table, data.matrix)
    limit = smoothing_limit(data, layer).astype(np.float32)
    edges = random.integers(len(data), size=10_000)
    anything = random.integers(graph.num_items, size=len(edges))
    items = np.stack([data.matrix.indices[edges], anything]) + graph.num_users
    pairs, rows = (data.rows[edges], items.astype(np.int32)), []
    for _ in range(depth + 1):
        layer, measures = _measure_and_advance(graph, layer, limit, *pairs)
        rows.append([float(each) for each in measures])
    frame = pd.DataFrame(rows, columns=["distance", "linked_cosine", "random_cosine"])
    frame["distance"] /= frame["distance"][0] or 1
    return frame.rename_axis("depth").reset_index()


@jax.jit
def _measure_and_advance(graph: Graph, layer: Any, limit: Any, users: Any, items: Any) -> Any:
    unit = layer * jax.lax.rsqrt((layer**2).sum(1, keepdims=True) + 1e-30)
    distance = ((layer - limit) ** 2).sum() ** 0.5
    return graph @ layer, (distance, *pair_scores(unit, users, items).mean(1))


def score_terms(data: Any, table: Any, users: Any = None, items: Any = None) -> pd.DataFrame:
    """The scores of pairs after one layer with self-loops, split into UltraGCN's four terms.

    A node's vector becomes its own share plus its neighbours'. So a score is `user_item`, plus
    `item_item` (the user's items with the item), `user_user` (the item's users with the user) and
    `neighbour_neighbour`. `users` and `items` are row and column numbers; by default, every edge.
    """
    data = read(data)
    table = _checked_table(table, data.matrix)
    if users is None and items is None:
        users, items = data.rows, data.matrix.indices
    users, items = np.ravel(users), np.ravel(items)
    for side, size in zip((users, items), data.shape, strict=True):
        if side.dtype.kind not in "iu" or not ((side >= 0) & (side < size)).all():
            raise InputError(f"users and items are row and column numbers within {data.shape}.")
    graph = Graph.from_interactions(data, self_loops=True)
    own = table / (np.concatenate([data.matrix.sum(1), data.matrix.sum(0)])[:, None] + 1)
    parts, nodes = np.concatenate([own, graph @ table - own]), graph.num_nodes
    offsets = {
        "user_item": (0, 0),
        "item_item": (nodes, 0),
        "user_user": (0, nodes),
        "neighbour_neighbour": (nodes, nodes),
    }
    users, items = users.astype(np.int32), items.astype(np.int32) + graph.num_users
    return pd.DataFrame(
        {
            name: np.asarray(jax.jit(pair_scores)(parts, users + left, items + right))
            for name, (left, right) in offsets.items()
        }
    )
