"""`Interactions` to and from other forms: matrices, plain arrays, frames and digests."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.events import COLUMN_TYPES, Events, Pairs, are_rows, check_size
from cfjax.data.likes import weigh
from cfjax.data.report import new_report
from cfjax.data.times import MICROSECONDS, unix_ticks
from cfjax.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

    from cfjax.data.interactions import Interactions

_ARRAY_FIELDS = {"events", "users", "items", "repeats"}


def is_matrix(source: Any) -> bool:
    """Whether it is a sparse matrix of SciPy or of JAX. Neither is imported to find out."""
    modules = (kind.__module__ for kind in type(source).__mro__)
    return any(name.startswith(("scipy.sparse", "jax.experimental.sparse")) for name in modules)


def entries_of(matrix: Any) -> sparse.coo_array:
    """The entries of any users x items matrix."""
    from scipy import sparse

    if len(matrix.shape) != 2:
        raise InputError(f"Expected a users x items matrix, but the shape is {matrix.shape}.")
    check_size(matrix.shape[0], matrix.shape[1], getattr(matrix, "nnz", 0))
    if matrix.dtype.kind == "c":
        raise InputError("The matrix holds complex numbers.")
    if not hasattr(matrix, "n_batch"):
        return sparse.coo_array(matrix)
    if hasattr(matrix, "to_bcoo"):
        matrix = matrix.to_bcoo()
    if matrix.n_batch or matrix.n_dense:
        matrix = matrix.update_layout(n_batch=0, n_dense=0, on_inefficient=None)
    try:
        places, values = np.asarray(matrix.indices, np.int64), np.asarray(matrix.data, float)
    except TypeError as error:
        raise InputError("A matrix cannot be read under jit or grad. Read it outside.") from error
    inside = (places < matrix.shape).all(axis=1)  # JAX pads with indices that are out of range.
    entries = sparse.coo_array((values[inside], tuple(places[inside].T)), shape=matrix.shape)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    return entries


def csr(pairs: Pairs, shape: tuple[int, int]) -> sparse.csr_array:
    from scipy import sparse

    matrix = sparse.csr_array(shape, dtype=np.float32)
    # Set one by one, since the constructor may copy them.
    matrix.data = np.ones(len(pairs.items), np.float32) if pairs.sums is None else pairs.sums
    matrix.indices, matrix.indptr = pairs.items, pairs.starts
    matrix.has_canonical_format = True
    return matrix


def to_arrays(
    data: Interactions, prefix: str, leaving_out: Collection[str] = ()
) -> dict[str, np.ndarray]:
    names = {field.name for field in dataclasses.fields(data)} - _ARRAY_FIELDS - {*leaving_out}
    traits = json.dumps({name: getattr(data, name) for name in sorted(names)})
    arrays = {
        "traits": np.frombuffer(traits.encode(), np.uint8),
        "events/starts": data.events.starts,
        **{f"events/{name}": column for name, column in data.events.columns.items()},
        **data.users.to_arrays("users/"),
        **data.items.to_arrays("items/"),
        **({} if data.repeats is None else {"repeats": data.repeats}),
    }
    return {prefix + name: array for name, array in arrays.items()}


def from_arrays(
    build: type[Interactions], arrays: Mapping[str, np.ndarray], prefix: str
) -> Interactions:
    try:
        traits = json.loads(arrays[f"{prefix}traits"].tobytes())
        data = build(
            Events(*(arrays.get(f"{prefix}events/{name}") for name in Events._fields)),  # type: ignore[arg-type]
            Vocabulary.from_arrays(arrays, f"{prefix}users/"),
            Vocabulary.from_arrays(arrays, f"{prefix}items/"),
            repeats=arrays.get(f"{prefix}repeats"),
            **traits | {"kinds": tuple(traits["kinds"])},
        )
        sound = _is_sound(data)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The stored events are damaged ({error}).") from error
    if not sound:
        raise InputError("The stored events are damaged: their arrays do not fit together.")
    return data


def _is_sound(data: Interactions) -> bool:
    events, size = data.events, data.events.size
    columns = events.columns
    limits = {"weights": np.inf, "kinds": len(data.kinds)}
    return bool(
        are_rows(events.starts, events.items, data.shape)
        and all((c.dtype, c.shape) == (COLUMN_TYPES[name], (size,)) for name, c in columns.items())
        and (data.repeats is None or (data.repeats.dtype, data.repeats.shape) == (bool, (size,)))
        and all(
            0 <= columns[name].min() <= columns[name].max() < limit
            for name, limit in limits.items()
            if size and name in columns
        )
    )


def digest(arrays: Iterable[np.ndarray]) -> str:
    result = hashlib.sha256()
    for array in arrays:
        result.update(f"{array.dtype}[{len(array)}]".encode())
        result.update(np.ascontiguousarray(array).data)
    return result.hexdigest()


def frame(data: Interactions, users: np.ndarray, items: np.ndarray, **others: Any) -> pd.DataFrame:
    import pandas as pd

    ids = {"user_id": data.users.ids[users], "item_id": data.items.ids[items]}
    return pd.DataFrame(ids | {name: part for name, part in others.items() if part is not None})


def events_frame(data: Interactions) -> pd.DataFrame:
    events, times = data.events, data.events.times
    if times is not None and data.time_scale != 1:
        times = times / data.time_scale
    elif times is not None and data.ticks_per_second not in (None, unix_ticks(times)):
        # Numbers would not show their unit.
        ticks = data.ticks_per_second or 1
        times = (times * max(MICROSECONDS // ticks, 1) // max(ticks // MICROSECONDS, 1)).view(
            "M8[us]"
        )
    values = events.weights if data.weighted and events.values is None else events.values
    plain = weigh(new_report("", quiet=True), values, None, False, events.kinds, data.kinds)
    evident = np.array_equal(events.likes, np.ones(events.size) if plain is None else plain)
    return frame(
        data,
        events.users,
        events.items,
        time=times,
        **{"weight" if data.weighted else "value": values},
        kind=None if events.kinds is None else np.array(data.kinds, object)[events.kinds],
        like=None if evident and (values is None or values.all()) else events.likes.view(np.int8),
    )
