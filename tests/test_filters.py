import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from absl.testing import parameterized
from hypothesis import given
from scipy import special

from cfjax import Graph, InputError, filters
from tests import oracles
from tests.oracles import TOLERANCE, assert_close

BASES = {
    "monomial": (filters.monomial_basis, lambda k, x: x**k),
    "chebyshev": (filters.chebyshev_basis, special.eval_chebyt),
    "legendre": (filters.legendre_basis, special.eval_legendre),
    "jacobi": (
        lambda order: filters.jacobi_basis(order, 2.0, 0.3),
        lambda k, x: special.eval_jacobi(k, 2.0, 0.3, x),
    ),
}
pytestmark = pytest.mark.usefixtures("unoptimised")
POINTS = np.linspace(-1, 1, 9)


def pass_messages(matrix, table):
    """One layer, node by node, as the LightGCN paper writes it."""
    r, users = matrix.toarray().astype(float), matrix.shape[0]
    result = np.zeros_like(table)
    for user, item in zip(*r.nonzero(), strict=True):
        weight = r[user, item] / np.sqrt(r[user].sum() * r[:, item].sum())
        result[user] += weight * table[users + item]
        result[users + item] += weight * table[user]
    return result


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BASES)
@given(matrix=oracles.same_size_matrices)
def test_five_forms_of_a_filter_agree(name, dtype, matrix):
    make_basis, polynomial = BASES[name]
    weights, table = oracles.normal(5), oracles.normal(sum(matrix.shape), 3)
    graph_filter = filters.weighted(make_basis(4), weights)
    dense = oracles.adjacency(matrix)
    eigenvalues, vectors = np.linalg.eigh(dense)
    response = sum(weight * polynomial(k, eigenvalues) for k, weight in enumerate(weights))
    spectral = vectors @ (response[:, None] * (vectors.T @ table))

    layers = [table]
    for _ in range(4):
        layers.append(pass_messages(matrix, layers[-1]))
    in_powers = graph_filter.in_basis(filters.monomial_basis(4)).weights
    laplacian = np.eye(len(dense)) - dense
    in_laplacian = sum(
        weight * np.linalg.matrix_power(laplacian, j)
        for j, weight in enumerate(graph_filter.laplacian_coefficients())
    )
    assert_close(np.tensordot(in_powers, layers, 1), spectral, 1e-11)
    assert_close(in_laplacian @ table, spectral, 1e-11)
    assert_close(graph_filter.response(eigenvalues), response, 1e-11)

    with jax.enable_x64(dtype is np.float64):
        graph, x = Graph.from_interactions(matrix, dtype=dtype), table.astype(dtype)
        assert_close(filters.layer_stack(graph, x, 4), np.stack(layers), TOLERANCE[dtype])
        assert graph_filter(graph, x).dtype == dtype
        assert_close(graph_filter(graph, x), spectral, TOLERANCE[dtype])


class VariantsTest(parameterized.TestCase):
    @chex.variants(with_jit=True, without_jit=True, with_device=True)
    @parameterized.parameters(*BASES)
    def test_every_kind_of_operator_gives_the_same(self, name):
        matrix = oracles.random_matrix(6, 7)
        graph, table = Graph.from_interactions(matrix), oracles.normal(13, 2, dtype=np.float32)
        eigenvalues, vectors = np.linalg.eigh(oracles.adjacency(matrix))
        response = np.mean([BASES[name][1](k, eigenvalues) for k in range(4)], axis=0)
        apply = self.variant(filters.weighted(BASES[name][0](3)).__call__)
        for operator in (graph, graph.bcoo, graph.todense()):
            assert_close(apply(operator, table), (vectors * response) @ vectors.T @ table)


traced_jacobi = jax.jit(lambda a, b: filters.jacobi_basis(12, a, b).values(POINTS))


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (2, 1.1), (0, 2), (0, 0), (0.4, -0.4), (-0.5, -0.5), (-0.2, -0.8)]
)
def test_jacobi_values_match_scipy(a, b):
    expected = np.stack([special.eval_jacobi(k, a, b, POINTS) for k in range(13)])
    assert_close(filters.jacobi_basis(12, a, b).values(POINTS), expected, 1e-12)
    assert_close(traced_jacobi(float(a), float(b)), expected)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ((3, 1, 1), [-0.5, 0.203125, 0.0625, 0.390625, 2.5]),
        ((3, 2, 1.1), [-0.573375, 0.220490, 0.051141, 0.962877, 5]),
        ((4, 0, 2), [1.8, -0.110937, 0.125, 0.014063, 1]),
    ],
)
def test_known_band_stop_responses(settings, expected):
    response = filters.jacobi(*settings).response([-1, -0.5, 0, 0.5, 1])
    np.testing.assert_allclose(response, expected, atol=1e-6)


