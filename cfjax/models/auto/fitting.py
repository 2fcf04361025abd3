"""Fits `Auto`: build the terms without some pairs, learn their weights on those, and rebuild."""

import math
from typing import Any

import jax
import numpy as np

from cfjax._backend.mesh import Devices
from cfjax.data import Interactions
from cfjax.evaluation.holdout import Holdout
from cfjax.graph import Graph, degree_power, normalise
from cfjax.graph.neighbours import cosine_neighbours
from cfjax.graph.spectral import truncated_svd
from cfjax.models import GFCF, Auto, FilterModel
from cfjax.models.auto.blend import Blend, Weights
from cfjax.models.auto.model import Plan
from cfjax.models.auto.terms import Terms, damped, embedding_term
from cfjax.models.auto.weights import Examples, fitted_weights, starting_weights
from cfjax.models.base import Params
from cfjax.scoring.model import Context
from cfjax.scoring.ranking import Scorer
from cfjax.scoring.scorers import LowRank
from cfjax.training import train

_FEWEST_USERS = 100  # with fewer, learned weights would be noise
_MOST_SCORED = 2000
_REFIT_SHARE = 0.3  # of an embedding's steps, from where it stopped


def fit_auto(
    model: Auto, data: Interactions, seed: int, devices: Devices, progress: bool
) -> tuple[Scorer, dict[str, Any]]:
    """The scorer, and a report of what was chosen."""
    plan = model.plan(data.matrix)
    holdout = Holdout.of(data, model.holdout, plan.users, seed)
    if len(holdout.users) < _FEWEST_USERS:
        return _untuned(data, holdout, seed)
    options: dict[str, Any] = {"seed": seed, "devices": devices, "progress": progress}
    terms, tables = _terms(plan, holdout.train, [None] * len(plan.embeddings), **options)
    examples = Examples.of(terms, holdout.train.matrix, holdout.truth, holdout.users)
    if not examples.gains.any():
        return _untuned(data, holdout, seed)
    start = starting_weights(terms, examples, seed)
    examples = examples._replace(values=jax.jit(Weights.standardised)(start, examples.values))
    rows, scored = np.arange(len(holdout.users)), min(len(holdout.users) // 4, _MOST_SCORED)
    # The reported score is of users whom its weights never saw.
    trial = Blend(terms, fitted_weights(start, examples, rows[scored:], seed))
    report = _report(trial, holdout, holdout.users[:scored])
    weights = fitted_weights(start, examples, rows, seed)
    report |= {"chosen": _described(plan), "weights": _slopes(terms, weights, examples)}
    del terms, examples, trial, holdout
    return Blend(_terms(plan, data, tables, **options)[0], jax.device_put(weights)), report


def _terms(
    plan: Plan, data: Interactions, tables: list[Any], seed: int, **options: Any
) -> tuple[Terms, list[Params]]:
    """The terms, and each embedding's parameters. It carries on from those in `tables`."""
    data = damped(data)
    trained = [
        _embedding(model, data, table, seed=seed, **options)
        for model, table in zip(plan.embeddings, tables, strict=True)
    ]
    vectors = truncated_svd(
        normalise(data.matrix, 0.5, 0.5, np.float32),
        plan.rank,
        seed=seed,
        tolerance=0.1,  # a band sums many vectors, so no one of them need be exact
        progress=options["progress"],
    ).vectors
    neighbours = cosine_neighbours(data.matrix, plan.neighbours, seed)
    terms = Terms.of(data.matrix, plan.two_hop, *neighbours, vectors, [term for term, _ in trained])
    return terms, [params for _, params in trained]


def _embedding(
    model: FilterModel, data: Interactions, earlier: Params | None, **options: Any
) -> tuple[LowRank, Params]:
    if earlier is not None:
        model = model.replace(steps=math.ceil(_REFIT_SHARE * model.steps))
        options["start"] = lambda _: earlier
    trained = train(model, data, **options)
    # h(Ã) = Ã g(Ã), so a user's vector is the sum of g(Ã) E over their normalised history.
    graph = Graph.from_interactions(data)
    before = np.asarray(model.filter().over_x()(graph, trained.params["table"]))[graph.num_users :]
    encoder = degree_power(data.matrix.sum(0), -0.5).astype(np.float32)[:, None] * before
    return jax.jit(embedding_term)(encoder, trained.scorer.items), trained.params


def _untuned(data: Interactions, holdout: Holdout, seed: int) -> tuple[Scorer, dict[str, Any]]:
    """GF-CF with a rank that a small log can support; its published 256 would overfit."""
    rank = min(math.sqrt(len(data)) / 6, min(data.shape) / 16, len(holdout.users))
    model = GFCF(rank=max(round(rank), 1))
    report: dict[str, Any] = {
        "chosen": f"GF-CF of rank {model.rank}, as there is too little to tune on"
    }
    if len(holdout.users):
        report |= _report(model.fit(holdout.train, Context(seed)), holdout, holdout.users)
    return model.fit(data, Context(seed)), report


def _report(scorer: Scorer, holdout: Holdout, users: np.ndarray) -> dict[str, Any]:
    return holdout.report(holdout.score(scorer, users), users)


def _described(plan: Plan) -> str:
    parts = ["two-hop filters"] * plan.two_hop
    parts += [f"{plan.rank} singular vectors", f"{plan.neighbours} neighbours an item"]
    parts += [f"{each.dim} columns of {type(each).__name__}" for each in plan.embeddings]
    return f"a blend of {', '.join(parts[:-1])} and {parts[-1]}"


def _slopes(terms: Terms, weights: Weights, examples: Examples) -> dict[str, float]:
    """The score's mean change for one standard deviation of each term."""
    x = np.asarray(examples.values)[:200][examples.items[:200] >= 0]
    active = (x @ weights.inner + weights.bias > 0).mean(0)
    slopes = weights.linear + weights.inner @ (active * weights.outer)
    return dict(zip(terms.names, slopes.astype(float).round(3).tolist(), strict=True))
