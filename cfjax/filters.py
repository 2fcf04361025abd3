"""Polynomial graph filters, h(x) = Σ_k c_k P_k(x), from one three-term recurrence.

A `Basis` is the recurrence's coefficients and a `Filter` is a basis with weights. Both are
pytrees, so weights and Jacobi's a and b can be differentiated and vmapped. The variable can be
anything that has `@`: a `Graph`, a BCOO matrix or a dense one. Analysis of plain numbers
(responses, changes of basis, fits) stays in NumPy's float64.

>>> monomial(3).laplacian_coefficients().tolist()
[1.0, -1.5, 1.0, -0.25]
>>> jacobi(3, a=1.0, b=1.0).response([-1.0, 0.0, 1.0]).round(6).tolist()
[-0.5, 0.0625, 2.5]
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from cfjax._base.errors import InputError
from cfjax.recurrence import Numbers, Operator, clenshaw, unroll


def _is_jax(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(trees))


def _as_array(numbers: Numbers) -> Any:
    return jnp.asarray(numbers) * 1.0 if _is_jax(numbers) else np.asarray(numbers, np.float64)


class _Diagonal(struct.PyTreeNode):
    values: Numbers

    def __matmul__(self, x: Numbers) -> Numbers:
        return self.values * x


class Basis(struct.PyTreeNode):
    """P_0 = 1 and P_{k+1} = (scale_k x + shift_k) P_k − damping_k P_{k−1}, for k below the order.

    `None` stands for zeros, and saves that term's work.
    """

    scale: Numbers
    shift: Numbers | None = None
    damping: Numbers | None = None

    @property
    def order(self) -> int:
        return self.scale.shape[-1]

    def terms(
        self, operator: Operator, x: Numbers, perturb: Callable[[int, Array], Array] | None = None
    ) -> list[Numbers]:
        """P_k(operator) x for each k; `perturb(k, term)` may alter a term before it is reused."""
        return [x, *unroll(self.scale, self.shift, self.damping, operator, x, perturb=perturb)]

    @jax.jit
    def stack(self, operator: Operator, x: Array) -> Array:
        """The terms along a new first axis."""
        return jnp.stack(self.terms(operator, x))

    def values(self, points: Numbers) -> Numbers:
        """P_k at each point, along a new first axis."""
        points = _as_array(points)
        if _is_jax(self, points):
            return self.stack(_Diagonal(points), jnp.ones_like(points))
        return np.stack(self.terms(_Diagonal(points), np.ones_like(points)))

    def of(self, slope: Numbers, intercept: Numbers) -> "Basis":
        """The basis P_k(slope · x + intercept)."""
        shift = self.scale * intercept + (0 if self.shift is None else self.shift)
        return Basis(self.scale * slope, shift, self.damping)

    def multiplication_matrix(self) -> Numbers:
        """The tridiagonal matrix that multiplies by x, acting on weights in this basis."""
        order = self.order
        matrix = np.eye(order + 1, order, -1)
        if self.shift is not None:
            matrix = matrix - np.eye(order + 1, order) * self.shift
        if self.damping is not None:
            matrix = matrix + np.eye(order + 1, order, 1) * self.damping
        return (matrix / self.scale) @ np.eye(order, order + 1)


class Filter(struct.PyTreeNode):
    """The polynomial Σ_k weights_k P_k."""

    basis: Basis
    weights: Numbers

    def _times(self, operator: Operator, x: Numbers) -> Numbers:
        basis = self.basis
        return clenshaw(basis.scale, basis.shift, basis.damping, self.weights, operator, x)

    @jax.jit
    def __call__(self, operator: Operator, x: Array) -> Array:
        """h(operator) x, with one product an order."""
        return self._times(operator, x)

    def response(self, eigenvalues: Numbers) -> Numbers:
        """h at each eigenvalue. For a normalised adjacency, 1 is the lowest frequency."""
        points = _as_array(eigenvalues)
        if _is_jax(self, points):
            return self(_Diagonal(points), jnp.ones_like(points))
        return self._times(_Diagonal(points), np.ones_like(points))

    def in_basis(self, basis: Basis) -> "Filter":
        """The same polynomial in another basis of at least its order.

        Monomial weights of a high order cancel badly: keep them for analysis in float64.
        """
        if basis.order < self.basis.order:
            raise InputError(
                f"A basis of order {basis.order} cannot hold a filter of order {self.basis.order}."
            )
        constant = np.eye(basis.order + 1)[0]
        return Filter(basis, self._times(basis.multiplication_matrix(), constant))

    def over_x(self) -> "Filter":
        """The quotient g in h(x) = h(0) + x · g(x), of one order less."""
        order = self.basis.order
        if order == 0:
            return Filter(self.basis, 0 * self.weights)
        # Row 0 only fixes h(0). The rest of "multiply by x" is triangular.
        solve = jnp.linalg.solve if _is_jax(self) else np.linalg.solve
        weights = solve(self.basis.multiplication_matrix()[1:, :order], self.weights[1:])
        return Filter(jax.tree.map(lambda coefficients: coefficients[:-1], self.basis), weights)

    def laplacian_coefficients(self) -> Numbers:
        """β such that h(Ã) = Σ_j β_j L̃^j, where L̃ = I − Ã."""
        return self.in_basis(monomial_basis(self.basis.order).of(-1.0, 1.0)).weights


def _orders(order: int) -> np.ndarray:
    if not isinstance(order, int | np.integer) or order < 0:
        raise InputError(f"A filter's order is a whole number from 0, not {order!r}.")
    return np.arange(1.0, order + 1)


def monomial_basis(order: int) -> Basis:
    """1, x, x², …"""
    return Basis(np.ones_like(_orders(order)))


def chebyshev_basis(order: int) -> Basis:
    """Chebyshev polynomials of the first kind."""
    k = _orders(order)
    return Basis(np.minimum(k, 2), None, np.ones_like(k))


def jacobi_basis(order: int, a: Numbers, b: Numbers) -> Basis:
    """Jacobi polynomials, orthogonal under the weight (1 − x)^a (1 + x)^b."""
    if not _is_jax(a, b) and not (a > -1 and b > -1):
        raise InputError(f"Jacobi polynomials need a > -1 and b > -1, not a={a} and b={b}.")
    k = _orders(order)
    first, later = 1.0 * (k == 1), 1.0 * (k > 1)
    t = 2 * k + a + b

    def ratio(numerator: Numbers, denominator: Numbers) -> Numbers:
        # These cancel at k = 1, where they would be 0/0 for a + b = 0 or −1.
        return (numerator * later + first) / (denominator * later + first)

    common = ratio(t - 1, k + a + b) / (2 * k)
    damping = later * ratio((k + a - 1) * (k + b - 1) * t, k * (k + a + b) * (t - 2))
    return Basis(common * t, common * (a - b) * ratio(a + b, t - 2), damping)


def legendre_basis(order: int) -> Basis:
    """Legendre polynomials: Jacobi's with a = b = 0."""
    return jacobi_basis(order, 0.0, 0.0).replace(shift=None)