def test_a_high_order_stays_accurate_in_float32():
    expected = np.mean([special.eval_jacobi(k, 1, 1.1, POINTS) for k in range(31)], axis=0)
    assert_close(filters.jacobi(30, 1, 1.1).response(jnp.asarray(POINTS)), expected)


@pytest.mark.parametrize("source", BASES)
@pytest.mark.parametrize("target", BASES)
def test_a_change_of_basis_keeps_the_polynomial(source, target):
    original = filters.weighted(BASES[source][0](5), oracles.normal(6))
    weights = original.in_basis(BASES[target][0](6)).weights
    rebuilt = sum(weight * BASES[target][1](k, POINTS) for k, weight in enumerate(weights))
    assert_close(rebuilt, original.response(POINTS), 1e-12)


def test_weights_a_and_b_are_differentiable():
    matrix, table = oracles.random_matrix(5, 6), oracles.normal(11, 2)
    eigenvalues, vectors = np.linalg.eigh(oracles.adjacency(matrix))

    def reference(v):
        response = sum(v[2 + k] * special.eval_jacobi(k, *v[:2], eigenvalues) for k in range(4))
        return (((vectors * response) @ vectors.T @ table) ** 2).sum()

    with jax.enable_x64():
        graph = Graph.from_interactions(matrix, dtype=np.float64)
        energy = jax.grad(lambda v: (filters.jacobi(3, v[0], v[1], v[2:])(graph, table) ** 2).sum())
        for start in [(0.7, 1.3), (0.0, 0.0), (-0.5, -0.5)]:
            values = np.array([*start, 0.3, -0.2, 0.5, 0.1])
            expected = oracles.numerical_gradient(reference, values)
            assert_close(jax.jit(energy)(values), expected, 1e-7)


def test_a_b_and_weights_can_be_vmapped():
    graph = Graph.from_interactions(oracles.random_matrix(5, 6))
    table, weights = oracles.normal(11, 2, dtype=np.float32), oracles.normal(3, 4)
    a, b = np.array([0.0, 1.0, 2.0]), np.array([0.0, 1.1, -0.5])

    def apply(*settings):
        return filters.jacobi(3, *settings)(graph, table)

    expected = np.stack([apply(*settings) for settings in zip(a, b, weights, strict=True)])
    assert_close(jax.jit(jax.vmap(apply))(a, b, weights), expected)


def test_self_loop_layers_over_smooth_to_the_closed_form():
    matrix = oracles.random_matrix(5, 6, density=0.7)
    degrees = np.concatenate([matrix.sum(1), matrix.sum(0)]) + 1.0
    graph, power = Graph.from_interactions(matrix, self_loops=True), jnp.eye(11)
    for _ in range(60):
        power = graph @ power
    assert_close(power, np.sqrt(np.outer(degrees, degrees)) / (2 * matrix.nnz + 11))


def test_one_edge_and_two_layers():
    graph = Graph.from_interactions(oracles.random_matrix(1, 1))
    assert_close(filters.monomial(2)(graph, jnp.array([2.0, 4.0])), np.array([8 / 3, 10 / 3]))
    assert_close(filters.monomial(0)(graph, jnp.array([2.0, 4.0])), np.array([2.0, 4.0]))


def test_a_fit_recovers_a_polynomial_and_approaches_a_smooth_response():
    cubic = filters.fit(lambda x: 1 - 2 * x + x**3, 3, interval=(0, 2))
    assert_close(cubic.in_basis(filters.monomial_basis(3)).weights, [1, -2, 0, 1], 1e-12)
    smooth = filters.fit(lambda x: 1 / (2 - x), 14)
    assert_close(smooth.response(POINTS), 1 / (2 - POINTS), 1e-7)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: filters.jacobi(3, -1, 0), "a > -1"),
        (lambda: filters.monomial(-1), "whole number"),
        (lambda: filters.monomial(2, [1, 2]), "takes 3 weights"),
        (lambda: filters.monomial(3).in_basis(filters.chebyshev_basis(2)), "cannot hold"),
        (lambda: filters.fit(np.exp, 3, (1, 0)), "low to high"),
    ],
)
def test_bad_settings_name_the_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
