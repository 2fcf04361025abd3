"""Moving between a sparse matrix's compressed rows and its list of entries."""

from numpy import ndarray

from cfjax._backend.native.threads import kernel


@kernel
def entry_rows(out: ndarray, starts: ndarray) -> None:
    """The row of each entry."""
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            out[entry] = row


@kernel
def by_key(outputs: tuple[ndarray, ndarray], keys: ndarray) -> None:
    """A counting sort: the stable order of the keys, and where each key's run starts in it."""
    order, starts = outputs
    for key in range(len(starts)):
        starts[key] = 0
    for key in keys:
        starts[key] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for entry in range(len(keys) - 1, -1, -1):
        starts[keys[entry]] -= 1
        order[starts[keys[entry]]] = entry
