"""Dense float64 references, written from the formulas and sharing no code with the library."""

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

TOLERANCE = {np.float32: 3e-5, np.float64: 1e-11}


def random_matrix(users, items, density=0.3, seed=0, weighted=False):
    random = np.random.default_rng(seed)
    present = random.random((users, items)) < density
    present[0, 0] = True
    weights = random.integers(1, 9, present.shape) / 2 if weighted else 1
    return sp.csr_array((present * weights).astype(np.float32))


matrices = st.builds(
    random_matrix,
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from([0.1, 0.4, 1.0]),
    st.integers(0, 999),
    st.booleans(),
)


def _placed(cells, weighted):
    weights = 1 + weighted * np.array(cells) % 5 / 2
    return sp.csr_array((weights.astype(np.float32), np.divmod(cells, 7)), (6, 7))


# One shape and one number of entries, so that all examples share their compiled code.
same_size_matrices = st.builds(
    _placed, st.lists(st.integers(0, 41), min_size=14, max_size=14, unique=True), st.booleans()
)


def normal(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def power(degrees, exponent):
    return np.array([degree**exponent if degree else 0.0 for degree in degrees.astype(float)])


def adjacency(matrix, p=0.5, q=0.5, self_loops=False):
    r = matrix.toarray().astype(float)
    users, items = r.shape
    a = np.block([[np.zeros((users, users)), r], [r.T, np.zeros((items, items))]])
    a += np.eye(len(a)) * self_loops
    return power(a.sum(1), -p)[:, None] * a * power(a.sum(1), -q)


def normalised(matrix):
    return adjacency(matrix)[: matrix.shape[0], matrix.shape[0] :]


def softplus(x):
    return np.logaddexp(0, x)


def numerical_gradient(function, x, step=1e-6):
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        change = np.zeros_like(x)
        change[index] = step
        gradient[index] = (function(x + change) - function(x - change)) / (2 * step)
    return gradient


def assert_close(actual, expected, tolerance=3e-5):
    """Within `tolerance` of the largest expected value."""
    assert np.shape(actual) == np.shape(expected)
    scale = max(np.abs(np.asarray(expected)).max(initial=0), 1e-3)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)
