"""Sets `Auto` against every fixed model and `implicit`'s tuned ones, on logs as people have them.

    python -m experiments.logs --data=raw/ml-100k.data,orders.csv [--by=last]

A fifth of each user's items is the test set, unless --by says otherwise. With --trials, each
model's defaults are set against what `cfjax.tune` finds in that many fits.
"""

import time
from typing import Any

from absl import flags

import cfjax
from experiments import protocols
from experiments.choices import Choice, launch_models
from experiments.launch import figure, markdown
from experiments.rivals import RIVALS
from experiments.runs import DEVICES

_DATA = flags.DEFINE_list("data", "synthetic", "Files, also under $CFJAX_DATA, or benchmarks.")
_BY = flags.DEFINE_enum("by", "user", ["user", "time", "last"], "How the test set is cut.")
_SEED = flags.DEFINE_integer("seed", 0, "Fixes every random choice.")
_TRIALS = flags.DEFINE_integer("trials", 0, "Fits for tuning each model; 0 tunes none.", 0)


def _cell(choice: Choice, train: cfjax.Interactions, test: cfjax.Interactions) -> str:
    options: dict[str, Any] = {"seed": _SEED.value, "devices": DEVICES.value, "progress": False}
    began = time.perf_counter()
    fitted = cfjax.fit(train, choice.model(), tune=choice.label in RIVALS, **options)
    seconds, result = time.perf_counter() - began, fitted.evaluate(test, progress=False)
    cell = f"{figure([result['recall@20']])} / {figure([result['ndcg@20']])}, {seconds:.0f} s"
    if not _TRIALS.value:
        return cell
    tuned, best = cfjax.tune(train, choice.model(), trials=_TRIALS.value, **options), result
    if tuned.model != choice.model():
        best = cfjax.fit(train, tuned.model, **options).evaluate(test, progress=False)
    share = result["recall@20"] / max(best["recall@20"], 1e-9)
    return f"{cell}; {share:.0%} of {tuned.report['chosen']}"


def main(choices: list[Choice]) -> None:
    print(markdown(["Log", "Training pairs", *(choice.label for choice in choices)], []))
    for data in _DATA.value:
        name, pairs = protocols.all_pairs(data)
        train, test = cfjax.split(pairs, by=_BY.value, seed=_SEED.value)
        cells = [name, f"{len(train):,}", *(_cell(each, train, test) for each in choices)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    launch_models(main, ",".join(["all", *RIVALS]), RIVALS)
