"""Fits `Auto`: build the terms before each holdout, learn from what follows, and rebuild."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax._base.progress import progress_bar
from cfjax.data import Interactions
from cfjax.evaluation.holdout import has_order, holdout_for
from cfjax.models.auto import report
from cfjax.models.auto.blend import Blend, Terms
from cfjax.models.auto.examples import Examples, examples_of, starting_network
from cfjax.models.auto.holdouts import FEWEST_EXAMPLES, Questions, Round, rounds
from cfjax.models.auto.learning import fitted_members
from cfjax.models.auto.model import Auto
from cfjax.models.auto.network import Network
from cfjax.models.auto.people import View, without_order
from cfjax.models.auto.term import Past, Whole
from cfjax.models.trending import Trending
from cfjax.scoring.histories import Histories
from cfjax.scoring.model import Context

_EFFORT = {"low": 0.3, "medium": 1, "high": 2}
_SHORTLIST = {"low": 128, "medium": 255, "high": 383}  # with the ordinary item, whole tiles
_OWN_ITEMS = 100
_STILL_FRESH = 1.25  # a warm start keeps the weights until the log has grown by this factor


class Fitting:
    """One fit. Its plan follows the effort and the log's size, and never a clock."""

    def __init__(self, model: Auto, data: Interactions, context: Context) -> None:
        self.model, self.data, self.context = model, data, context
        self.by, self.effort = holdout_for(data, model.holdout), _EFFORT[model.effort]
        self.ordered = model.use_order and (self.by == "last" or has_order(data))
        lean = model.is_lean(data.events.size, data.shape[1])
        self.whole = Whole.of(data, self.by, self.ordered, lean)
        self.carried: dict[Any, Any] = {}
        self.advance: Callable[[], Any] = lambda: None

    def run(self) -> tuple[Blend, dict[str, Any]]:
        """The scorer, and a report of what was chosen."""
        network, found = self._earlier()
        holdouts = rounds(self.data, self.by, self.effort)
        stages = len(self.model.terms) * (1 if network else len(holdouts) + 1)
        with progress_bar("Fitting Auto", stages, "terms", shown=self.context.progress) as bar:
            self.advance = bar.update
            terms = network and self.terms(self.data)
            if not (network and terms and network.names == terms.names):
                self.carried.clear()
                network, found = self._learned(holdouts)
            terms = terms or self.terms(self.data)
        network = network or starting_network(terms, Histories.of(self.data), self.whole.repeats)
        _check_names(network, terms)
        cold = Trending().fit(self.data, self.context.for_part()) if self.whole.timed else None
        return Blend(terms, network, cold), found | report.described(terms, network)

    def _earlier(self) -> tuple[Network | None, dict[str, Any]]:
        """A warm start's weights and report, if they were learned for this use and lately."""
        if (previous := self.context.options.get("warm_start")) is None:
            return None, {}
        if (network := getattr(previous.scorer, "network", None)) is None:
            raise InputError(f"Auto cannot start from {previous.model_name}. Leave warm_start out.")
        found = previous.tuning
        grown = self.whole.events / found.get("learned_from", math.inf)
        fresh = found.get("learned_for") == self.by and 1 / _STILL_FRESH < grown < _STILL_FRESH
        return (network, found | {"kept_weights": True}) if fresh else (None, {})

    def terms(self, data: Interactions) -> Terms:
        """The model's terms, fitted to the log or to a part of it."""
        if not self.ordered and data.ordered:
            events = without_order(Histories.of(data)).events
            data = dataclasses.replace(data, events=events, ordered=False, ticks_per_second=None)
        times = data.events.times if self.whole.timed and self.by == "time" else None
        degrees = np.bincount(data.matrix.indices, minlength=data.shape[1]).astype(np.float32)
        end, fades = (
            None if times is None else int(times.max()),
            self.ordered and self.by != "random",
        )
        reading = (self.ordered, self.whole.span, end, 256 if fades else 4096, fades)
        view = View(degrees, np.ones_like(degrees), *reading)
        past = Past(data, self.context, view, self.by, self.model.effort, self.whole, self.carried)
        if end is not None:
            lately = np.bincount(past.likes.items, np.exp2(past.lateness / -0.05), len(degrees))
            view.lift[:] = np.sqrt((lately + 0.1) / (degrees + 1))
        columns = {}
        for name, term in self.model.named_terms().items():
            if (fitted := term.fit(past)) is not None:
                columns[name] = fitted
            self.advance()
        if not columns:
            raise InputError("None of Auto's terms applies to this log.")
        shortlist = min(_SHORTLIST[self.model.effort], len(degrees))
        return Terms(
            columns, view, shortlist, max(shortlist * 7 // 15, min(shortlist, 60)), _OWN_ITEMS
        )

    def _learned(self, holdouts: list[Round]) -> tuple[Network | None, dict[str, Any]]:
        """The network and its validation; nothing if the log is too small to hold anything out."""
        examples: list[Examples] = []
        start, repeats = None, self.whole.repeats
        scored: list[tuple[Questions, Terms]] = []
        # One period's score says too little about the next's, so three late cuts are pooled.
        pooled = holdouts[:: -(len(holdouts) // 7 + 1)][: 3 if self.by == "time" else 1]
        for make in holdouts:
            if self.by in ("random", "order"):
                self.carried.clear()  # the round before trained on what this one holds out
            made, questions = make()
            if not len(made.users):
                continue
            holdout, terms, asked = made, self.terms(made.train), questions[-1]
            start = start or starting_network(terms, asked.histories, repeats)
            _check_names(start, terms)
            scored += [(asked, terms)] * (make in pooled)
            for each in questions:
                examples += examples_of(terms, start, each, repeats)
        if start is None:
            return None, {}
        count, members = sum(len(each.users) for each in examples), [start]
        if count >= FEWEST_EXAMPLES:
            members = fitted_members(start, examples, self.context.seed, self.effort)
        found = {"learned_for": self.by, "learned_from": self.whole.events, "examples": count}
        return Network.mean_of(members), found | report.validated(holdout.by, scored, members)


def _check_names(network: Network, terms: Terms) -> None:
    if differ := set(network.names) ^ set(terms.names):
        raise InputError(
            f"A term must give every holdout the same columns, unlike {min(differ)!r}."
        )