def weighted(basis: Basis, weights: Numbers | None = None) -> Filter:
    """A filter in any basis; without weights, the uniform mean of its terms."""
    count = basis.order + 1
    weights = np.full(count, 1 / count) if weights is None else _as_array(weights)
    if weights.shape != (count,):
        raise InputError(
            f"A filter of order {basis.order} takes {count} weights, not {weights.size}."
        )
    return Filter(basis, weights)


def monomial(order: int, weights: Numbers | None = None) -> Filter:
    """Σ_k weights_k x^k. With the default, uniform weights, this is LightGCN's filter."""
    return weighted(monomial_basis(order), weights)


def chebyshev(order: int, weights: Numbers | None = None) -> Filter:
    """Σ_k weights_k T_k(x)."""
    return weighted(chebyshev_basis(order), weights)


def legendre(order: int, weights: Numbers | None = None) -> Filter:
    """Σ_k weights_k P_k(x) in Legendre's basis."""
    return weighted(legendre_basis(order), weights)


def jacobi(order: int, a: Numbers, b: Numbers, weights: Numbers | None = None) -> Filter:
    """Σ_k weights_k P_k^(a,b)(x). With uniform weights, this is JGCF's band-stop filter."""
    return weighted(jacobi_basis(order, a, b), weights)


def layer_stack(operator: Operator, x: Array, layers: int) -> Array:
    """E^(k) = operator^k x for k = 0..layers, along a new first axis."""
    return monomial_basis(layers).stack(operator, x)


def fit(
    response: Callable[[np.ndarray], Numbers],
    order: int,
    interval: tuple[float, float] = (-1.0, 1.0),
) -> Filter:
    """The polynomial closest to a response function on an interval, in a Chebyshev basis.

    It is the least-squares fit under Chebyshev's weight, which is close to the minimax one.

    >>> heat = fit(lambda x: np.exp(x - 1), order=8)
    >>> round(float(heat.response(0.0)), 6)
    0.367879
    """
    low, high = interval
    if not low < high:
        raise InputError(f"An interval runs from low to high, not {interval}.")
    basis = chebyshev_basis(order)
    if (low, high) != (-1, 1):
        basis = basis.of(2 / (high - low), -(high + low) / (high - low))
    count = 32 * (order + 1)
    points = low + (high - low) * (1 + np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
    # The basis is orthogonal on these points, so least squares is a projection.
    values = basis.values(points)
    return Filter(basis, (values * response(points)).sum(1) / (values**2).sum(1))
