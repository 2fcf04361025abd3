"""Graph collaborative filtering in JAX."""
