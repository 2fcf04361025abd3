"""How a data set is divided for an experiment."""

import dataclasses
import os
from pathlib import Path

import numpy as np

import cfjax
from cfjax import InputError, Interactions
from cfjax.data import Vocabulary

PROTOCOLS = {
    "published": "fit train.txt, mask only that, and score test.txt",
    "validation": "score valid.txt, or else a held-out tenth of train.txt: for choosing settings",
    "random": "JGCF's: all pairs split 80/10/10 by user, with early stopping; takes any log",
}


@dataclasses.dataclass(frozen=True)
class Parts:
    """`valid` may choose when to stop; `masked` is left out of the test lists."""

    name: str
    train: Interactions
    test: Interactions
    valid: Interactions | None = None
    masked: Interactions | None = None


def load(data: str, protocol: str, seed: int = 0) -> Parts:
    if protocol not in PROTOCOLS:
        raise InputError(f"There is no protocol {protocol!r}. Choose from {', '.join(PROTOCOLS)}.")
    if protocol == "random":
        name, everything = all_pairs(data)
        rest, test = cfjax.split(everything, 0.1, seed=seed)
        train, held_out = cfjax.split(rest, 1 / 9, seed=seed)
        return Parts(name, train, test, held_out, held_out)
    benchmark = cfjax.load_benchmark(data)
    train, test, valid = _trimmed(benchmark.train), benchmark.test, benchmark.valid
    if protocol == "published":
        return Parts(benchmark.name, train, test, valid)
    return Parts(benchmark.name, *((train, valid) if valid else cfjax.split(train, 0.1)))


def _trimmed(train: Interactions) -> Interactions:
    """Without the trailing ids that only other files hold, which would change the model's shape."""
    users, items = int(train.rows.max()) + 1, int(train.matrix.indices.max()) + 1
    return dataclasses.replace(
        train,
        events=train.events._replace(starts=train.events.starts[: users + 1]),
        users=Vocabulary(train.users.ids[:users]),
        items=Vocabulary(train.items.ids[:items]),
    )


def all_pairs(data: str) -> tuple[str, Interactions]:
    for path in (Path(data), Path(os.environ.get("CFJAX_DATA", "."), data)):
        if path.is_file():
            return path.name.split(".")[0], cfjax.read(path)
    benchmark = cfjax.load_benchmark(data)
    parts = [part for part in (benchmark.train, benchmark.valid, benchmark.test) if part]
    users, items = np.hstack([[part.rows, part.matrix.indices] for part in parts])
    return benchmark.name, Interactions.from_indices(users, items, parts[0].users, parts[0].items)
