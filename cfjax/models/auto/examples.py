"""What the network learns from: shortlists, their columns, and which items were taken next."""

from typing import Any, NamedTuple

import numpy as np

from cfjax._backend.native.descent import QUANTUM
from cfjax.evaluation.lists import holds
from cfjax.models.auto.blend import PEOPLE_A_PIECE, Terms, in_pieces
from cfjax.models.auto.holdouts import Questions
from cfjax.models.auto.network import Network
from cfjax.models.auto.people import People
from cfjax.scoring.histories import Histories

_WIDTH = 64  # candidates kept of a shortlist, or twice that with the person's own items


class Examples(NamedTuple):
    """A sample of each shortlist that holds an answer.

    Attributes:
      columns: [examples, width, names], standardised and kept as bytes.
      gains: [examples, tasks, width]: each answer's worth among new items and, if the log has
        repeats, among all.
      logs: likewise, the logarithm of how many wrong items each stands for.
    """

    users: np.ndarray
    columns: np.ndarray
    gains: np.ndarray
    logs: np.ndarray


def starting_network(terms: Terms, histories: Histories, repeats: bool) -> Network:
    """The columns' scales, measured on some shortlists, and the terms' own starting weights."""
    some = np.flatnonzero(np.diff(histories.events.starts))
    people = People(histories.take(some[:: len(some) // 256 + 1]), terms.view)
    items = _shortlists(terms, people, repeats)[0]
    values = terms.values(people, items)[:, items >= 0]
    values = values if values.size else np.zeros((len(values), 1), np.float32)
    sizes = np.array([np.median(abs(row[row != 0][::7])) if row.any() else 1 for row in values])
    soft = np.arcsinh(values / sizes[:, None])
    mean, spread = soft.mean(1), np.maximum(soft.std(1), 0.1)
    low, high = (np.full(len(mean), sign * 127 * QUANTUM) for sign in (-1, 1))
    linear = np.concatenate([each.starting_weights() for each in terms.columns.values()])
    parts: Any = ([sizes, mean, spread, low, high], linear, np.zeros((len(mean), 0)), [], [])
    return Network(terms.names, *(np.asarray(part, np.float32) for part in parts))


def _shortlists(terms: Terms, people: People, repeats: bool) -> tuple[np.ndarray, np.ndarray]:
    """The items, and each place's rank within the unseen or the person's own."""
    parts = [terms.unseen(people), *([terms.seen(people)] if repeats else [])]
    return np.hstack(parts), np.concatenate([np.arange(part.shape[1]) for part in parts])


def examples_of(
    terms: Terms, network: Network, questions: Questions, repeats: bool
) -> list[Examples]:
    """Keeps the answers and a sample of the rest, in which early proposals are likelier."""
    width = _WIDTH * (1 + repeats)

    def sampled(piece: np.ndarray, histories: Histories) -> Examples | None:
        items, ranks = _shortlists(terms, People(histories, terms.view), repeats)
        hits = holds(questions.answers[piece], np.arange(len(items))[:, None], items)
        if not len(rows := np.flatnonzero(hits.any(1))):
            return None
        items, hits, histories = items[rows], hits[rows], histories.take(rows)
        random = np.random.default_rng(piece[0] // PEOPLE_A_PIECE)
        places, logs = _sample(items >= 0, hits, ranks, width, random)
        items, hits = (np.take_along_axis(a, places, 1) for a in (items, hits))
        items, hits = np.where(logs > -np.inf, items, -1), hits & (logs > -np.inf)
        new = (places < [*np.flatnonzero(ranks == 0), len(ranks)][1]) & (items >= 0)
        counted = np.stack([new, items >= 0][: 1 + repeats], 1)
        gains = (hits[:, None] & counted) * np.exp(logs)[:, None]
        # Recall counts each person once, and a likelihood each item. This lies between the two.
        gains /= np.maximum(gains.sum(2, keepdims=True), 1) ** 0.8
        logs = np.where(counted & ~hits[:, None], logs[:, None], -1e4)
        columns = network.standardised(terms.values(People(histories, terms.view), items))
        arrays = (_as_bytes(columns), gains.astype("f"), logs.astype("f"))
        return Examples(questions.users[piece[rows]], *arrays)

    pieces = in_pieces(questions.histories, sampled) if len(questions.users) else []
    return [each for each in pieces if each]


def _as_bytes(columns: np.ndarray) -> np.ndarray:
    """With a column of ones, and padded to whole registers."""
    names = columns.shape[2]
    small = np.zeros((*columns.shape[:2], -(-(names + 1) // 16) * 16), np.int8)
    small[..., :names], small[..., names] = np.rint(columns / QUANTUM).clip(-127, 127), 1 / QUANTUM
    return small


def _sample(
    present: np.ndarray, hits: np.ndarray, ranks: np.ndarray, width: int, random: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling: `width` places a row, and the log of how many each stands for."""
    odds = np.where(hits, 3 * width / hits.sum(1, keepdims=True), 10 / (ranks + 20)) * present
    odds = np.pad(odds, ((0, 0), (0, max(width + 1 - odds.shape[1], 0))))
    priorities = odds / (1 - random.random(odds.shape))
    order = np.argsort(-priorities, 1, kind="stable")
    bar, kept = np.take_along_axis(priorities, order[:, width, None], 1), order[:, :width]
    odds = np.take_along_axis(odds, kept, 1)
    logs = np.where(odds > 0, np.log(np.maximum(bar / np.maximum(odds, 1e-9), 1)), -np.inf)
    return np.minimum(kept, present.shape[1] - 1), logs
