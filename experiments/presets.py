"""Settings for each model and data set.

`paper` is the published recipe. `fast` is the same model on the fast schedule, with rates and the
loss's weights chosen under --protocol=validation. Data without an entry gets the model's defaults.
"""

from typing import Any

from cfjax import InputError
from cfjax.models import model_class
from cfjax.scoring.model import Model

Changes = dict[str, Any]


def _ultragcn(
    w1: float, w3: float, negative_weight: float, item_weight: float, pairs: int, **more: Any
) -> Changes:
    return {
        "w1": w1,
        "w3": w3,
        "negative_weight": negative_weight,
        "item_weight": item_weight,
        "l2": 1e-4,
        "l2_pairs": pairs,
    } | more


# What the papers fix about the model and its loss, whatever the schedule.
_MODELS: dict[str, dict[str, Changes]] = {
    "jgcf": {
        "yelp2018": {"a": 2.0, "b": 1.1},
        "ml-1m": {"a": 2.0, "b": 1.0, "layers": 2},
        "citeulike": {"a": 1.0, "b": 1.0},
    },
    "ultragcn": {
        "gowalla": _ultragcn(1e-6, 1e-6, 300, 5e-4, 512),
        "yelp2018": _ultragcn(1e-8, 1e-8, 300, 5e-4, 1024),
        "amazon-book": _ultragcn(1e-8, 1, 500, 2.75, 1024, w4=1e-8),
        "ml-1m": _ultragcn(1e-7, 1e-7, 200, 1e-3, 1024, dim=128),
        "amazon-cds": _ultragcn(1e-7, 1e-7, 1000, 1.0, 1024),
        "amazon-electronics": _ultragcn(1e-7, 1e-7, 75, 1e-7, 2048, l2=5e-5, exclude_own=True),
    },
    "directau": {"yelp2018": {"layers": 3}},
    "lightgcnpp": {"yelp2018": {"gamma": 0.1}},
    "gfcf": {"amazon-book": {"alpha": 0.0}},
    "bspm": {
        "yelp2018": {
            "rank": 384,
            "alpha": 0.3,
            "solver": "euler",
            "sharpen_time": 1.2,
            "blur_share": 0.5,
        },
        "amazon-book": {"alpha": 0.0, "sharpen_time": 2.2, "sharpen_steps": 2},
    },
    "chebycf": {"amazon-book": {"flatness": 10.0, "beta": 0.0, "alpha": 0.0}},
}


def _ultragcn_paper(
    batch_size: int, negatives: int, epochs: int, init_std: float = 1e-4
) -> Changes:
    return {
        "batch_size": batch_size,
        "negatives": negatives,
        "epochs": epochs,
        "init_std": init_std,
        "learning_rate": 1e-3,
    }


_IN_BATCH = {
    "objective": "in_batch",
    "init": "xavier",
    "sample_by": "edge",
    "replacement": False,
    "l2": 1e-5,
    "l2_on": "layers",
    "group_size": 2048,
}
_SOFTMAX = {
    "gowalla": _IN_BATCH | {"layers": 1, "temperature": 0.12, "epochs": 200},
    "yelp2018": _IN_BATCH | {"batch_size": 1024, "temperature": 0.15, "epochs": 340},
}

_SLOW_GROWTH = {
    "init_std": 1e-3,
    "learning_rate": 0.03,
    "beta1": 0.5,
    "beta2": 0.99,
    "cooldown": 0.4,
}

# Schedules by (model, preset). "" stands for any other data. Only `fast` is not a paper's.
_SCHEDULES: dict[tuple[str, str], dict[str, Changes]] = {
    ("ultragcn", "paper"): {
        "yelp2018": _ultragcn_paper(1024, 800, 60),
        "amazon-book": _ultragcn_paper(1024, 500, 71),
        "ml-1m": _ultragcn_paper(1024, 200, 86, init_std=1e-3),
        "amazon-cds": _ultragcn_paper(1024, 1000, 59),
        "amazon-electronics": _ultragcn_paper(2048, 75, 310, init_std=1e-3),
    },
    ("lightgcn", "softmax"): _SOFTMAX | {"": _SOFTMAX["yelp2018"]},
    ("lightgcn", "bsl"): {
        "gowalla": _SOFTMAX["gowalla"] | {"kappa": 0.84},
        "yelp2018": _SOFTMAX["yelp2018"] | {"kappa": 1.12},
        "": _SOFTMAX["yelp2018"] | {"kappa": 1.12},
    },
    ("lightgcn", "fast"): {
        "gowalla": {"l2": 1e-4, "steps": 450},
        "yelp2018": {"l2": 2e-4, "steps": 500, "batch_size": 65536},
    },
    ("jgcf", "fast"): {"gowalla": {"l2": 4e-5, "steps": 1000, "learning_rate": 0.2}},
    ("ultragcn", "fast"): {
        "gowalla": {"steps": 1200, "batch_size": 131072, "l2": 1.15e-4},
        "yelp2018": {"steps": 1500, "w1": 0.01, "w3": 0.01, "l2": 2.7e-4},
        "ml-1m": _SLOW_GROWTH
        | {"steps": 2000, "learning_rate": 0.015, "cooldown": 0.5}
        | {"w1": 0.005, "w3": 0.005, "l2": 2.2e-4},
        "amazon-cds": _SLOW_GROWTH
        | {"steps": 400, "item_share": 1.0, "group_size": 128, "negatives": 256}
        | {"w1": 0.1, "w3": 0.1, "l2": 6.5e-4},
        "amazon-electronics": {"steps": 400, "l2": 0.015},
    },
    ("ease", "fast"): {"yelp2018": {"penalty": 200.0, "neighbours": 200, "keep": 1000}},
    ("ngcf", "fast"): {
        "gowalla": {
            "steps": 400,
            "negatives": 64,
            "learning_rate": 0.2,
            "l2": 2e-3,
            "sample_by": "edge",
        }
    },
    ("sgl", "fast"): {"gowalla": {"steps": 250, "contrast": 0.1, "contrast_groups": 2}},
    ("simgcl", "fast"): {
        "gowalla": {"batch_size": 32768, "learning_rate": 0.019, "negatives": 128}
        | {"contrast": 0.25, "noise": 0.25, "temperature": 0.15}
    },
    ("directau", "fast"): {
        "yelp2018": {"batch_size": 32768, "steps": 600, "gamma": 1.2, "group_size": 256}
    },
    ("lightgcnpp", "fast"): {"gowalla": {"steps": 1500, "learning_rate": 0.15, "l2": 6e-5}},
    ("auto", "low"): {"": {"effort": "low"}},
    ("auto", "high"): {"": {"effort": "high"}},
    ("xsimgcl", "fast"): {
        "yelp2018": {
            "steps": 500,
            "learning_rate": 0.0105,
            "contrast": 0.2,
            "noise": 0.3,
            "batch_size": 32768,
            "contrast_groups": 6,
            "negatives": 128,
        }
    },
}


def model(name: str, preset: str, data: str) -> Model:
    kind = model_class(name)
    name = kind.__name__.lower()
    known = sorted({"fast", "paper"} | {each for owner, each in _SCHEDULES if owner == name})
    if preset not in known:
        raise InputError(f"{name} has no preset {preset!r}. Choose from {', '.join(known)}.")
    schedules = _SCHEDULES.get((name, preset), {})
    changes = _MODELS.get(name, {}).get(data, {}) | schedules.get(data, schedules.get("", {}))
    return (kind() if preset == "fast" else kind.paper()).replace(**changes)
