"""The one path from scores to lists, shared by validation, evaluation and serving.

Users are scored a block at a time, so memory follows items × block and never users × items.
"""

import functools
import itertools
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cfjax.device import EXACT, on_native_cpu
from cfjax.errors import InputError
from cfjax.histories import Entries, Histories
from cfjax.limits import check_memory
from cfjax.progress import progress_bar

_GROUP = 64


class Product(NamedTuple):
    """The scores items @ users[rows].T, as factors: a CPU can rank them without storing them."""

    items: Array
    users: Array
    rows: np.ndarray


Scores: TypeAlias = Array | Product


def as_array(scores: Scores) -> Array:
    return _multiplied(scores) if isinstance(scores, Product) else scores


@jax.jit
def _multiplied(product: Product) -> Array:
    return jnp.matmul(product.items, product.users[product.rows].T, precision=EXACT)


class Scorer(Protocol):
    """What every model ends as."""

    @property
    def height(self) -> int:
        """The rows of the tallest array that scoring a block makes."""

    def scores(self, users: np.ndarray, histories: Histories) -> Scores:
        """A new array [items, len(users)]. Users are padded to the block's width; histories not."""


class Lists(NamedTuple):
    """Item indices and scores [users, k], best first. A short list ends in -1 and -inf."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, blocks: "list[Lists]", k: int = 1) -> "Lists":
        if not blocks:
            return cls(np.zeros((0, k), np.int32), np.zeros((0, k), np.float32))
        return cls(*(np.concatenate(part) for part in zip(*blocks, strict=True)))


def block_width(scorer: Scorer, users: int) -> int:
    """One of two widths, so that a request of a new size finds its code compiled."""
    if users == 1:
        return 1
    # On a CPU, a block stays in the cache. An accelerator wants it as wide as is safe.
    cells, widest = (1 << 22, 512) if jax.default_backend() == "cpu" else (1 << 28, 4096)
    return max(64, min(widest, 1 << max(cells // scorer.height, 1).bit_length() - 1))


@functools.partial(jax.jit, donate_argnums=0)
def _hide(scores: Array, seen: Entries) -> Array:
    items = jnp.where(seen.weights > 0, seen.items, len(scores))  # padding falls outside
    return scores.at[items, seen.owners].set(-jnp.inf, mode="drop")


@functools.partial(jax.jit, static_argnames="k")
def _portable_select(scores: Array, allowed: Array, k: int) -> tuple[Array, Array]:
    """Exact, with no full sort: the k best items lie in the k groups with the best maxima."""
    scores = jnp.where(allowed[:, None] & (scores == scores), scores, -jnp.inf)
    scores = jnp.pad(scores, ((0, -len(scores) % _GROUP), (0, 0)), constant_values=-jnp.inf)
    groups = scores.reshape(-1, _GROUP, scores.shape[1])
    _, chosen = jax.lax.top_k(groups.max(1).T, min(k, len(groups)))
    # Kept in item order, because top_k breaks ties by position.
    items = (chosen.sort(1)[..., None] * _GROUP + jnp.arange(_GROUP)).reshape(len(chosen), -1)
    candidates = jnp.take_along_axis(scores.T, items, 1)
    best, places = jax.lax.top_k(jnp.where(candidates == 0, 0, candidates), k)  # -0 ties with 0
    return best, jnp.where(best > -jnp.inf, jnp.take_along_axis(items, places, 1), -1)


def _select(scores: Scores, seen: Histories, allowed: np.ndarray, k: int) -> Lists:
    if on_native_cpu():
        from cfjax.native.best import select

        queries = None
        if isinstance(scores, Product):
            source, queries = np.asarray(scores.items), np.asarray(scores.users)[scores.rows]
            if len(queries) == 1:  # the kernel's tile would be nearly all padding
                source, queries = (source @ queries[0])[:, None], None
        else:
            source = np.asarray(scores)
        best, items = select(source, queries, k, allowed, seen.starts, seen.items)
    else:
        scores = as_array(scores)
        rounded = min(max(32, 1 << (k - 1).bit_length()), len(scores))  # few sizes to compile
        for entries in seen.chunks(max(128 * scores.shape[1], 2048)):
            scores = _hide(scores, entries)
        found = _portable_select(scores, allowed, rounded)
        best, items = (np.asarray(array)[: seen.size, :k] for array in found)
    return Lists(items, best)


def checked_k(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k must be a whole number from 1, not {k!r}.")
    return int(k)


def top_k_blocks(
    scorer: Scorer,
    matrix: Any,
    users: np.ndarray,
    k: int,
    *,
    exclude_seen: bool = True,
    hidden: Any = None,
    allowed: np.ndarray | None = None,
    progress: bool = False,
) -> Generator[Lists, None, None]:
    """Yields the lists of successive blocks of `users`, whose histories are rows of `matrix`.

    Before the top k is taken, it removes seen items, each user's row of the matrix `hidden`, and
    items that the mask `allowed` lacks. Ties go to the lower item index.
    """
    k, width = min(checked_k(k), matrix.shape[1]), block_width(scorer, len(users))
    allowed = np.ones(matrix.shape[1], bool) if allowed is None else allowed
    if exclude_seen:
        hidden = matrix if hidden is None else matrix + hidden

    latest: list[Scores] = []

    def scored() -> Iterator[tuple[Scores, Histories]]:
        for start in range(0, len(users), width):
            block, padded = users[start : start + width], np.zeros(width, np.int32)
            padded[: len(block)] = block
            seen = histories = Histories.of(matrix, block)
            if hidden is not matrix:
                seen = (
                    Histories.empty(len(block)) if hidden is None else Histories.of(hidden, block)
                )
            latest[:] = [scorer.scores(padded, histories)]
            yield latest[0], seen

    blocks: Iterator[Any] = itertools.chain(scored(), [None])
    with progress_bar("Ranking", len(users), "lists", shown=progress and len(users) > width) as bar:
        try:
            # Looking one block ahead lets the device score it while this one is ranked.
            for (scores, seen), _ in itertools.pairwise(blocks):
                yield _select(scores, seen, allowed, k)
                bar.update(seen.size)
        finally:
            # After Ctrl-C or an error, a kernel still running at exit would abort the process.
            if on_native_cpu():
                jax.block_until_ready(latest)


def top_k(scorer: Scorer, matrix: Any, users: Any = None, k: int = 20, **options: Any) -> Lists:
    """`top_k_blocks` as one array of lists; for every user by default."""
    users = np.arange(matrix.shape[0]) if users is None else np.asarray(users)
    k = min(checked_k(k), matrix.shape[1])
    check_memory(32 * k * len(users), f"Ranking {k:,} items for {len(users):,} users", "Lower k.")
    return Lists.joined(list(top_k_blocks(scorer, matrix, users, k, **options)), k)
