"""Random numbers addressed by position, for the places where `jax.random` is too slow.

On a CPU, Threefry takes as long to fill one embedding table as eight graph products take.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array


def _mix(x: Array) -> Array:
    """MurmurHash3's finaliser: a bijection on 32 bits in which every bit affects every other."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _hash(seed: Array, *coordinates: Array) -> Array:
    for coordinate in coordinates:
        seed = _mix(seed ^ _mix(coordinate.astype(jnp.uint32) + jnp.uint32(0x9E3779B9)))
    return seed


def uniform_at(key: Array, *coordinates: Array) -> Array:
    """A number in [0, 1) that depends only on the key and the (broadcast) integer coordinates."""
    bits = _hash(jax.random.bits(key, dtype=jnp.uint32), *coordinates)
    return (bits >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24


def uniform_table(key: Array, rows: int, columns: int) -> Array:
    """A table of numbers in [0, 1)."""
    return uniform_at(key, jnp.arange(rows)[:, None], jnp.arange(columns))


def shuffled(key: Array, step: Array, count: int, size: int) -> Array:
    """The `count` numbers that a step takes from a sequence of shuffles of `range(size)`.

    A pass is `ceil(size / count)` steps and holds every number; a fresh shuffle fills up its last
    step. No shuffle is ever stored: a Feistel network maps each position to its number.
    """
    steps_per_pass = -(-size // count)
    first = (step % steps_per_pass).astype(jnp.uint32) * count
    lap, position = jnp.divmod(first + jnp.arange(count, dtype=jnp.uint32), jnp.uint32(size))
    seeds = jax.random.bits(jax.random.fold_in(key, step // steps_per_pass), (5,), jnp.uint32)
    wide = math.isqrt(size - 1) + 1
    tall = -(-size // wide)

    def scramble(x: Array) -> Array:
        high, low = x // wide, x % wide
        for half in (0, 2):
            high = (high + _mix(_mix(seeds[half] + lap) ^ low) % tall) % tall
            low = (low + _mix(_mix(seeds[half + 1] + lap) ^ high) % wide) % wide
        return high * wide + low

    def walk(state: tuple[Array, Array]) -> tuple[Array, Array]:
        # The network permutes a slightly larger range: follow a cycle until it re-enters ours.
        x = jnp.where(state[1], scramble(state[0]), state[0])
        return x, x >= size

    start = (position, jnp.ones(count, bool))
    numbers, _ = jax.lax.while_loop(lambda state: state[1].any(), walk, start)
    # A random rotation makes each draw uniform even where the range is too small to mix well.
    return ((numbers + _mix(seeds[4] + lap) % size) % size).astype(jnp.int32)
