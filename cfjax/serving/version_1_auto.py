"""The terms of release 0.1.0's `Auto`, as columns of today's `Blend`."""

from typing import Any, NamedTuple

import numpy as np

from cfjax._base.cached import cached
from cfjax._base.tree import array, static
from cfjax.data import Interactions
from cfjax.graph.degrees import degree_power, normalise
from cfjax.graph.rows import Rows
from cfjax.models.auto.blend import Blend, Terms
from cfjax.models.auto.network import Network
from cfjax.models.auto.people import People, View
from cfjax.models.auto.term import Columns, ItemColumns
from cfjax.scoring import arrays
from cfjax.scoring.embeddings import unit_rows
from cfjax.scoring.history_filter import LowRank
from cfjax.scoring.scores import Dense, Product

_BETAS = (0.0, 0.5)  # as in s = r D^-β h(P) D^β
_BAND_STARTS = (1 / 32, 1 / 8, 1 / 4, 1 / 2)  # as shares of the rank, after the band at 0
_NEAREST, _FEW_USERS, _SHORTLIST = 10, 3, 100
_HOPS = ("linear filter", "similar users")
_NEIGHBOURHOODS = ("nearest items", "items nearest to", "near items", "items near to")
_BANDS = tuple(f"band {n + 1}, β = {beta:g}" for beta in _BETAS for n in range(5))


def _damped(weights: np.ndarray) -> np.ndarray:
    return np.log1p(weights) / np.log1p(np.float32(1))


class _Sums(NamedTuple):
    """What the columns need of a block of histories."""

    likes: Rows
    root: np.ndarray  # of each one's total weight
    cosines: Any  # with every user, [users, people]
    sparse: list[np.ndarray]  # the hops and the neighbourhoods, each [items, people]
    spectra: list[np.ndarray]
    codes: list[np.ndarray]


class Version1Filters(Columns):
    """Hops through users, neighbourhoods, bands of the spectrum, and cosines of embeddings."""

    degrees: np.ndarray = array("items")
    by_item: Rows | None = array("items", "users")  # Nᵀ, if there are hops
    neighbourhoods: tuple[Rows, ...] = array("items", "items")  # each one, then its transpose
    singular: np.ndarray = array("items", "rank")
    embeddings: tuple[LowRank, ...]
    mostly_rare: bool = static()

    def is_sound(self) -> bool:
        count = 2 * bool(self.by_item) + len(self.neighbourhoods) + len(_BANDS)
        return len(self.neighbourhoods) == 4 and len(self.names) == count + len(self.embeddings)

    def _power(self, exponent: float) -> np.ndarray:
        return degree_power(self.degrees, exponent).astype(np.float32)

    @cached
    def _root_lengths(self) -> np.ndarray:
        assert self.by_item
        return np.sqrt(np.bincount(self.by_item.columns, minlength=self.by_item.width), dtype="f")

    @cached
    def _in_band(self) -> np.ndarray:
        rank = self.singular.shape[1]
        band = np.searchsorted(np.ceil(np.multiply(_BAND_STARTS, rank)), np.arange(rank), "right")
        return np.eye(len(_BAND_STARTS) + 1, dtype=np.float32)[band]

    @cached
    def _rough_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The encoder and the decoder of the dense score that proposes candidates."""
        if self.embeddings:
            first = self.embeddings[0]
            return first.encoder, first.decoder * self._power(0.05)[:, None]
        return self._power(-0.5)[:, None] * self.singular, self._power(0.5)[:, None] * self.singular

    def _sums(self, people: People) -> _Sums:
        likes = people.histories.likes
        likes = likes.replace(values=_damped(likes.values))
        totals = np.bincount(likes.owners, likes.values, people.size).astype(np.float32)
        root, cosines, sparse = np.sqrt(np.where(totals > 0, totals, 1)), None, []
        if self.by_item:
            cosines = arrays.spread(likes.scaled(columns=self._power(0.5)), self.by_item) / root
            by_user = (arrays.spread(likes, self.by_item), cosines**3 * self._root_lengths[:, None])
            sparse = [arrays.multiply_add(self.by_item, 1, each) for each in by_user]
        sparse += [arrays.spread(likes, graph) for graph in self.neighbourhoods]
        signals = (likes.scaled(columns=self._power(-beta)) for beta in _BETAS)
        spectra = [arrays.multiply_add(signal, 1, self.singular) for signal in signals]
        codes = [arrays.multiply_add(likes, 1, each.encoder) for each in self.embeddings]
        return _Sums(likes, root, cosines, sparse, spectra, codes)

    def _best(self, people: People, count: int, hidden: Rows) -> np.ndarray:
        """The top items by each of two or three rough scores."""
        sums, everything = people.once(self, self._sums), np.ones(len(self.degrees), bool)
        near = sums.sparse[-2] + sums.sparse[-1]
        rough: list[Any] = [
            Dense(sums.sparse[0] + np.float32(0.1) * near if self.by_item else near),
            Product(self._rough_factors[1], sums.codes[0] if sums.codes else sums.spectra[1]),
        ]
        if self.mostly_rare:
            rough.append(Dense(self.degrees[:, None].repeat(people.size, 1)))
        return np.hstack([scores.best(count, everything, hidden).items for scores in rough])

    def propose(self, people: People, count: int) -> np.ndarray:
        return self._best(people, count, people.histories.seen)

    def own_items(self, people: People, count: int) -> np.ndarray:
        items = self._best(people, _SHORTLIST, Rows.empty(people.size, len(self.degrees)))
        seen, rows = people.histories.seen, np.arange(people.size)[:, None] << 32
        return np.where(np.isin(rows + items, rows[seen.owners, 0] + seen.columns), items, -1)

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        sums, vectors = people.once(self, self._sums), self.singular[items]
        filters = [Dense(table).at(items) for table in sums.sparse]
        for beta, spectrum in zip(_BETAS, sums.spectra, strict=True):
            bands = vectors @ (spectrum[..., None] * self._in_band)
            filters += list(np.moveaxis(bands, 2, 0) * self._power(beta)[items])
        pairs = zip(self.embeddings, sums.codes, strict=True)
        cosines = [(e.decoder[items] @ unit_rows(code)[..., None])[..., 0] for e, code in pairs]
        return np.stack([*(each / sums.root[:, None] for each in filters), *cosines])

    def by_history(self, person: People, item: int) -> tuple[np.ndarray, np.ndarray]:
        sums, alone = person.once(self, self._sums), np.array([item])
        _, own, weights = sums.likes.arrays
        target, effects = Rows.of_lists(alone[:, None].astype("i4"), np.ones((1, 1), "f"), 0), []
        if self.by_item:
            users, history = arrays.spread(target, self.by_item), self.by_item.take(own)
            effects.append(arrays.multiply_add(history, 1, users)[:, 0])
            users = users * sums.cosines**2 * self._root_lengths[:, None]
            effects.append(arrays.multiply_add(history, 1, users)[:, 0] * self._power(0.5)[own])
        effects += [arrays.spread(target, self.neighbourhoods[n ^ 1])[own, 0] for n in range(4)]
        bands = (self.singular[own] * self.singular[item] @ self._in_band).T
        effects += [band * self._power(-beta)[own] for beta in _BETAS for band in bands]
        effects += [each.encoder[own] @ each.decoder[item] for each in self.embeddings]
        return own, np.stack(effects) * weights

    def vectors(self, data: Interactions) -> tuple[np.ndarray, np.ndarray]:
        likes, (encoder, decoder) = Rows.of(data.matrix), self._rough_factors
        return arrays.multiply_add(likes.replace(values=_damped(likes.values)), 1, encoder), decoder


class Version1Length(Columns):
    """The logarithm of a history's total weight."""

    about = "person"

    def values(self, people: People, items: np.ndarray) -> np.ndarray:
        likes = people.histories.likes
        return np.log1p(np.bincount(likes.owners, _damped(likes.values), people.size))[:, None]


