"""grad, jvp, second derivatives and vmap, against the same formulas on dense float64 arrays."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from jax.experimental.sparse import BCOO

import cfjax
from cfjax import Graph, InputError, filters
from cfjax.graph import from_jraph, pair_scores, take_rows, to_jraph
from tests import oracles
from tests.oracles import assert_close

pytestmark = pytest.mark.usefixtures("unoptimised")

# Out of order, with a repeated pair, a padding entry, and an item that nobody has.
PAIRS = np.array([[2, 1], [0, 0], [1, 2], [0, 1], [2, 1], [3, 4], [1, 0]], np.int32)
WEIGHTS, SHAPE, TABLE = np.arange(1.0, 8) / 3, (3, 4), oracles.normal(7, 2)


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


def assert_same_derivatives(function, reference, *args, both_orders=True):
    """The reference is NumPy's, differentiated by complex steps and then by differences."""
    leaves = [np.asarray(arg) for arg in args]
    flat, cuts = np.concatenate(leaves, axis=None), np.cumsum([leaf.size for leaf in leaves])
    direction, batch = oracles.normal(len(flat), seed=1), np.stack([flat, 1.1 * flat])

    def scalar(function, flat):
        parts = (
            flat[cut - a.size : cut].reshape(a.shape) for a, cut in zip(leaves, cuts, strict=True)
        )
        return (function(*parts) ** 3).sum()

    def slopes(flat):
        return (
            np.array([scalar(reference, flat + 1e-20j * e).imag for e in np.eye(len(flat))]) / 1e-20
        )

    first = np.array([slopes(each) for each in batch])
    second = (
        np.array(
            [slopes(each + 1e-5 * direction) - slopes(each - 1e-5 * direction) for each in batch]
        )
        / 2e-5
    )
    expected = (
        (np.array([scalar(reference, each) for each in batch]), first),
        (first @ direction, second),
    )

    def forward(f, flat):
        return jax.jvp(f, (flat,), (direction,))

    own = functools.partial(scalar, function)
    found = jax.jit(jax.vmap(functools.partial(forward, jax.value_and_grad(own))))(batch)
    chex.assert_trees_all_close(found, expected, rtol=1e-6, atol=1e-8)
    if both_orders:
        found = jax.jit(jax.grad(lambda flat: forward(own, flat)[1]))(flat)
        chex.assert_trees_all_close(found, second[0], rtol=1e-6, atol=1e-8)


def dense_graph(weights, p, q, self_loops):
    r = np.tensordot(
        weights, (PAIRS[:, None, None] == np.indices(SHAPE).transpose(1, 2, 0)).all(3), 1
    )
    a = np.block([[np.zeros((3, 3)), r], [r.T, np.zeros((4, 4))]]) + self_loops * np.eye(7)
    degrees = a.sum(1) + (np.arange(7) == 6) * (not self_loops)
    return degrees[:, None] ** -p * a * degrees**-q


@pytest.mark.parametrize(
    ("kernels", "symmetric"), [("native", False), ("portable", True)],
    indirect=["kernels"],
)  # fmt: skip
def test_edge_weights_exponents_and_a_filters_settings(x64, kernels, symmetric):
    def sparse(weights, p, q, a, b, x):
        edges, q = BCOO((weights, PAIRS), shape=SHAPE), p if symmetric else q
        graph = Graph.from_interactions(edges, p=p, q=q, self_loops=not symmetric, dtype=float)
        return cfjax.JGCF(layers=2, a=a, b=b).filter()(graph, x)

    def dense(weights, p, q, a, b, x):
        graph = dense_graph(weights, p, p if symmetric else q, not symmetric)
        u, v = (graph - np.eye(7)) / 2, (graph + np.eye(7)) / 2
        first = (a + 1) * v + (b + 1) * u
        second = (a + 2) * (a + 1) / 2 * v @ v + (a + 2) * (b + 2) * u @ v
        return (x + (first + second + (b + 2) * (b + 1) / 2 * u @ u) @ x) / 3

    assert_same_derivatives(sparse, dense, WEIGHTS, 0.6, -0.1, 2.0, 0.5, TABLE, both_orders=False)


