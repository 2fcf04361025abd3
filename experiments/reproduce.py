"""Runs any part of the table of models × data sets × seeds, beside the published figures.

    python -m experiments.reproduce --models=gfcf,lightgcn --data=gowalla,yelp2018 --seeds=0,1,2

Finished runs are kept under --out and not repeated, and an unfinished one resumes.
"""

from absl import flags

from experiments import grid, published
from experiments.choices import Choice, launch_models

_DATA = flags.DEFINE_list("data", "gowalla,yelp2018", "Benchmarks or folders.")
grid.define_flags()


def _row(choice: Choice, data: str) -> grid.Row:
    model = choice.model(data)
    # The papers' figures are for their own split, and for scores that are blind to order.
    comparable = flags.FLAGS.protocol == "published" and not model.to_dict().get("use_order")
    figure = comparable and choice.is_built_in and published.figure(model, choice.preset, data)
    return grid.Row(choice.label, model, figure or None)


def main(choices: list[Choice]) -> None:
    for splits in [grid.splits(data) for data in _DATA.value]:
        grid.report(splits, [_row(choice, splits[0].parts.name) for choice in choices])


if __name__ == "__main__":
    launch_models(main, "gfcf,chebycf,bspm,lightgcn,jgcf,ultragcn,auto,popular")
