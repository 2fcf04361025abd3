import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from jax.experimental.sparse import BCOO

from cfjax import Graph, InputError
from cfjax.graph import SparseMatrix, from_jraph, pair_scores, portable, take_rows, to_jraph
from tests import oracles
from tests.oracles import TOLERANCE, assert_close

pytestmark = pytest.mark.usefixtures("unoptimised")


@jax.jit
def both_ways(operator, table, slope):
    result, backward = jax.vjp(lambda x: operator @ x, table)
    return result, backward(slope)[0]


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(("dtype", "self_loops"), [(np.float32, False), (np.float64, True)])
@given(matrix=oracles.same_size_matrices, exponents=st.sampled_from([(0.5, 0.5), (1, 0), (0, 0.5)]))
def test_product_and_gradient_match_bcoo_and_dense(dtype, self_loops, matrix, exponents):
    dense, (p, q) = oracles.adjacency(matrix, *exponents, self_loops), exponents
    table, slope = (oracles.normal(len(dense), 3, seed=seed, dtype=dtype) for seed in (0, 1))
    with jax.enable_x64(dtype is np.float64):
        graph = Graph.from_interactions(matrix, p=p, q=q, self_loops=self_loops, dtype=dtype)
        assert isinstance(graph.bcoo, BCOO)
        for operator in (graph, graph.bcoo):
            result, gradient = both_ways(operator, table, slope)
            assert_close(result, dense @ table, TOLERANCE[dtype])
            assert_close(gradient, dense.T @ slope, TOLERANCE[dtype])


def test_the_portable_product_on_uneven_rows_in_many_chunks(monkeypatch):
    monkeypatch.setattr(portable, "cells_at_once", lambda: 100)
    matrix = oracles.random_matrix(40, 90, 0.3, weighted=True).toarray()
    matrix[[0, 7, 39]], matrix[:, 5], matrix[8] = 0, 0, 1
    matrix, x = sp.csr_array(matrix), oracles.normal(90, 7, dtype=np.float32)
    x[5] = np.nan  # only row 8 reads it
    result = np.array(portable.portable_product(matrix.indptr, matrix.indices, matrix.data, x))
    assert np.isnan(result[8]).all()
    assert_close(np.delete(result, 8, 0), np.delete(matrix @ x, 8, 0))


@pytest.mark.parametrize("width", [1, 7, 8, 33, 64, 150])
def test_any_width_and_addends_on_several_threads(width):
    matrix = oracles.random_matrix(900, 700, 0.1, weighted=True)
    x, *addends = (oracles.normal(n, width, seed=n) for n in (700, 900, 900, 900, 900))
    factors = [0.5, -1, 2, 3]
    result = SparseMatrix.from_scipy(matrix).multiply_add(
        3, x, list(zip(factors, addends, strict=True))
    )
    assert_close(result, 3 * matrix @ x + np.tensordot(factors, addends, 1))


def test_vmap_jacobian_and_hessian():
    matrix = oracles.random_matrix(4, 5, 0.5)
    dense, tables = oracles.adjacency(matrix, 1, 0), oracles.normal(9, 4, 2, dtype=np.float32)

    @jax.jit
    def transformed(graph, tables, x):
        hessian = jax.hessian(lambda x: ((graph @ x) ** 2).sum())(x)
        return jax.vmap(graph.__matmul__, 1, 1)(tables), jax.jacfwd(graph.__matmul__)(x), hessian

    results = transformed(Graph.from_interactions(matrix, p=1, q=0), tables, tables[:, 0, 0])
    expected = np.tensordot(dense, tables, 1), dense, 2 * dense.T @ dense
    for pair in zip(results, expected, strict=True):
        assert_close(*pair)


def test_jraph_convolution_is_the_same_layer():
    matrix, table = oracles.random_matrix(6, 7), oracles.normal(13, 3, dtype=np.float32)
    graph = Graph.from_interactions(matrix)

    def convolve(x):
        return jraph.GraphConvolution(lambda nodes: nodes)(to_jraph(graph, x)).nodes

    result, slope = jax.jit(lambda x: (convolve(x), jax.vjp(convolve, x)[1](x**2)[0]))(table)
    assert_close(result, graph @ table)
    assert_close(slope, graph.T @ table**2)


def test_jraph_round_trips():
    matrix = oracles.random_matrix(6, 7)
    back = from_jraph(to_jraph(Graph.from_interactions(matrix, p=1, q=0)))
    assert back.num_users == 6
    assert_close(back.T.todense(), oracles.adjacency(matrix, 1, 0).T)
    bare = to_jraph(back)._replace(edges=None, globals=None)
    assert_close(from_jraph(bare, num_users=6).todense(), oracles.adjacency(matrix))
    with pytest.raises(InputError, match="num_users"):
        from_jraph(bare)


def test_dropout_is_symmetric_unbiased_and_has_the_true_transpose():
    matrix = oracles.random_matrix(6, 7, 0.6)
    graph, identity = Graph.from_interactions(matrix, p=1, q=0), np.eye(13, dtype=np.float32)
    keys = jax.random.split(jax.random.key(0), 2000)

    def dropped(key):
        thinned = graph.dropout(key, 0.25)
        return thinned @ identity, thinned.T @ identity

    forward, backward = map(np.asarray, jax.jit(jax.vmap(dropped))(keys))
    assert_close(backward, forward.mT)
    assert ((forward != 0) == (forward != 0).mT).all()
    assert (forward != 0).sum() / (2000 * 2 * matrix.nnz) == pytest.approx(0.75, abs=0.01)
    assert_close(forward.mean(0), oracles.adjacency(matrix, 1, 0), 0.04)


def test_a_graph_without_edges_and_bad_input():
    assert not (Graph.from_interactions(sp.csr_array((2, 3))) @ jnp.ones((5, 2))).any()
    with pytest.raises(InputError, match="not negative"):
        Graph.from_interactions(sp.csr_array([[-1.0]]))
    with pytest.raises(InputError, match="cannot multiply"):
        Graph.from_interactions(sp.csr_array([[1.0]])) @ jnp.ones((3, 2))


@pytest.mark.parametrize(
    ("kernels", "pairs", "width"),
    [("native", 50, 5), ("native", 40_000, 70), ("portable", 40_000, 70)],
    indirect=["kernels"],
)
def test_gathers_and_their_gradients(kernels, pairs, width):
    random, table = np.random.default_rng(0), oracles.normal(300, width, dtype=np.float32)
    left, right = random.integers(300, size=(2, pairs), dtype=np.int32)
    slope = oracles.normal(pairs, dtype=np.float32)

    @jax.jit
    def run(table, left, right, slope):
        scores, backward = jax.vjp(lambda table: pair_scores(table, left, right), table)
        squares = jax.grad(lambda table: (take_rows(table, left) ** 2).sum() / 2)(table)
        return scores, backward(slope)[0], squares

    scores, gradient, squares = run(table, left, right, slope)
    links = sp.coo_array((slope.astype(float), (left, right)), (300, 300))
    assert_close(scores, (table[left] * table[right]).sum(1))
    assert_close(gradient, (links + links.T) @ table)
    assert_close(squares, np.bincount(left, minlength=300)[:, None] * table)
