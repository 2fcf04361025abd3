"""The graph Fourier transform, and how the eigenvalues are spread."""

import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array
from scipy.sparse import csgraph, linalg

from cfjax._base.errors import InputError
from cfjax._base.limits import check_memory
from cfjax.data import read
from cfjax.graph import Graph, adjacency_of, normalise
from cfjax.graph.spectral import truncated_svd

MOST_EXACT_NODES = 4000
_OPERATORS = ("adjacency", "normalised_laplacian", "laplacian")


class FourierBasis(NamedTuple):
    """Eigenvalues and orthonormal eigenvectors [users + items, rank], lowest frequency first."""

    eigenvalues: np.ndarray
    vectors: np.ndarray

    def transform(self, signal: Any) -> np.ndarray:
        """Uᵀ x, for a signal or a table on users and then items."""
        if len(signal) != len(self.vectors):
            raise InputError(f"A signal has {len(self.vectors):,} rows, not {len(signal):,}.")
        return self.vectors.T @ np.asarray(signal)

    def inverse(self, coefficients: Any) -> np.ndarray:
        """U c. After a truncated transform, it is the signal's part in these frequencies."""
        return self.vectors @ np.asarray(coefficients)


def singular_triples(
    matrix: sp.csr_array, rank: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """N's leading singular values σ, with its left and right vectors as columns."""
    if isinstance(rank, bool) or not isinstance(rank, int | np.integer) or rank < 1:
        raise InputError(f"rank must be a whole number from 1, not {rank!r}.")
    needed = 24 * min(rank, *matrix.shape) * sum(matrix.shape)
    check_memory(needed, f"Finding {rank:,} singular vectors", "Lower the rank.")
    normalised = normalise(matrix, 0.5, 0.5, np.float32)
    values, right = truncated_svd(normalised, int(rank), seed=seed, tolerance=1e-3)
    return values, normalised @ right / values.astype(np.float32), right


def fourier_basis(
    data: Any, operator: str = "adjacency", rank: int | None = None, seed: int = 0
) -> FourierBasis:
    """The eigenvectors of Ã ("adjacency"), I − Ã ("normalised_laplacian") or D − A ("laplacian").

    Without a `rank` it is exact and whole, for up to 4,000 nodes. With one, it holds that many
    lowest frequencies; for the first two operators, also their mirror images, the highest ones.
    """
    if operator not in _OPERATORS:
        raise InputError(f"operator must be one of {', '.join(_OPERATORS)}, not {operator!r}.")
    matrix = read(data).matrix
    if rank is None and sum(matrix.shape) > MOST_EXACT_NODES:
        raise InputError(
            f"An exact basis is dense, so it stops at {MOST_EXACT_NODES:,} nodes, and this graph "
            f"has {sum(matrix.shape):,}. Give a rank, such as rank=256."
        )
    if operator == "laplacian":
        return _laplacian_basis(adjacency_of(matrix, np.float64), rank, seed)
    if rank is None:
        values, vectors = np.linalg.eigh(normalise(adjacency_of(matrix), 0.5, 0.5).toarray())
        values, vectors = values[::-1], vectors[:, ::-1]
    else:
        # A singular triple (σ, p, q) of N gives the eigenvectors (p, ±q) / √2 of ±σ.
        sigma, left, right = singular_triples(matrix, rank, seed)
        values = np.concatenate([sigma, -sigma[::-1]])
        vectors = np.block([[left, left[:, ::-1]], [right, -right[:, ::-1]]]) / 2**0.5
    return FourierBasis(values if operator == "adjacency" else 1 - values, vectors)


def _laplacian_basis(adjacency: sp.csr_array, rank: int | None, seed: int) -> FourierBasis:
    laplacian, nodes = sp.csr_array(csgraph.laplacian(adjacency)), adjacency.shape[0]
    if rank is not None and rank < 1:
        raise InputError(f"rank must be a whole number from 1, not {rank!r}.")
    if rank is None or nodes <= MOST_EXACT_NODES:
        values, vectors = np.linalg.eigh(laplacian.toarray())
    else:
        width = rank + max(rank // 4, 8)
        if 5 * width > nodes:
            raise InputError(f"A rank of {rank:,} is too high for a graph of {nodes:,} nodes.")
        check_memory(100 * width * nodes, f"Finding {rank:,} eigenvectors", "Lower the rank.")
        # Hubs stretch this spectrum far beyond its low end; dividing by the degrees undoes that.
        inverse_degrees = sp.diags_array(1 / np.maximum(laplacian.diagonal(), 1))
        start = np.random.default_rng(seed).standard_normal((nodes, width))
        with warnings.catch_warnings(action="ignore"):  # the spare columns need not converge
            values, vectors = linalg.lobpcg(
                laplacian, start, M=inverse_degrees, largest=False, tol=1e-3, maxiter=200
            )
    order = np.argsort(values)[:rank]
    return FourierBasis(values[order], vectors[:, order])


class Density(NamedTuple):
    """The share of Ã's eigenvalues between each two successive edges."""

    edges: np.ndarray
    shares: np.ndarray


def density(
    data: Any, bins: int = 51, *, order: int = 200, probes: int = 32, seed: int = 0
) -> Density:
    """Estimated from the traces of Chebyshev polynomials of Ã, with no eigenvector.

    Random probes estimate each trace, and Jackson's damping keeps the shares from going negative.
    An eigenvalue is blurred over about π / order.
    """
    if min(bins, order, probes) < 1:
        raise InputError("bins, order and probes must each be at least 1.")
    graph = Graph.from_interactions(read(data))
    signs = np.random.default_rng(seed).choice(
        np.array([-1, 1], np.float32), (graph.num_nodes, probes)
    )
    moments = np.asarray(_chebyshev_moments(graph, signs, order), np.float64)
    k, angle = np.arange(1, order + 1), np.pi / (order + 2)
    damping = ((order + 2 - k) * np.cos(k * angle) + np.sin(k * angle) / np.tan(angle)) / (
        order + 2
    )
    edges = np.linspace(-1, 1, bins + 1)
    theta = np.arccos(edges)
    above = (theta + 2 * np.sin(np.outer(theta, k)) @ (damping * moments / k)) / np.pi
    return Density(edges, -np.diff(above))


@jax.jit(static_argnums=2)
def _chebyshev_moments(graph: Graph, probes: Array, order: int) -> Array:
    """The mean of xᵀ T_k(Ã) x for k from 1, holding two terms at a time."""

    def advance(terms: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        previous, current = terms
        following = graph.multiply_add(2, current, [(-1, previous)])
        return (current, following), jnp.mean(probes * current)

    return jax.lax.scan(advance, (probes, graph @ probes), length=order)[1]
