"""The saved model: plain arrays and a JSON header in one .npz file (see docs/format.md)."""

import dataclasses
from typing import Any

import jax
import scipy.sparse as sp
from flax import traverse_util

from cfjax._base.errors import InputError
from cfjax._base.files import PathLike, read_archive, write_archive
from cfjax.data import Interactions, Vocabulary
from cfjax.filters import Basis, Filter
from cfjax.graph import SparseMatrix
from cfjax.models.auto.blend import Blend, Weights
from cfjax.models.auto.terms import Terms, damped
from cfjax.models.base import Params
from cfjax.scoring.ranking import Scorer
from cfjax.scoring.scorers import Embeddings, HistoryFilter, LowRank, Polynomial, Popularity

_KIND, FORMAT_VERSION = "cfjax model", 1
_CSR = ("values", "columns", "starts")

Arrays = dict[str, Any]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """All that a saved file holds.

    Attributes:
      data: the training pairs and their ids.
      scorer: what scores items.
      model_name: the name of the model's class.
      settings: its settings, with those that follow the data filled in.
      seed: the seed that it was fitted with.
      params: a trained model's parameters, before propagation.
      history: a trained model's loss and validation scores as it trained.
      tuning: what `Auto` or `tune` chose, with its validation scores beside `Popular`'s.
    """

    data: Interactions
    scorer: Scorer
    model_name: str
    settings: dict[str, Any]
    seed: int = 0
    params: Params = dataclasses.field(default_factory=dict)
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    tuning: dict[str, Any] = dataclasses.field(default_factory=dict)


def _csr_arrays(prefix: str, *parts: Any) -> Arrays:
    return {f"{prefix}/{name}": part for name, part in zip(_CSR, parts, strict=True)}


def _scorer_arrays(scorer: Scorer) -> Arrays:
    if isinstance(scorer, Embeddings):
        return {"embeddings/users": scorer.users, "embeddings/items": scorer.items}
    if isinstance(scorer, Popularity):
        return {"popularity/counts": scorer.counts}
    if isinstance(scorer, Blend):
        return _blend_arrays(scorer)
    if not isinstance(scorer, HistoryFilter):
        raise InputError(f"A model whose scorer is a {type(scorer).__name__} cannot be saved.")
    arrays: Arrays = {}
    if low_rank := scorer.low_rank:
        arrays |= {"low_rank/encoder": low_rank.encoder, "low_rank/decoder": low_rank.decoder}
    if part := scorer.polynomial:
        named = vars(part.quotient.basis) | {"weights": part.quotient.weights}
        named |= {"constant": part.constant, "before": part.before, "after": part.after}
        arrays |= {f"polynomial/{name}": a for name, a in named.items() if a is not None}
        arrays |= _csr_arrays("polynomial", *part.matrix.by_row[::-1])
    return arrays


def _blend_arrays(blend: Blend) -> Arrays:
    terms = blend.terms
    arrays = {name: getattr(terms, name) for name in ("neighbours", "cosines", "vectors")}
    arrays |= {"two_hop": terms.matrix is not None, "weights": vars(blend.weights)}
    arrays["embeddings"] = {str(n): vars(each) for n, each in enumerate(terms.embeddings)}
    return traverse_util.flatten_dict({"blend": arrays}, sep="/")


def save(fitted: Fitted, path: PathLike) -> None:
    data, matrix = fitted.data, fitted.data.matrix
    arrays = _csr_arrays("seen", matrix.data, matrix.indices, matrix.indptr)
    arrays |= data.users.to_arrays("users/") | data.items.to_arrays("items/")
    arrays |= _scorer_arrays(fitted.scorer)
    arrays |= traverse_util.flatten_dict({"params": fitted.params}, sep="/")
    header = {"model": fitted.model_name, "settings": fitted.settings, "seed": fitted.seed}
    header |= {"history": fitted.history, "tuning": fitted.tuning, "report": data.report}
    write_archive(path, _KIND, FORMAT_VERSION, header, arrays)


def _require(condition: bool) -> None:
    """The kernels trust shapes and indices, so a file's must be checked."""
    if not condition:
        raise ValueError("its arrays do not fit together")


def _matrix(arrays: Arrays, shape: tuple[int, int]) -> sp.csr_array:
    matrix = sp.csr_array(tuple(arrays[name] for name in _CSR), shape=shape)
    matrix.check_format(full_check=True)
    _require(matrix.has_canonical_format)
    return matrix


def _blend(arrays: Arrays, data: Interactions) -> Blend:
    items, saved = data.shape[1], arrays.get("embeddings", {})
    embeddings = [LowRank(**saved[str(number)]) for number in range(len(saved))]
    neighbours, cosines, vectors = (arrays[name] for name in ("neighbours", "cosines", "vectors"))
    tables = jax.tree.leaves((neighbours, vectors, embeddings))
    _require(all(table.ndim == 2 and len(table) == items for table in tables))
    _require(all(each.encoder.shape == each.decoder.shape for each in embeddings))
    _require(
        neighbours.shape == cosines.shape and 0 <= neighbours.min() <= neighbours.max() < items
    )
    matrix, two_hop = damped(data).matrix, bool(arrays["two_hop"])
    terms = Terms.of(matrix, two_hop, neighbours, cosines, vectors, embeddings)
    _require(arrays["weights"]["linear"].shape == (len(terms.names),))
    return Blend(terms, Weights(**arrays["weights"]))


def _scorer(groups: dict[str, Arrays], data: Interactions) -> Scorer:
    users, items = data.shape
    if "blend" in groups:
        return _blend(groups["blend"], data)
    if "embeddings" in groups:
        tables = Embeddings(**groups["embeddings"])
        _require(
            tables.users.shape == (users, *tables.items.shape[1:]) and len(tables.items) == items
        )
        return tables
    if "popularity" in groups:
        _require(groups["popularity"]["counts"].shape == (items,))
        return Popularity(**groups["popularity"])
    polynomial = low_rank = None
    if "low_rank" in groups:
        low_rank = LowRank(**groups["low_rank"])
        _require(
            low_rank.encoder.shape == low_rank.decoder.shape and len(low_rank.encoder) == items
        )
    if part := groups.get("polynomial"):
        _require(part["before"].shape == part["after"].shape == (items,))
        matrix = SparseMatrix.from_scipy(_matrix(part, (users, items)))
        basis = Basis(part["scale"], part.get("shift"), part.get("damping"))
        scales = (part[name] for name in ("constant", "before", "after"))
        polynomial = Polynomial.of(matrix, Filter(basis, part["weights"]), *scales)
    _require(bool(polynomial or low_rank))
    return HistoryFilter(polynomial, low_rank)


def load(path: PathLike) -> Fitted:
    header, arrays = read_archive(path, _KIND, FORMAT_VERSION)
    try:
        groups = traverse_util.unflatten_dict(arrays, sep="/")
        users, items = (Vocabulary.from_arrays(groups[side]) for side in ("users", "items"))
        shape = (len(users), len(items))
        data = Interactions.from_csr(
            _matrix(groups["seen"], shape), users, items, report=header["report"]
        )
        scorer = jax.device_put(_scorer(groups, data))
        about = (header["model"], header["settings"], header["seed"])
        return Fitted(
            data,
            scorer,
            *about,
            groups.get("params", {}),
            header["history"],
            header.get("tuning", {}),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}).") from None