def test_gathers(x64, kernels):
    left, right = np.array([[0, 3, 3], [6, 1, 2]], np.int32), np.array([3, 3, 5], np.int32)
    assert_same_derivatives(
        lambda table: pair_scores(table, left, right) * take_rows(table, left)[..., 0],
        lambda table: (table[left] * table[right]).sum(2) * table[left, 0],
        TABLE,
    )


def test_values_set_directly_or_through_jraph(x64):
    graph = Graph.from_interactions(BCOO((WEIGHTS, PAIRS), shape=SHAPE), dtype=float)
    assert_close(graph.todense(), dense_graph(WEIGHTS, 0.5, 0.5, False), 1e-12)
    rows, columns = np.asarray(graph.bcoo.indices).T

    def sparse(values, x):
        bridged = from_jraph(to_jraph(graph)._replace(edges=values))
        return graph.with_values(values) @ (bridged.T @ x)

    def dense(values, x):
        matrix = sp.coo_array((values, (rows, columns)), (7, 7)).toarray()
        return matrix @ matrix.T @ x

    assert_same_derivatives(sparse, dense, oracles.normal(len(rows)), TABLE)


def test_worked_examples():
    graph, x = Graph.from_interactions(sp.csr_array([[1.0, 1.0]])), jnp.array([1.0, 2.0, 3.0])
    slope = jax.jit(jax.grad(lambda a: (cfjax.JGCF(a=a).filter()(graph, x) ** 2).sum()))(2.0)
    assert slope == pytest.approx(317.14, abs=0.01)
    doubled = graph.with_values(2 * graph.values)
    assert_close(jax.grad(lambda x: (doubled @ x).sum())(x), np.sqrt([8, 2, 2]))
    passed = jax.jit(lambda graphs: from_jraph(graphs, 1) @ graphs.nodes)(to_jraph(graph, x))
    assert_close(passed, graph @ x)
    with pytest.raises(InputError, match="4 entries"):
        graph.with_values(x)


def test_a_bcoo_goes_in_as_a_scipy_matrix_does():
    matrix = oracles.random_matrix(300, 300, 0.02, weighted=True)
    edges, x = BCOO.from_scipy_sparse(matrix), oracles.normal(600, dtype=np.float32)
    dense = oracles.adjacency(matrix)
    assert_close(Graph.from_interactions(edges) @ x, dense @ x)
    assert_close(jax.jit(Graph.from_interactions)(edges) @ x, dense @ x)
    assert_close(filters.monomial(1)(edges, x[:300]), (x[:300] + matrix @ x[:300]) / 2)
    slope = jax.jit(jax.grad(lambda p: (Graph.from_interactions(matrix, p=p) @ x).sum()))(0.5)
    ends = [(oracles.adjacency(matrix, p) @ x).sum() for p in (0.5 - 1e-6, 0.5 + 1e-6)]
    assert slope == pytest.approx(np.diff(ends).item() / 2e-6, rel=1e-4)
    with pytest.raises(InputError, match="not negative"):
        Graph.from_interactions(-edges)
    with pytest.raises(InputError, match="no batch"):
        Graph.from_interactions(BCOO.fromdense(jnp.eye(2), n_batch=1))


@pytest.mark.parametrize(("p", "q", "self_loops"), [(0.5, 0.5, False), (0.6, -0.1, True)])
def test_dropped_edges_are_renormalised_by_their_own_degrees(p, q, self_loops):
    matrix = oracles.random_matrix(9, 8, 0.4, weighted=True)
    graph = Graph.from_interactions(matrix, p=q, q=p, self_loops=self_loops).T
    thinned = jax.jit(lambda g: g.dropout(jax.random.key(0), 0.5, renormalise=True))(graph)
    kept = sp.csr_array(matrix * (np.asarray(thinned.todense())[:9, 9:] > 0))
    assert 0.25 < kept.count_nonzero() / matrix.nnz < 0.75
    assert_close(thinned.todense(), oracles.adjacency(kept, p, q, self_loops))
    assert_close(thinned.T.todense(), thinned.todense().T)
