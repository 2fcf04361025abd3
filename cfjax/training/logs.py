"""Writes a run's records as JSON Lines, and to TensorBoard."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from cfjax._base.errors import InputError
from cfjax._base.files import PathLike, check_writable

Record = dict[str, Any]


@contextlib.contextmanager
def record_writer(
    log: PathLike | None, tensorboard: PathLike | None
) -> Iterator[Callable[[Record], None]]:
    """Yields a function that appends a record, which has a `step`, to whichever are given."""
    with contextlib.ExitStack() as stack:
        board = stack.enter_context(_summary_writer(tensorboard)) if tensorboard else None
        file = stack.enter_context(check_writable(log).open("a", buffering=1)) if log else None

        def write(record: Record) -> None:
            if file:
                file.write(json.dumps(record) + "\n")
            if board:
                for name in record.keys() - {"step"}:
                    board.add_scalar(name.replace("@", "_at_"), record[name], record["step"])

        yield write


def _summary_writer(folder: PathLike) -> Any:
    try:
        from tensorboardX import SummaryWriter
    except ImportError:
        raise InputError("Writing to TensorBoard needs `pip install tensorboardX`.") from None
    return SummaryWriter(str(folder))
