"""Each row's user and item."""

from typing import NamedTuple

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.reading.columns import ITEM, ORDER, USER
from cfjax.data.reading.ids import Ids, read_ids
from cfjax.data.reading.table import Table
from cfjax.data.report import Report, count_dropped, notify


class Rows(NamedTuple):
    """The users and items of a table.

    Attributes:
      keep: for each of the table's rows, whether it is usable. Readers switch more off.
      leaders: for each row, the first line of its order, if some lines had no user of their own.
    """

    users: Ids
    items: Ids
    keep: np.ndarray
    leaders: np.ndarray | None

    def kept(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | slice]:
        """The user index, the item index and the row of each event."""
        listed = self.items if self.users.rows is None else self.users
        if listed.rows is None:
            rows = slice(None) if self.keep.all() else self.keep
            return self.users.codes[rows], self.items.codes[rows], rows
        entries = self.keep[listed.rows] & (listed.codes >= 0)
        rows = listed.rows[entries]
        users, items = (side.codes[entries if side is listed else rows] for side in self[:2])  # type: ignore[attr-defined]
        return users, items, rows


def read_rows(table: Table) -> Rows:
    """Rows with a blank user or item are counted, and switched off."""
    items = read_ids(table, ITEM, lists=True)
    users = read_ids(table, USER, lists=items.rows is None)
    leaders = _leaders(table, users)
    if leaders is not None:
        users = users._replace(codes=users.codes[leaders])
    keep = np.ones(len(table), bool)
    for role, (codes, _, rows) in ((USER, users), (ITEM, items)):
        filled = (
            codes >= 0 if rows is None else np.bincount(rows[codes >= 0], minlength=len(keep)) > 0
        )
        count_dropped(table.report, f"no {role.name}", np.count_nonzero(keep & ~filled))
        keep &= filled
    table.in_order |= items.rows is not None
    return Rows(users, items, keep, leaders)


def require_rows(count: int, report: Report) -> None:
    if not count:
        causes = "".join(f"; {rows:,} with {why}" for why, rows in report["dropped"].items())
        raise InputError(
            f"Nothing is left of {report['source']}: {report['rows']:,} rows read{causes}. "
            "Check the columns and any minimum value."
        )


def _leaders(table: Table, users: Ids) -> np.ndarray | None:
    """Shops export an order's customer on its first line only."""
    blank = users.codes < 0
    if ORDER not in table or users.rows is not None or not blank.any():
        return None
    orders, ids, _ = read_ids(table, ORDER)
    named = np.flatnonzero(~blank & (orders >= 0))[::-1]
    firsts = np.full(len(ids) + 1, -1)
    firsts[orders[named]] = named
    later = blank & (firsts[orders] >= 0)
    # An order has one customer, so a column that does not show that is something else.
    if not later.any() or (users.codes[firsts[orders[named]]] != users.codes[named]).any():
        return None
    notify(
        table.report,
        f"Lines without a user ({later.sum():,}) took that of their order's first line, by the "
        f"{table.describe(ORDER)}.",
    )
    return np.where(later, firsts[orders], np.arange(len(orders)))
