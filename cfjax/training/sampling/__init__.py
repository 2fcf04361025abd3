"""Fixed-shape training batches, drawn on the device in bounded time and memory."""

from cfjax.training.sampling.sampler import Batch, Sampler, draw

__all__ = ["Batch", "Sampler", "draw"]
