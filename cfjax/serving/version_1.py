"""Opens the model files of release 0.1.0."""

from typing import Any

import numpy as np

from cfjax.data import Events, Interactions, Vocabulary
from cfjax.graph.rows import Rows
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.history_filter import HistoryFilter, LowRank, Polynomial
from cfjax.scoring.popularity import Popularity
from cfjax.scoring.scorer import Scorer

Arrays = dict[str, Any]


def migrated(header: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The data, the scorer and the parameters."""
    groups: Arrays = {}
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        *path, last = name.split("/")
        group = groups
        for part in path:
            group = group.setdefault(part, {})
        group[last] = array.astype(np.float32) if array.dtype == np.float64 else array
    users, items = (Vocabulary.from_arrays(groups[side]) for side in ("users", "items"))
    starts, columns, weights = _rows(groups["seen"], len(users), len(items)).arrays
    if not (weights > 0).all():
        raise ValueError("a weight is not positive")
    weighted = bool((weights != 1).any())
    events = Events(starts, columns, weights=weights if weighted else None)
    data = Interactions(events, users, items, weighted=weighted, report=header["report"])
    return {"data": data, "scorer": _scorer(groups, data), "params": groups.get("params", {})}


def _rows(group: Arrays, height: int, width: int) -> Rows:
    starts, columns = (group[n].astype("i4", casting="same_kind") for n in ("starts", "columns"))
    rows = Rows(starts, columns, group["values"], width)
    shapes = [each.shape for each in rows.arrays] == [(height + 1,), *[rows.columns.shape] * 2]
    if not (shapes and rows.is_sound() and rows.to_scipy().has_canonical_format):
        raise ValueError("its arrays do not fit together")
    return rows


def _scorer(groups: dict[str, Arrays], data: Interactions) -> Scorer:
    if "blend" in groups:
        from cfjax.serving.version_1_auto import blend_of

        return blend_of(groups["blend"], data)
    if "embeddings" in groups:
        users, items = groups["embeddings"]["users"], groups["embeddings"]["items"]
        if (users.shape, items.shape) != tuple((size, users.shape[1]) for size in data.shape):
            raise ValueError("its arrays do not fit together")
        return Embeddings(users, items).fitted(data)
    if "popularity" in groups:
        return Popularity(**groups["popularity"])
    polynomial = low_rank = None
    if "low_rank" in groups:
        low_rank = LowRank(**groups["low_rank"])
    if part := groups.get("polynomial"):
        by_user = _rows(part, *data.shape)
        numbers = ("scale", "shift", "damping", "weights", "constant", "before", "after")
        polynomial = Polynomial(
            by_user if part["scale"].size else None, by_user.transposed(), *map(part.get, numbers)
        )
    return HistoryFilter(polynomial, low_rank)