def blend_of(saved: dict[str, Any], data: Interactions) -> Blend:
    """From the arrays under `blend/`."""
    matrix, items = data.matrix.copy(), len(data.items)
    matrix.data = _damped(matrix.data)
    degrees = matrix.sum(0, dtype=np.float32)
    by_item = Rows.of(normalise(matrix, 0.5, 0.5, np.float32).T) if saved["two_hop"] else None
    neighbours, cosines, graphs = saved["neighbours"], saved["cosines"], []
    inside = 0 <= neighbours.min() <= neighbours.max() < items == len(neighbours)
    if not inside or neighbours.shape != cosines.shape or saved["two_hop"].ndim:
        raise ValueError("its arrays do not fit together")
    for count in (_NEAREST, None):
        kept = np.where(cosines != 0, neighbours, -1)[:, :count]
        near = Rows.of_lists(kept, cosines[:, :count], items).transposed()
        graphs += [near.transposed(), near]
    tables = saved.get("embeddings", {})
    embeddings = tuple(LowRank(**tables[str(number)]) for number in range(len(tables)))
    names = _HOPS * bool(by_item) + _NEIGHBOURHOODS + _BANDS
    names += tuple(f"embedding {number + 1}" for number in range(len(embeddings)))
    mostly_rare = matrix.nnz < _FEW_USERS * items
    parts = (degrees, by_item, tuple(graphs), saved["vectors"], embeddings, mostly_rare)
    columns = {
        "filters": Version1Filters(names, *parts),
        "popularity": ItemColumns(("item degree",), np.log1p(degrees)[None]),
        "history": Version1Length(("length",)),
    }
    view = View(degrees, np.ones(items, "f"), False, span=1.0, end=None, depth=1 << 30, fades=False)
    weights = saved["weights"]
    terms = Terms(columns, view, 3 * _SHORTLIST, _SHORTLIST, 3 * _SHORTLIST)
    scales = np.stack([weights[name] for name in ("knee", "mean", "spread", "low", "high")])
    layers = (weights[name] for name in ("linear", "inner", "bias", "outer"))
    return Blend(terms, Network(terms.names, scales, *layers), centred=False)
