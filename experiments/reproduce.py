"""Runs any part of the table of models × data sets × seeds, beside the published figures.

    python -m experiments.reproduce --models=gfcf,lightgcn --data=gowalla,yelp2018 --seeds=0,1,2

Finished runs are kept under --out and not repeated, and an unfinished one resumes.
"""

from absl import flags

from experiments import grid, presets, published
from experiments.launch import launch

_MODELS = flags.DEFINE_list(
    "models",
    "gfcf,chebycf,bspm,lightgcn,jgcf,ultragcn,auto,popular",
    "Each is a model or model:preset.",
)
_DATA = flags.DEFINE_list("data", "gowalla,yelp2018", "Benchmarks or folders.")
_PRESET = flags.DEFINE_string("preset", "fast", "The preset of a model that names none.")


def _rows(data: str) -> list[grid.Row]:
    rows = []
    for label in _MODELS.value:
        name, _, preset = label.partition(":")
        model = presets.model(name, preset or _PRESET.value, data)
        rows.append(grid.Row(label, model, published.figure(model, preset or _PRESET.value, data)))
    return rows


def main() -> None:
    _rows("")  # a wrong name fails before any work
    for data in _DATA.value:
        grid.report(data, _rows)


if __name__ == "__main__":
    launch(main)
