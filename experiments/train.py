"""Trains one model on one data set. The last line printed is the result, as JSON.

    python -m experiments.train --data=gowalla --model=lightgcn --preset=fast

Any setting of the model can be given as a flag, such as --layers=2. A model of your own is
--model=package.module:Class.
"""

import json
from pathlib import Path

from absl import flags

from cfjax import Devices, InputError
from cfjax.cli.console import share_output
from experiments import protocols, runs
from experiments.choices import Choice, launch_models
from experiments.launch import whole_numbers

_DATA = flags.DEFINE_string(
    "data", "synthetic", "A benchmark's name, or a folder with train.txt and test.txt."
)
_PROTOCOL = flags.DEFINE_string("protocol", "published", protocols.HELP)
_SEED = flags.DEFINE_integer("seed", 0, "Fixes every random choice.")
_K = flags.DEFINE_list("k", "20", "The list lengths to score.")
_EARLY_STOPPING = flags.DEFINE_boolean(
    "early_stopping", False, "Choose the step on valid.txt, or on a held-out tenth and then refit."
)
_OUT = flags.DEFINE_string("out", None, "A folder for the model, the result and a checkpoint.")


def main(choices: list[Choice]) -> None:
    choice, *more = choices
    if more:
        raise InputError("Give one model; experiments.reproduce and experiments.sweep take many.")
    if _EARLY_STOPPING.value and "validation" not in choice.kind.options:
        raise InputError(f"--early_stopping needs a model with steps to stop, not {choice.label}.")
    if (devices := Devices.of(runs.DEVICES.value)).spans_processes:
        share_output(devices.writes)
    parts = protocols.load(_DATA.value, _PROTOCOL.value, _SEED.value)
    record = runs.run(
        parts,
        choice.model(parts.name),
        _SEED.value,
        cutoffs=tuple(whole_numbers(_K)),
        early_stopping=_EARLY_STOPPING.value,
        out=Path(_OUT.value) if _OUT.value else None,
        save_model=True,
        devices=runs.DEVICES.value,
    )
    print(json.dumps({"preset": choice.preset, "protocol": _PROTOCOL.value} | record))


if __name__ == "__main__":
    launch_models(main, "lightgcn")
