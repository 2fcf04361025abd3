"""Runs the papers' ablations. Each variant is tested against the full model.

python -m experiments.ablate --data=lastfm --studies=layers,bands

With --model, every study starts from that model instead of its paper's.
"""

from typing import Any

from absl import flags

from cfjax import InputError
from experiments import grid
from experiments.choices import Choice, launch_models
from experiments.launch import check_names


def _single(layers: int) -> dict[str, Any]:
    return {"layers": layers, "layer_weights": (0,) * layers + (1,)}


def _without_constraint(model: Any) -> dict[str, Any]:
    """Every pair weighs alike. 1 / √(d_u d_i) is about 0.05, which keeps the penalty in scale."""
    w2, w4 = (getattr(model, name, 0) for name in ("w2", "w4"))
    return {"w1": 0.05 * w2, "w2": 0, "w3": 0.05 * w4, "w4": 0}


# A study is a model and its variants; a variant's changes may be a function of the model.
STUDIES: dict[str, tuple[str, dict[str, Any]]] = {
    "layers": ("lightgcn", {f"K = {k}": {"layers": k} for k in (0, 1, 2, 4)}),
    "combination": ("lightgcn", {f"layer {k} alone": _single(k) for k in (1, 2, 3, 4)}),
    "normalisation": (
        "lightgcn",
        {f"p = {p}, q = {q}": {"p": p, "q": q} for p, q in ((1, 0), (0, 1), (1, 1))}
        # These amplify each layer many times over, and diverge at the usual rate.
        | {
            f"p = {p}, q = {q}, at rate 0.01": {"p": p, "q": q, "learning_rate": 0.01}
            for p, q in ((0.5, 0), (0, 0.5))
        },
    ),
    "losses": (
        "ultragcn",
        {
            "no L_I": {"item_weight": 0},
            "no L_C": _without_constraint,
            "neither": lambda model: _without_constraint(model) | {"item_weight": 0},
        },
    ),
    "basis": (
        "jgcf",
        {
            f"a = {a}, b = {b}": {"a": a, "b": b}
            for a, b in ((-0.5, -0.5), (0, 0), (2, 1.1), (1, 2))
        },
    ),
    "alpha": ("jgcf", {f"α = {alpha}": {"alpha": alpha} for alpha in (0, 0.5, 1)}),
    "bands": ("jgcf", {f"band-{band} alone": {"bands": band} for band in ("stop", "pass")}),
}

_DATA = flags.DEFINE_string("data", "synthetic", "A benchmark or a folder.")
_STUDIES = flags.DEFINE_list("studies", list(STUDIES), "The studies; by default all that apply.")
grid.define_flags()


def _rows(study: str, choice: Choice, data: str) -> list[grid.Row]:
    full = choice.model(data)
    if getattr(full, "layers", 3) is None:  # the papers' depth, and not one that follows the data
        full = full.replace(layers=3)
    return [grid.Row(choice.label, full)] + [
        grid.Row(label, full.replace(**(changes(full) if callable(changes) else changes)))
        for label, changes in STUDIES[study][1].items()
    ]


def _applies(study: str, choice: Choice) -> bool:
    if not (flags.FLAGS["models"].present or choice.label == STUDIES[study][0]):
        return False
    try:
        return bool(_rows(study, choice, ""))
    except InputError:  # the model lacks a setting that the study varies
        if _STUDIES.present:
            raise
        return False


def main(choices: list[Choice]) -> None:
    check_names(_STUDIES.value, STUDIES, "study")
    plan = [(study, each) for study in _STUDIES.value for each in choices if _applies(study, each)]
    if not plan:
        raise InputError("No study applies to this model. experiments.sweep varies any setting.")
    splits = grid.splits(_DATA.value)
    for study, choice in plan:
        grid.report(splits, _rows(study, choice, splits[0].parts.name), study)


if __name__ == "__main__":
    launch_models(main, ",".join(dict.fromkeys(model for model, _ in STUDIES.values())))
