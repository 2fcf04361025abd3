"""How a data set is divided for an experiment."""

import dataclasses
import os
from pathlib import Path

import numpy as np

import cfjax
from cfjax import Interactions
from cfjax.data import Vocabulary, splits
from cfjax.evaluation.holdout import holdout_for
from experiments.launch import check_names

PROTOCOLS = {
    "published": "fit train.txt, mask only that, and score test.txt",
    "validation": "score valid.txt, or else a held-out tenth of train.txt: for choosing settings",
    "random": "JGCF's: all pairs split 80/10/10 by user, with early stopping; takes any log",
    "time": "fit the earliest 80% of a log with times, and score the rest",
    "last": "score each user's last item in a log with an order",
}
HELP = "; ".join(f"{name}: {what}" for name, what in PROTOCOLS.items())


@dataclasses.dataclass(frozen=True)
class Parts:
    """`valid` may choose when to stop; `masked` is left out of the test lists."""

    name: str
    train: Interactions
    test: Interactions
    valid: Interactions | None = None
    masked: Interactions | None = None

    def for_tuning(self) -> "Parts":
        """Without the test part: `valid`, or else a tenth of `train` cut as the test part was."""
        if self.valid:
            return Parts(self.name, self.train, self.valid)
        if holdout_for(self.train, "auto") == "order":  # a test file continues each line
            late = splits.latest_events(self.train, np.diff(self.train.events.starts) // 10)
            return Parts(self.name, *splits.cut(self.train, late))
        return Parts(self.name, *cfjax.split(self.train, 0.1, self.train.split_by or "user"))


def load(data: str, protocol: str, seed: int = 0) -> Parts:
    check_names([protocol], PROTOCOLS, "protocol")
    if protocol in ("time", "last"):
        name, everything = all_pairs(data)
        return Parts(name, *cfjax.split(everything, by=protocol))
    if protocol == "random":
        name, everything = all_pairs(data)
        rest, test = cfjax.split(everything, 0.1, seed=seed)
        train, held_out = cfjax.split(rest, 1 / 9, seed=seed)
        return Parts(name, train, test, held_out, held_out)
    benchmark = cfjax.load_benchmark(data)
    parts = Parts(benchmark.name, _trimmed(benchmark.train), benchmark.test, benchmark.valid)
    return parts if protocol == "published" else parts.for_tuning()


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
