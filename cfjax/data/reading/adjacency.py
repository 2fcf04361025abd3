"""Adjacency lists: a line holds a user, then that user's items."""

from collections.abc import Iterable

import numpy as np


def parse_adjacency(
    lines: Iterable[str], separator: str | None = None
) -> tuple[list[str], np.ndarray, list[str]]:
    """Returns each line's user, each line's number of items, and all the items in order."""
    users, counts, items = [], [], []
    for line in lines:
        if line := line.rstrip():
            fields = line.split(separator)
            users.append(fields[0])
            counts.append(len(fields) - 1)
            items += fields[1:]
    return users, np.array(counts, np.int64), items
