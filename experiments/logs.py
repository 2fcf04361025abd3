"""Sets `Auto` against every fixed model and `implicit`'s tuned ones, on logs as people have them.

    python -m experiments.logs --data=raw/ml-100k.data,orders.csv [--by=last]

A fifth of each user's items is the test set, unless --by says otherwise.
"""

import time

from absl import flags

import cfjax
from cfjax.models import NAMES, model_class
from experiments import protocols
from experiments.launch import figure, launch, markdown
from experiments.rivals import RIVALS
from experiments.runs import DEVICES

_DATA = flags.DEFINE_list("data", "synthetic", "Files, also under $CFJAX_DATA, or benchmarks.")
_MODELS = flags.DEFINE_list("models", [*NAMES, *RIVALS], "The last two need `implicit`.")
_BY = flags.DEFINE_enum("by", "user", ["user", "time", "last"], "How the test set is cut.")
_SEED = flags.DEFINE_integer("seed", 0, "Fixes every random choice.")


def _cell(name: str, train: cfjax.Interactions, test: cfjax.Interactions) -> str:
    model, began = RIVALS.get(name) or model_class(name), time.perf_counter()
    fitted = cfjax.fit(
        train, model(), seed=_SEED.value, tune=name in RIVALS, devices=DEVICES.value, progress=False
    )
    seconds, result = time.perf_counter() - began, fitted.evaluate(test, progress=False)
    return f"{figure([result['recall@20']])} / {figure([result['ndcg@20']])}, {seconds:.0f} s"


def main() -> None:
    for name in set(_MODELS.value) - set(RIVALS):
        model_class(name)  # a wrong name fails before any work
    print(markdown(["Log", "Training pairs", *_MODELS.value], []))
    for data in _DATA.value:
        name, pairs = protocols.all_pairs(data)
        train, test = cfjax.split(pairs, by=_BY.value, seed=_SEED.value)
        cells = [name, f"{len(train):,}", *(_cell(each, train, test) for each in _MODELS.value)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    launch(main)
