"""Lists as pandas frames in the caller's ids."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax.data import Vocabulary, id_text
from cfjax.scoring.scores import Lists

try:  # a tenth of the constructor's time, which is most of a short list's
    from pandas.api.internals import create_dataframe_from_blocks as _from_blocks
except ImportError:  # pandas 2
    _from_blocks = None

_ROWS_A_FRAME = 1 << 17
_TEXT = pd.Index(["text"]).dtype
_text_array = _TEXT.construct_array_type()._from_sequence if _TEXT.name == "str" else None
_PLACES = [np.array([place]) for place in range(4)]


def name_finder(names: Any, items: Vocabulary) -> Mapping[str, str] | None:
    """Names by the text of an id, from a mapping, a pandas Series or a table."""
    if names is None:
        return None
    if isinstance(names, Mapping | pd.Series):
        names = {id_text(raw_id): name for raw_id, name in names.items()}
    else:
        names = logs.read_names(names)
    some = list(names)[:100]
    if some and not (items.lookup(some) >= 0).any() and not (items.lookup(list(names)) >= 0).any():
        raise InputError(
            f"No id of the names matches an item: they have {Vocabulary(some[:4]).ids[:3].tolist()}"
            f", and the model {items.ids[:3].tolist()}. Name their column of ids with "
            "cfjax.data.read_names(id_col=) / --id_col."
        )
    return names


def with_names(frame: pd.DataFrame, names: Mapping[str, str] | None) -> pd.DataFrame:
    if names is not None:
        codes, distinct = pd.factorize(frame["item_id"])
        found = pd.array([names.get(id_text(raw_id)) for raw_id in distinct], "string")
        frame["item_name"] = found[codes]
    return frame


def frames(
    blocks: Iterable[Lists], owner: str | None, labels: np.ndarray, items: Vocabulary, offset: int
) -> Iterator[pd.DataFrame]:
    """One row for each listed item, in frames of bounded size. There is at least one frame."""
    waiting: list[Lists] = []
    first = last = 0
    for block in blocks:
        waiting.append(block)
        last += len(block.items)
        if (last - first) * block.items.shape[1] >= _ROWS_A_FRAME:
            yield frame_of(Lists.joined(waiting), owner, labels[first:last], items, offset)
            waiting, first = [], last
    if waiting or not last:
        yield frame_of(Lists.joined(waiting), owner, labels[first:last], items, offset)


def frame_of(
    lists: Lists, owner: str | None, labels: np.ndarray, items: Vocabulary, offset: int
) -> pd.DataFrame:
    """The entries of lists from the place `offset` on."""
    listed, scores = lists
    if len(listed) == 1 and listed[0, -1] >= 0:
        ranks = np.arange(offset + 1, listed.shape[1] + 1)
        chosen = items.ids.take(listed[0, offset:])
        columns = [labels.repeat(len(ranks)), chosen, scores[0, offset:]]
    else:
        rows, places = np.nonzero(listed[:, offset:] >= 0)
        places += offset
        ranks = places + 1
        columns = [labels[rows], items.ids[listed[rows, places]], scores[rows, places]]
    return _frame(_names(owner), [*columns[owner is None :], ranks])


@functools.cache
def _names(owner: str | None) -> pd.Index:
    return pd.Index([owner, "item_id", "score", "rank"][owner is None :])


def _frame(names: pd.Index, columns: list[np.ndarray]) -> pd.DataFrame:
    if _from_blocks is None or _text_array is None:
        return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)
    blocks = [
        (_text_array(column, dtype=_TEXT) if column.dtype.kind == "O" else column[None], place)
        for column, place in zip(columns, _PLACES, strict=False)
    ]
    return _from_blocks(blocks, pd.RangeIndex.from_range(range(len(columns[0]))), names.view())
