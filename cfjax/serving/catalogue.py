"""Items' attributes: joining them to a log, and looking items up by them."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cfjax import data as logs
from cfjax._base.errors import InputError
from cfjax.data import Interactions, Vocabulary
from cfjax.graph.rows import Rows

if TYPE_CHECKING:
    from cfjax.data import Attributes


def with_attributes(data: Interactions, source: Any) -> tuple[Interactions, Attributes]:
    """The log with the table's other items added to its catalogue, and the table in its order."""
    attributes = logs.read_attributes(source)
    if not (data.items.lookup(attributes.items.ids) >= 0).any():
        raise InputError(
            f"No item of the attributes is in the log: they have {attributes.items!r}, and the log "
            f"{data.items!r}. Name their id column with cfjax.data.read_attributes(id_col=) "
            "/ --id_col."
        )
    items = data.items.extended(attributes.items)
    if items is not data.items:
        data = dataclasses.replace(data, items=items, bare=False)
    return data, attributes.reindex(items)


class Column(NamedTuple):
    """One attribute: each item's row of `values`, their `names`, and how many items have none."""

    values: Rows
    names: Vocabulary
    lacking: int


class Columns(dict[str, Column]):
    """The attributes by name, each indexed on its first use."""

    def __init__(self, attributes: Attributes | None) -> None:
        self.attributes = attributes
        self.names = () if attributes is None else tuple(attributes.names)
        self._joined: dict[tuple[str, ...], Rows] = {}

    def __missing__(self, name: str) -> Column:
        if self.attributes is None:
            raise InputError("This model has no attributes. Give fit or update a table as items=.")
        starts, indices, names, _ = self.attributes.column(name)
        values = Rows(starts, indices, np.ones(len(indices), np.float32), len(names))
        column = Column(values, names, int((values.lengths == 0).sum()))
        if name in self.names:  # and not some other spelling, of which there is no end
            self[name] = column
        return column

    def side_by_side(self, names: tuple[str, ...]) -> Rows:
        """Each item's values of several attributes, numbered from one attribute to the next."""
        if len(names) == 1:
            return self[names[0]].values
        if (joined := self._joined.get(names)) is None:
            import scipy.sparse as sp

            joined = Rows.of(sp.hstack([self[name].values.to_scipy() for name in names]))
            self._joined = dict(list(self._joined.items())[-7:]) | {names: joined}
        return joined
