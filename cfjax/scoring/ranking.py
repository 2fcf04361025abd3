"""The one path from scores to lists, shared by validation, evaluation and serving.

Users are scored a block at a time, so memory follows items × block and never users × items.
"""

import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cfjax._backend.device import EXACT, device_memory, on_native_cpu
from cfjax._backend.mesh import ONE_DEVICE, Devices
from cfjax._base.errors import InputError
from cfjax._base.limits import block_budget, check_memory
from cfjax._base.progress import progress_bar
from cfjax.scoring.histories import Entries, Histories

_GROUP = 64
_BYTES_A_CELL = 16  # scoring holds about four float32 arrays of a block's size
SHORTLIST = 100  # items from each rough score, unless k is more


class Product(NamedTuple):
    """The scores items @ users[rows].T, as factors: a CPU can rank them without storing them."""

    items: Array
    users: Array
    rows: Any


class Shortlist(NamedTuple):
    """Scores too costly for every item. Only the best items by each `rough` score are ranked.

    `rescore` maps each user's own items [users, len(rough) × SHORTLIST] to their scores.
    """

    rough: Sequence[Array | Product]
    rescore: Callable[[np.ndarray], Any]


Scores: TypeAlias = Array | Product | Shortlist


def as_array(scores: Array | Product) -> Array:
    return _multiplied(scores) if isinstance(scores, Product) else scores


def scores_at(scores: Scores, items: np.ndarray) -> np.ndarray:
    """Each user's scores for their own items, given for the whole width of the block."""
    if not isinstance(scores, Shortlist):
        return np.take_along_axis(np.asarray(as_array(scores)).T, items, 1)
    size, count = len(scores.rough) * SHORTLIST, items.shape[1]
    padded = np.pad(items.astype(np.int32), ((0, 0), (0, -count % size)))
    pieces = np.hsplit(padded, padded.shape[1] // size)  # of one shape, which is compiled
    return np.hstack([np.asarray(scores.rescore(piece)) for piece in pieces])[:, :count]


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


def block_width(height: int, users: int) -> int:
    """One of two widths, so that a request of a new size finds its code compiled."""
    if users == 1:
        return 1
    # On a CPU, a block stays in the cache. An accelerator wants it as wide as is safe.
    cells, widest = (1 << 22, 512) if jax.default_backend() == "cpu" else (1 << 28, 4096)
    fastest = max(64, min(widest, cells // height))
    affordable = block_budget(device_memory()) // (_BYTES_A_CELL * height)
    return 1 << max(min(fastest, affordable), 1).bit_length() - 1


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


def _select(scores: Array | Product, seen: Histories, allowed: np.ndarray, k: int) -> Lists:
    if on_native_cpu():
        from cfjax._backend.native.best import select

        queries = None
        if isinstance(scores, Product):
            source, queries = (
                np.asarray(scores.items),
                np.asarray(scores.users)[np.asarray(scores.rows)],
            )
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


def shortlisted(
    rough: Sequence[Array | Product], seen: Histories, allowed: np.ndarray, k: int
) -> np.ndarray:
    """Each user's best allowed, unseen items by any rough score, in order. Repeats become -1."""
    count = min(max(k, SHORTLIST), len(allowed))
    items = np.hstack([_select(scores, seen, allowed, count).items for scores in rough])
    items.sort(axis=1)
    return np.where(np.diff(items, axis=1, prepend=-1) == 0, -1, items)


def _lists(scores: Scores, seen: Histories, allowed: np.ndarray, k: int, width: int) -> Lists:
    if not isinstance(scores, Shortlist):
        return _select(scores, seen, allowed, k)
    items = shortlisted(scores.rough, seen, allowed, k)
    padded = np.pad(np.maximum(items, 0), ((0, width - len(items)), (0, 0)))
    values = np.where(items >= 0, scores_at(scores, padded)[: len(items)], -np.inf)
    order = np.argsort(-values, axis=1, kind="stable")[:, :k]
    return Lists(*(np.take_along_axis(array, order, 1) for array in (items, values)))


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
    devices: Devices = ONE_DEVICE,
) -> Generator[Lists, None, None]:
    """Yields the lists of successive blocks of `users`, whose histories are rows of `matrix`.

    Before the top k is taken, it removes seen items, each user's row of the matrix `hidden`, and
    items that the mask `allowed` lacks. Ties go to the lower item index. Each of `devices`
    scores its own blocks.
    """
    k, width = min(checked_k(k), matrix.shape[1]), block_width(scorer.height, len(users))
    allowed = np.ones(matrix.shape[1], bool) if allowed is None else allowed
    if exclude_seen:
        hidden = matrix if hidden is None else matrix + hidden

    def scored(scorer: Scorer, start: int) -> tuple[Scores, Histories]:
        block, padded = users[start : start + width], np.zeros(width, np.int32)
        padded[: len(block)] = block
        seen = histories = Histories.of(matrix, block)
        if hidden is not matrix:
            seen = Histories.empty(len(block)) if hidden is None else Histories.of(hidden, block)
        return scorer.scores(padded, histories), seen

    rank = functools.partial(_lists, allowed=allowed, k=k, width=width)

    def on_its_device(scorer: Scorer, start: int) -> Lists:
        return Lists(*(np.resize(array, (width, k)) for array in rank(*scored(scorer, start))))

    starts = range(0, len(users), width)
    if devices.members and len(starts) > 1:
        blocks = devices.share_out(on_its_device, scorer, starts)
    else:
        blocks = _one_ahead(rank, (scored(scorer, start) for start in starts))
    shown = progress and len(starts) > 1 and devices.writes
    with progress_bar("Ranking", len(users), "lists", shown=shown) as bar, closing(blocks):
        for start, lists in zip(starts, blocks, strict=True):
            count = min(width, len(users) - start)
            yield Lists(lists.items[:count], lists.scores[:count])
            bar.update(count)


def _one_ahead(rank: Callable[..., Lists], blocks: Iterator[Any]) -> Generator[Lists, None, None]:
    """Lets the device score the next block while this one is ranked."""
    following = next(blocks, None)
    try:
        while following:
            block, following = following, next(blocks, None)
            yield rank(*block)
    finally:
        # After Ctrl-C or an error, a kernel still running at exit would abort the process.
        if on_native_cpu():
            jax.block_until_ready(following)


def top_k(scorer: Scorer, matrix: Any, users: Any = None, k: int = 20, **options: Any) -> Lists:
    """`top_k_blocks` as one array of lists; for every user by default."""
    users = np.arange(matrix.shape[0]) if users is None else np.asarray(users)
    k = min(checked_k(k), matrix.shape[1])
    check_memory(32 * k * len(users), f"Ranking {k:,} items for {len(users):,} users", "Lower k.")
    return Lists.joined(list(top_k_blocks(scorer, matrix, users, k, **options)), k)
