"""Trains one model on one data set. The last line printed is the result, as JSON.

    python -m experiments.train --data=gowalla --model=lightgcn --preset=fast

Any setting of the model can be given as a flag, such as --layers=2.
"""

import json
from pathlib import Path

from absl import flags

from cfjax import Devices
from cfjax.cli.console import share_output
from cfjax.cli.flags import define_settings, given_settings
from cfjax.models import NAMES, model_class
from experiments import presets, protocols, runs
from experiments.launch import launch, whole_numbers

_DATA = flags.DEFINE_string(
    "data", "synthetic", "A benchmark's name, or a folder with train.txt and test.txt."
)
_MODEL = flags.DEFINE_string("model", "lightgcn", f"One of {', '.join(NAMES)}.")
_PRESET = flags.DEFINE_string("preset", "fast", "fast, paper, or a variant (docs/experiments.md).")
_PROTOCOL = flags.DEFINE_string(
    "protocol",
    "published",
    "; ".join(f"{name}: {what}" for name, what in protocols.PROTOCOLS.items()),
)
_SEED = flags.DEFINE_integer("seed", 0, "Fixes every random choice.")
_K = flags.DEFINE_list("k", "20", "The list lengths to score.")
_EARLY_STOPPING = flags.DEFINE_boolean(
    "early_stopping", False, "Choose the step on valid.txt, or on a held-out tenth and then refit."
)
_OUT = flags.DEFINE_string("out", None, "A folder for the model, the result and a checkpoint.")
define_settings(map(model_class, NAMES), flags.FLAGS)


def main() -> None:
    presets.model(_MODEL.value, _PRESET.value, "")  # a wrong name fails before any download
    if (devices := Devices.of(runs.DEVICES.value)).spans_processes:
        share_output(devices.writes)
    parts = protocols.load(_DATA.value, _PROTOCOL.value, _SEED.value)
    model = presets.model(_MODEL.value, _PRESET.value, parts.name)
    record = runs.run(
        parts,
        model.replace(**given_settings(type(model), flags.FLAGS)),
        _SEED.value,
        cutoffs=tuple(whole_numbers(_K)),
        early_stopping=_EARLY_STOPPING.value,
        out=Path(_OUT.value) if _OUT.value else None,
        save_model=True,
        devices=runs.DEVICES.value,
    )
    print(json.dumps({"preset": _PRESET.value, "protocol": _PROTOCOL.value} | record))


if __name__ == "__main__":
    launch(main)
