"""The terms that `Auto` combines. Each is a function of a history, so new people need no refit."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from flax import struct
from jax import Array

from cfjax._backend.device import EXACT
from cfjax.data import Interactions
from cfjax.graph import SparseMatrix, normalise
from cfjax.graph.gathers import accumulate
from cfjax.scoring.histories import Entries, Histories
from cfjax.scoring.ranking import Product
from cfjax.scoring.scorers import LowRank
from cfjax.training.objectives import unit_rows

_BETAS = (0.0, 0.5)  # as in s = r D^-β h(P) D^β; the weights choose a point between the two
_HOP_BETAS = (0, -0.5)  # of the linear filter, and of the cosines with other users
_BAND_STARTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2)  # as shares of the rank, after the band at 0
_NEAREST = 10
_FEW_USERS = 3
_NEIGHBOURHOODS = ("nearest items", "items nearest to", "near items", "items near to")


def damped(data: Interactions) -> Interactions:
    """The same pairs with `damped_weights`."""
    if not data.weighted:
        return data
    matrix = data.matrix.copy()
    matrix.data = damped_weights(matrix.data)
    return dataclasses.replace(data, matrix=matrix)


def damped_weights(weights: np.ndarray) -> np.ndarray:
    """Counts and hours have long tails, which would drown the rest of a history. 1 stays 1."""
    return np.log1p(weights) / np.log1p(np.float32(1))


class Sums(NamedTuple):
    """The part of the terms that is linear in a block of histories. Each has one of them last."""

    total: Array
    by_user: list[Array]  # N D^-β r
    by_item: Array  # the neighbourhoods, one below the other
    spectra: list[Array]  # Vᵀ D^-β r
    codes: list[Array]  # one for each embedding


class Terms(struct.PyTreeNode):
    """Build one with `of`.

    Attributes:
      degrees: each item's.
      matrix: N, or None where a product with it for each block would cost too much.
      neighbours, cosines: each item's most similar items, as `cosine_neighbours` gives them.
      neighbourhoods: those as matrices, the nearest ten and all, in both directions.
      vectors: N's leading right singular vectors.
      embeddings: trained item vectors of length 1, with the map from a history to a user's.
      mostly_rare: whether items have so few users that the graph cannot reach the popular ones.
    """

    degrees: Array
    matrix: SparseMatrix | None
    neighbours: Array
    cosines: Array
    neighbourhoods: SparseMatrix
    vectors: Array
    embeddings: tuple[LowRank, ...]
    mostly_rare: bool = struct.field(pytree_node=False)

    @staticmethod
    def of(
        matrix: sp.csr_array,
        two_hop: bool,
        neighbours: Any,
        cosines: Any,
        vectors: Any,
        embeddings: Sequence[LowRank],
    ) -> "Terms":
        """For a training matrix whose weights are `damped`."""
        items, parts = matrix.shape[1], []
        for count in (min(_NEAREST, neighbours.shape[1]), neighbours.shape[1]):
            entries = (cosines[:, :count].flatten(), neighbours[:, :count].flatten())
            near = sp.csr_array((*entries, np.arange(items + 1) * count), (items, items))
            near.eliminate_zeros()
            near.sort_indices()
            parts += [near.T.tocsr(), near]
        stacked = SparseMatrix.from_scipy(sp.vstack(parts, format="csr"))
        normalised = None
        if two_hop:
            normalised = SparseMatrix.from_scipy(normalise(matrix, 0.5, 0.5, np.float32))
        terms = Terms(
            degrees=matrix.sum(0, dtype=np.float32),
            matrix=normalised,
            neighbours=neighbours,
            cosines=cosines,
            neighbourhoods=stacked,
            vectors=vectors,
            embeddings=tuple(embeddings),
            mostly_rare=matrix.nnz < _FEW_USERS * items,
        )
        return jax.device_put(terms)

    @property
    def height(self) -> int:
        return max(self.neighbourhoods.shape[0], self.matrix.shape[0] if self.matrix else 0)

    @property
    def names(self) -> list[str]:
        """Of the last axis of `values`."""
        hops = ["linear filter", "similar users"] if self.matrix else []
        bands = [
            f"band {n + 1}, β = {beta:g}" for beta in _BETAS for n in range(len(_BAND_STARTS) + 1)
        ]
        embeddings = [f"embedding {n + 1}" for n in range(len(self.embeddings))]
        return [*hops, *_NEIGHBOURHOODS, *bands, *embeddings, "item degree", "history length"]

    @property
    def filters(self) -> int:
        """How many leading terms are sums over the history, and so have long tails."""
        return len(self.names) - len(self.embeddings) - 2

    def _power(self, exponent: float) -> Array:
        return jnp.where(self.degrees > 0, self.degrees**exponent, 0)

    def sums(self, histories: Histories, width: int) -> Sums:
        histories = histories._replace(weights=damped_weights(histories.weights))
        chunks = histories.chunks(max(256 * width, 2048))
        return functools.reduce(_added, (self._sums(entries, width) for entries in chunks))

    @functools.partial(jax.jit, static_argnums=2)
    def _sums(self, entries: Entries, width: int) -> Sums:
        owners, items, weights = entries

        def scaled(beta: float) -> Array:
            return weights * self._power(-beta)[items]

        def projected(table: Array, values: Array) -> Array:
            return accumulate(owners, items, values, table, rows=width).T

        matrix = self.matrix
        return Sums(
            jnp.zeros(width, weights.dtype).at[owners].add(weights),
            [matrix.times_sparse(items, owners, scaled(b), width) for b in _HOP_BETAS]
            if matrix
            else [],
            self.neighbourhoods.times_sparse(items, owners, weights, width),
            [projected(self.vectors, scaled(beta)) for beta in _BETAS],
            [projected(each.encoder, weights) for each in self.embeddings],
        )

    def effects(self, slopes: Sums) -> Array:
        """The transpose of `sums` for one history: what a unit of each item adds along `slopes`."""
        parts = [self.neighbourhoods.T @ slopes.by_item]
        if self.matrix:
            for beta, slope in zip(_HOP_BETAS, slopes.by_user, strict=True):
                parts.append(self._power(-beta)[:, None] * (self.matrix.T @ slope))
        for beta, slope in zip(_BETAS, slopes.spectra, strict=True):
            parts.append(self._power(-beta)[:, None] * (self.vectors @ slope))
        for each, slope in zip(self.embeddings, slopes.codes, strict=True):
            parts.append(each.encoder @ slope)
        return jnp.hstack(parts).sum(1)

    def second_hops(self, sums: Sums) -> list[Array]:
        """P r, and the same with users weighted by the cube of their cosine with the history."""
        if not self.matrix:
            return []
        overlaps, cosines = sums.by_user
        lengths = jnp.diff(self.matrix.by_row.starts).astype(jnp.float32)
        cubes = (cosines / _root(sums.total)) ** 3 * jnp.sqrt(lengths)[:, None]
        return [self.matrix.T @ overlaps, self.matrix.T @ cubes]

    @jax.jit
    def rough(self, sums: Sums) -> tuple[list[Array], list[Array | Product]]:
        """The second hops, and cheap scores of every item: sparse, dense and perhaps popularity."""
        hops, items = self.second_hops(sums), len(self.degrees)
        sparse = sums.by_item[2 * items : 3 * items] + sums.by_item[3 * items :]
        sparse = hops[0] + 0.1 * sparse if hops else sparse
        codes = sums.codes[0] if self.embeddings else sums.spectra[1]
        users = jnp.arange(codes.shape[1])
        rough: list[Array | Product] = [sparse, Product(self.dense_factors()[1], codes.T, users)]
        if self.mostly_rare:
            rough.append(jnp.broadcast_to(self.degrees[:, None], sparse.shape))
        return hops, rough

    def dense_factors(self) -> tuple[Array, Array]:
        """The encoder and the decoder of the dense rough score."""
        if not self.embeddings:
            before, after = (self._power(sign * _BETAS[1])[:, None] for sign in (-1, 1))
            return before * self.vectors, after * self.vectors
        # A cosine alone would shortlist too many rare items.
        first = self.embeddings[0]
        return first.encoder, first.decoder * self._power(0.05)[:, None]

    def values(self, sums: Sums, hops: list[Array], items: Array) -> Array:
        """[histories, candidates, terms], for each history's own candidate items."""
        catalogue, rank = self.vectors.shape
        owners = jnp.arange(len(items))[:, None]
        tops = np.arange(len(_NEIGHBOURHOODS)) * catalogue
        sparse = [hop[items, owners] for hop in hops]
        sparse += [sums.by_item[items + top, owners] for top in tops]
        band = np.searchsorted(np.ceil(np.multiply(_BAND_STARTS, rank)), np.arange(rank), "right")
        in_band = np.eye(len(_BAND_STARTS) + 1, dtype=np.float32)[band]
        spectra = jnp.concatenate([each.T[..., None] * in_band for each in sums.spectra], axis=2)
        after = jnp.stack([self._power(beta) for beta in _BETAS], axis=1)[items]
        bands = jnp.matmul(self.vectors[items], spectra, precision=EXACT)
        bands *= jnp.repeat(after, in_band.shape[1], axis=2)
        filters = jnp.dstack([*sparse, bands]) / _root(sums.total)[:, None, None]
        cosines = [
            (each.decoder[items] * (code / _root((code**2).sum(0))).T[:, None]).sum(2)
            for each, code in zip(self.embeddings, sums.codes, strict=True)
        ]
        length = jnp.broadcast_to(jax.lax.stop_gradient(sums.total)[:, None], items.shape)
        return jnp.dstack([filters, *cosines, jnp.log1p(self.degrees[items]), jnp.log1p(length)])


_added = jax.jit(lambda first, second: jax.tree.map(jnp.add, first, second))


def _root(size: Array) -> Array:
    """A normaliser. It has no gradient, so that each item's part in a score is its own."""
    return jax.lax.stop_gradient(jnp.sqrt(jnp.where(size > 0, size, 1)))


def embedding_term(encoder: Array, items: Array) -> LowRank:
    return LowRank(encoder, unit_rows(items))
