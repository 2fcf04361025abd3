"""Draws the spectral lab's pictures for a data set, and prints JGCF's diagnostic by band.

    python -m experiments.spectrum --data=gowalla --models=gfcf,lightgcn,auto --out=pictures

A fifth of each user's items is held out at random.
"""

from pathlib import Path

from absl import flags

import cfjax
from cfjax import plots, spectrum
from experiments import protocols
from experiments.choices import Choice, launch_models
from experiments.runs import DEVICES

_DATA = flags.DEFINE_string("data", "synthetic", "A file, also under $CFJAX_DATA, or a benchmark.")
_RANK = flags.DEFINE_integer("rank", 256, "How many of the lowest frequencies to measure.")
_SEED = flags.DEFINE_integer("seed", 0, "Fixes every random choice.")
_OUT = flags.DEFINE_string("out", "runs/spectrum", "The folder for the pictures.")


def main(choices: list[Choice]) -> None:
    name, pairs = protocols.all_pairs(_DATA.value)
    out, seed = Path(_OUT.value), _SEED.value
    out.mkdir(parents=True, exist_ok=True)
    train, test = cfjax.split(pairs, seed=seed)
    ideal = spectrum.ideal_response(train, test, _RANK.value, seed)
    print(ideal.bands().round(3).to_string(index=False), flush=True)
    fitted = {
        each.label: cfjax.fit(train, each.model(name), seed=seed, devices=DEVICES.value)
        for each in choices
    }
    pictures = {
        "density": plots.density(spectrum.density(train, seed=seed)),
        "responses": plots.responses(fitted, ideal),
        "jgcf_bands": plots.jgcf_bands(),
        "jacobi_family": plots.jacobi_family(),
        "smoothing": plots.smoothing(spectrum.smoothing(train, seed=seed)),
        "accuracy": plots.accuracy_by_degree(fitted, test),
    }
    if trained := {label: each for label, each in fitted.items() if each.history}:
        table = next(iter(trained.values())).params["table"]
        pictures["score_terms"] = plots.score_terms(spectrum.score_terms(train, table))
        pictures["training"] = plots.training_curves(trained)
    for title, picture in pictures.items():
        picture.savefig(out / f"{title}.png", dpi=110)
    print(f"Wrote {len(pictures)} pictures to {out}.")


if __name__ == "__main__":
    launch_models(main, "gfcf,lightgcn,auto")
