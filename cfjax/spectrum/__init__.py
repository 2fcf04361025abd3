"""The spectral lab: what a graph's frequencies are, and which of them data and models favour.

For Ã, the eigenvalue 1 is the lowest frequency. `cfjax.plots` draws all of this.
"""

from cfjax.spectrum.fourier import Density, FourierBasis, density, fourier_basis
from cfjax.spectrum.groups import accuracy_by_degree
from cfjax.spectrum.propagation import score_terms, smoothing, smoothing_limit
from cfjax.spectrum.responses import Response, ideal_response, measured_response

__all__ = [
    "Density",
    "FourierBasis",
    "Response",
    "accuracy_by_degree",
    "density",
    "fourier_basis",
    "ideal_response",
    "measured_response",
    "score_terms",
    "smoothing",
    "smoothing_limit",
]
