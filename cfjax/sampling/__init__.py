"""Fixed-shape training batches, drawn on the device in bounded time and memory."""

from cfjax.sampling.cohorts import Cohorts
from cfjax.sampling.sampler import Batch, Sampler

__all__ = ["Batch", "Cohorts", "Sampler"]
