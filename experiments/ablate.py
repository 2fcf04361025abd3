"""Runs the papers' ablations. Each variant is tested against the full model.

python -m experiments.ablate --data=lastfm --studies=layers,bands
"""

import functools
from typing import Any

from absl import flags

from cfjax import InputError
from experiments import grid, presets
from experiments.launch import launch


def _single(layers: int) -> dict[str, Any]:
    return {"layers": layers, "layer_weights": (0,) * layers + (1,)}


def _without_constraint(model: Any) -> dict[str, Any]:
    """Every pair weighs alike. 1 / √(d_u d_i) is about 0.05, which keeps the penalty in scale."""
    return {"w1": 0.05 * model.w2, "w2": 0, "w3": 0.05 * model.w4, "w4": 0}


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
_STUDIES = flags.DEFINE_list("studies", list(STUDIES), "The studies to run.")
_PRESET = flags.DEFINE_string("preset", "fast", "The preset that the variants start from.")
_STEPS = flags.DEFINE_integer("steps", None, "Train every variant for this many steps instead.")


def _rows(study: str, data: str) -> list[grid.Row]:
    name, variants = STUDIES[study]
    full = presets.model(name, _PRESET.value, data)
    full = full.replace(steps=_STEPS.value) if _STEPS.value else full
    rows = [grid.Row(name, full)]
    for label, changes in variants.items():
        rows.append(
            grid.Row(label, full.replace(**(changes(full) if callable(changes) else changes)))
        )
    return rows


def main() -> None:
    for study in set(_STUDIES.value) - set(STUDIES):
        raise InputError(f"There is no study {study!r}. Choose from {', '.join(STUDIES)}.")
    for study in _STUDIES.value:
        grid.report(_DATA.value, functools.partial(_rows, study), study)


if __name__ == "__main__":
    launch(main)
