"""Fits `Auto`: build the terms before each holdout, learn from what follows, and rebuild."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cfjax._base.errors import InputError
from cfjax._base.progress import progress_bar
from cfjax.data import Interactions
from cfjax.data.events import ranges, starts_of
from cfjax.evaluation.holdout import HORIZON, Holdout, has_order, holdout_for
from cfjax.graph.rows import Rows
from cfjax.models.auto import report
from cfjax.models.auto.blend import Blend, Terms
from cfjax.models.auto.examples import Examples, Questions, examples_of, starting_network
from cfjax.models.auto.model import HUGE, Auto
from cfjax.models.auto.network import Network
from cfjax.models.auto.people import View, without_order
from cfjax.models.auto.term import Past, Size
from cfjax.scoring.histories import Histories
from cfjax.scoring.model import Context

_EFFORT = {"low": 0.3, "medium": 1, "high": 2}
QUESTIONS, SHORTLIST, PROPOSALS, CUTS, WIDTH = 40_000, 250, 120, 0, 64
_MOST_CUTS = 14
_FEWEST_EXAMPLES = 30  # with fewer, learned weights would be noise
_STILL_FRESH = 1.25  # a warm start keeps the weights until the log has grown by this factor


class Fitting:
    """One fit. Its plan follows the effort and the log's size, and never a clock."""

    def __init__(self, model: Auto, data: Interactions, context: Context) -> None:
        self.model, self.data, self.context = model, data, context
        self.by, self.effort = holdout_for(data, model.holdout), _EFFORT[model.effort]
        self.ordered = model.use_order and (self.by == "last" or has_order(data))
        self.carried: dict[Any, Any] = {}
        events, self.span = data.events, 1.0
        timed = (
            self.ordered and events.times is not None and events.times.min() < events.times.max()
        )
        if timed:
            sample = events.times[:: events.size // 100_000 + 1]
            self.span = float(np.ptp(np.quantile(sample, [0.01, 0.99])) or np.ptp(events.times))
        likes = int(np.count_nonzero(events.likes))
        kinds = np.bincount(events.kinds) if events.kinds is not None else np.zeros(0)
        kinds = np.argsort(-kinds, kind="stable")[: np.count_nonzero(kinds)].tolist()
        rated = events.values is not None and np.nanmin(events.values) < np.nanmax(events.values)
        marked = bool(likes < events.size or len(kinds) > 1 or rated)
        facts = (
            bool(timed),
            1 - len(data) / likes,
            marked,
            tuple(kinds),
            likes > HUGE[model.effort],
        )
        self.whole = Size(likes, len(data), *facts)

    def run(self) -> tuple[Blend, dict[str, Any]]:
        """The scorer, and a report of what was chosen."""
        earlier = self._earlier()
        with progress_bar("Fitting Auto", None, "stages", shown=self.context.progress) as self.bar:
            terms = self.terms(self.data) if earlier else None
            if earlier and terms and earlier[0].names == terms.names:
                network, found = earlier
            else:
                network, found = self._learned()
                terms = terms or self.terms(self.data)
        if network is None:
            network = self._start(terms, Histories.of(self.data))
        _check_names(network, terms)
        return Blend(terms, network, self._cold()), found | report.described(terms, network)

    def _earlier(self) -> tuple[Network, dict[str, Any]] | None:
        """A warm start's weights and report, if they were learned for this use and lately."""
        if (previous := self.context.options.get("warm_start")) is None:
            return None
        if (network := getattr(previous.scorer, "network", None)) is None:
            raise InputError(f"Auto cannot start from {previous.model_name}. Leave warm_start out.")
        found = previous.tuning
        grown = self.whole.events / found.get("learned_from", math.inf)
        fresh = found.get("asked") == self.by and 1 / _STILL_FRESH < grown < _STILL_FRESH
        return (network, found) if fresh else None

    def terms(self, data: Interactions) -> Terms:
        """The model's terms, fitted to the log or to a part of it."""
        if not self.ordered and data.ordered:
            events = without_order(Histories.of(data)).events
            data = dataclasses.replace(data, events=events, ordered=False, ticks_per_second=None)
        end = int(data.events.times.max()) if self.whole.timed and self.by == "time" else None
        degrees = np.bincount(data.matrix.indices, minlength=data.shape[1]).astype(np.float32)
        view = View(
            degrees, degrees**0, self.ordered, self.span, end, 256 if self.ordered else 4096
        )
        past = Past(data, self.context, view, self.by, self.model.effort, self.whole, self.carried)
        if end is not None:
            lately = np.bincount(past.likes.items, np.exp2(past.lateness / -0.05), len(degrees))
            view.lift[:] = ((lately + 0.1) / (degrees + 1)) ** LIFT
        columns = {}
        for name, term in self.model.named_terms().items():
            if (fitted := term.fit(past)) is not None:
                columns[name] = fitted
            self.bar.update()
        if not columns:
            raise InputError("None of Auto's terms applies to this log.")
        share = 0.5 if self.model.effort == "low" or self.whole.huge else 1
        return Terms(columns, view, int(SHORTLIST * share), int(PROPOSALS * share), 100)

    def _cold(self) -> Any:
        from cfjax.models.trending import Trending

        return Trending().fit(self.data, self.context.for_part()) if self.whole.timed else None

    @property
    def _repeats(self) -> bool:
        return self.whole.repeats >= 0.002 and self.by in ("time", "last")

    def _start(self, terms: Terms, histories: Histories) -> Network:
        warm = np.flatnonzero(np.diff(histories.events.starts))
        return starting_network(terms, histories.take(warm[:: len(warm) // 256 + 1]), self._repeats)

    def _holdouts(self) -> Iterator[tuple[Holdout, list[Questions]]]:
        """Each holdout with its questions. The last is the most like the use."""
        data, wanted = self.data, int(QUESTIONS * self.effort)
        # Fewer holdouts as each costs more.
        most = int(np.clip(self.effort * 4e6 / self.whole.events, 1, 6 * self.effort))
        by = self.by
        if by == "time":
            latest = Holdout.at_cut(data, 1 - HORIZON)
            by = by if len(latest.users) >= _FEWEST_EXAMPLES else "last"  # too few come back
        if by == "time":
            # Where few come back after a cut, more cuts make up for it.
            cuts = min(wanted / 4 / len(latest.users), self.whole.events / 14_000 * self.effort)
            cuts = int(np.clip(round(cuts), min(most, 3), min(4 * most, _MOST_CUTS)))
            for cut in reversed(range(cuts)):
                share = 1 - HORIZON - cut * min(0.06, 0.42 / cuts)
                holdout = Holdout.at_cut(data, share) if cut else latest
                yield holdout, [_asked(holdout, wanted // cuts)]
        elif by == "last":
            lengths = np.diff(data.matrix.indptr)
            each = int(np.clip(min(wanted / len(lengths), lengths.mean() / 12), 1, 12))
            rounds = int(np.clip(round(wanted / each / len(lengths) + 0.3), 1, min(most, 3)))
            for done in reversed(range(rounds)):
                holdout = Holdout.of_last(data, each * (done + 1), each * done)
                users = holdout.users[: wanted // each]
                steps = [_next_items(data, holdout, users, step) for step in range(each)]
                yield (
                    holdout._replace(truth=Holdout.of_last(data, each, each - 1).truth)
                    if not done and each > 1
                    else holdout,
                    steps,
                )
        else:
            rounds = int(np.clip(wanted / 4 / data.shape[0], 1, min(most, 4)))
            for seed in range(rounds):  # the same whatever the fit's seed, which steadies it
                self.carried.clear()  # the round before trained on what this one holds out
                holdout = Holdout.of_share(data, by, wanted, seed)
                yield holdout, [_asked(holdout, wanted // 2)]

    def _learned(self) -> tuple[Network | None, dict[str, Any]]:
        examples: list[Examples] = []
        start = None
        for holdout, questions in self._holdouts():
            if not len(holdout.users):
                continue
            terms = self.terms(holdout.train)
            start = start or self._start(terms, questions[0].histories)
            _check_names(start, terms)
            for each in questions:
                if len(each.users):
                    examples += examples_of(
                        terms, start, each, self._repeats, WIDTH * (1 + self._repeats)
                    )
            latest = holdout, terms
        if start is None:
            return None, {}
        count, members = sum(len(each.users) for each in examples), [start]
        if DUMP is not None:
            DUMP.update(start=start, examples=list(examples))
        if count >= _FEWEST_EXAMPLES:
            from cfjax.models.auto.learning import fitted_members

            members = fitted_members(start, examples, self.context.seed, self.effort)
        found = {"asked": self.by, "learned_from": self.whole.events, "examples": count}
        return Network.mean_of(members), found | report.validated(*latest, members, self._cold)


DUMP, LIFT, STEP = None, 0.5, 0.06


def _check_names(network: Network, terms: Terms) -> None:
    if differ := set(network.names) ^ set(terms.names):
        raise InputError(
            f"A term must give every holdout the same columns, unlike {min(differ)!r}."
        )


def _asked(holdout: Holdout, most: int) -> Questions:
    users = holdout.users[:most]
    return Questions(users, Histories.of(holdout.train, users), holdout.later[users])


def _next_items(data: Interactions, holdout: Holdout, users: np.ndarray, step: int) -> Questions:
    """Each user's next like, after `step` held-out events. The graphs have seen none of those."""
    events = data.events
    ends = events.starts[users] + np.diff(holdout.train.events.starts)[users] + step
    kept = ends < events.starts[users + 1]
    kept[kept] = events.likes[ends[kept]]
    users, ends = users[kept], ends[kept]
    firsts = events.starts[users]
    histories = Histories.of(data).runs(starts_of(ends - firsts), ranges(firsts, ends))
    answers = Rows.of_lists(events.items[ends, None], np.ones((len(ends), 1), "f"), data.shape[1])
    return Questions(users, histories, answers.to_scipy())
