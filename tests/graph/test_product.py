import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.experimental.sparse import BCOO

from cfjax import Graph, InputError
from cfjax.graph import SparseMatrix, from_jraph, pair_scores, portable, take_rows, to_jraph
from tests import oracles
from tests.oracles import TOLERANCE, assert_close


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=2)
@given(
    matrix=oracles.matrices,
    exponents=st.sampled_from([(0.5, 0.5), (1, 0), (0, 0.5), (1, 1)]),
    self_loops=st.booleans(),
)
def test_product_and_gradient_match_bcoo_and_dense(dtype, matrix, exponents, self_loops):
    dense, (p, q) = oracles.adjacency(matrix, *exponents, self_loops), exponents
    table, slope = (oracles.normal(len(dense), 3, seed=seed, dtype=dtype) for seed in (0, 1))

    @jax.jit
    def both_ways(operator):
        result, backward = jax.vjp(lambda x: operator @ x, table)
        return result, backward(slope)[0]

    with jax.enable_x64(dtype is np.float64):
        graph = Graph.from_interactions(matrix, p=p, q=q, self_loops=self_loops, dtype=dtype)
        assert isinstance(graph.bcoo, BCOO)
        for operator in (graph, graph.bcoo):
            result, gradient = both_ways(operator)
            assert_close(result, dense @ table, TOLERANCE[dtype])
            assert_close(gradient, dense.T @ slope, TOLERANCE[dtype])


@pytest.mark.parametrize("width", [1, 7, 8, 33, 64, 150])
def test_any_width_and_addends_on_several_threads(width):
    matrix = oracles.random_matrix(900, 700, 0.1, weighted=True)
    x, *addends = (oracles.normal(n, width, seed=n) for n in (700, 900, 900, 900, 900))
    factors = [0.5, -1, 2, 3]
    result = SparseMatrix.from_scipy(matrix).multiply_add(
        3, x, list(zip(factors, addends, strict=True))
    )
    assert_close(result, 3 * matrix @ x + np.tensordot(factors, addends, 1))


def test_vmap_forward_mode_and_second_order(kernels):
    matrix = oracles.random_matrix(4, 5, 0.5)
    graph, dense = Graph.from_interactions(matrix, p=1, q=0), oracles.adjacency(matrix, 1, 0)
    tables = oracles.normal(9, 4, 2, dtype=np.float32)
    x = tables[:, 0, 0]
    assert_close(jax.vmap(graph.__matmul__, 1, 1)(tables), np.tensordot(dense, tables, 1))
    assert_close(jax.jacfwd(graph.__matmul__)(x), dense)
    assert_close(jax.hessian(lambda x: ((graph @ x) ** 2).sum())(x), 2 * dense.T @ dense)


def test_jraph_convolution_is_the_same_layer():
    matrix, table = oracles.random_matrix(6, 7), oracles.normal(13, 3, dtype=np.float32)
    graph = Graph.from_interactions(matrix)

    def convolve(x):
        return jraph.GraphConvolution(lambda nodes: nodes)(to_jraph(graph, x)).nodes

    assert_close(graph @ table, convolve(table))
    slopes = [
        jax.grad(lambda x, f=f: (f(x) ** 3).sum())(table) for f in (graph.__matmul__, convolve)
    ]
    assert_close(*slopes)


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
    graph, identity = Graph.from_interactions(matrix, p=1, q=0), jnp.eye(13)

    def dropped(key):
        thinned = graph.dropout(key, 0.25)
        return thinned @ identity, thinned.T @ identity

    forward, backward = jax.vmap(dropped)(jax.random.split(jax.random.key(0), 2000))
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


@pytest.mark.parametrize(("pairs", "width"), [(50, 5), (40_000, 70)])
def test_gathers_and_their_gradients(kernels, monkeypatch, pairs, width):
    monkeypatch.setattr(portable, "_CHUNK_CELLS", 20 * width + pairs)
    random, table = np.random.default_rng(0), oracles.normal(300, width, dtype=np.float32)
    (left, right), slope = (
        random.integers(300, size=(2, pairs), dtype=np.int32),
        oracles.normal(pairs),
    )
    links = sp.coo_array((slope, (left, right)), (300, 300))
    scores, backward = jax.vjp(lambda table: pair_scores(table, left, right), table)
    assert_close(scores, (table[left] * table[right]).sum(1))
    assert_close(backward(slope.astype(np.float32))[0], (links + links.T) @ table)
    gradient = jax.grad(lambda table: (take_rows(table, left) ** 2).sum() / 2)(table)
    assert_close(gradient, np.bincount(left, minlength=300)[:, None] * table)
