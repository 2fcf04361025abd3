"""Each term's columns, against dense float64 formulas on a small log."""

import numpy as np
import pandas as pd
import pytest

import cfjax
from cfjax import terms
from cfjax.models.auto.fitting import Fitting
from cfjax.models.auto.people import People
from cfjax.scoring import Context, Histories
from tests.oracles import assert_close

USERS, ITEMS = 40, 24


@pytest.fixture(scope="module")
def log():
    """Visits of three rows each, with repeats. Row order is the order of events."""
    random = np.random.default_rng(0)
    users = random.permutation(np.arange(150) % USERS).repeat(3)
    rows = {"user": users, "item": random.integers(ITEMS, size=450)}
    return pd.DataFrame(rows | {"time": np.arange(450) // 3 * 100})


def columns(log, term, items=None, **settings):
    """{name: [users, items]}, and the view. Items come twice, and then padding."""
    data = cfjax.read(log)
    context = Context(attributes=items and cfjax.data.read_attributes(items).reindex(data.items))
    fitting = Fitting(cfjax.Auto(terms=(term,), **settings), data, context)
    fitted = fitting.terms(data)
    asked = np.tile(np.r_[:ITEMS, :ITEMS, -1], (USERS, 1)).astype(np.int32)
    values = fitted.values(People(Histories.of(data), fitted.view), asked)
    np.testing.assert_array_equal(values[..., :ITEMS], values[..., ITEMS:-1])
    names = (name.split(": ")[1] for name in fitted.names)
    return dict(zip(names, values[..., :ITEMS], strict=True)), fitted.view


def table(log, weights):
    total = np.zeros((USERS, ITEMS))
    np.add.at(total, (log.user, log.item), weights)
    return total


def signals(log, span):
    place = log.groupby("user").cumcount(ascending=False)
    age = (log.groupby("user").time.transform("max") - log.time) / (5e-5 * span)
    faded = {
        "last few": np.exp(-place / 2.5),
        "last dozen": np.exp(-place / 12),
        "last": place == 0,
    }
    faded |= {"recent": (1 + age) ** -0.5, "visit": 1 / (1 + age**2)}
    tables = {name: table(log, weights) for name, weights in faded.items()}
    whole = np.log2(1 + table(log, 1))
    shares = {name: each / each.sum(1, keepdims=True) for name, each in tables.items()}
    return shares | {"all": whole / whole.sum(1, keepdims=True) ** 0.5}


def off_diagonal(matrix):
    return matrix * (1 - np.eye(len(matrix)))


@pytest.mark.parametrize(
    ("name", "by_gap", "forward"),
    [
        ("just after", np.exp(-np.arange(3)), True),
        ("soon before", np.exp(-np.arange(20) / 10), False),
    ],
)
def test_transitions(log, name, by_gap, forward):
    found, view = columns(log, terms.Transitions(), holdout="last")
    counts, mass = np.zeros((ITEMS, ITEMS)), table(log, 1).sum(0) + 1
    for _, own in log.groupby("user"):
        for gap, weight in enumerate(by_gap, 1):
            first, then = own.iloc[:-gap].to_numpy(), own.iloc[gap:].to_numpy()
            wait = (then[:, 2] - first[:, 2]) / (1e-3 * view.span)
            np.add.at(counts, (first[:, 1], then[:, 1]), weight * (1 + wait) ** -0.125)
    graph = off_diagonal(counts if forward else counts.T) * mass[:, None] ** -0.6 * mass**-0.4
    for signal, history in signals(log, view.span).items():
        assert_close(found[f"{name}, {signal}"], history @ graph)


def test_neighbours_and_the_spectrum(log):
    liked, history = np.sign(table(log, 1)), signals(log, 1)["all"]
    damped = liked * liked.sum(1, keepdims=True) ** -0.25
    norms = np.sqrt((damped**2).sum(0) + 3 * (damped[liked > 0] ** 2).mean())
    cosines, degrees = off_diagonal(damped.T @ damped / norms / norms[:, None]), liked.sum(0)
    found = columns(log, terms.Neighbours(), use_order=False)[0]
    assert_close(found["near, rare"], history / np.sqrt(degrees) @ cosines)
    vectors = np.linalg.svd(liked / np.sqrt(np.outer(liked.sum(1), degrees)))[2][8:16].T
    band = history / np.sqrt(degrees) @ vectors @ vectors.T * np.sqrt(degrees)
    assert_close(columns(log, terms.Spectrum(), use_order=False)[0]["band 4, all"], band, 1e-3)


def test_similar_users(log):
    liked = np.sign(table(log, 1))
    rarity = (liked.sum(0) / liked.sum(0).mean()) ** -0.25
    cosines = signals(log, 1)["all"] * rarity @ liked.T / np.sqrt(liked.sum(1))
    assert_close(columns(log, terms.SimilarUsers())[0]["cosine to the power 2"], cosines**2 @ liked)


def test_similar_moments(log):
    found = columns(log, terms.SimilarMoments(), holdout="last")[0]["next of all"]
    expected, sequences = np.zeros((USERS, ITEMS)), log.groupby("user").item.agg(list)
    for user, own in sequences.items():
        for place, anchor in enumerate(list(dict.fromkeys(own[::-1]))[:6]):
            nexts = [
                s[at + 1 : at + 11] for s in sequences for at in range(len(s)) if s[at] == anchor
            ]
            for following in nexts:
                for gap, item in enumerate(each for each in following if each not in own):
                    expected[user, item] += np.exp(-place - gap) / (len(nexts) + 1)
    assert_close(found, expected)


def test_trends_and_repeats(log):
    later = (log.time.to_numpy() > log.time.to_numpy()[:, None]).mean(1)
    trend = table(log, 0.5 ** (later / 0.03)).sum(0)
    assert_close(columns(log, terms.Trend())[0]["half-life 0.03"], np.tile(trend, (USERS, 1)))
    found, view = columns(log, terms.Repeat())
    visits_ago = log.groupby("user").time.rank(method="dense", ascending=False) - 1
    assert_close(found["count"], table(log, 1))
    assert_close(found["share of the last visits"], table(log, 0.4 * 0.6**visits_ago))
    ago = (log.time.max() - log.time) / view.span
    assert_close(found["count, fading fast"], table(log, 0.5 ** (ago / 0.05)))


def test_a_next_item_trend_counts_nothing_after_the_persons_last_event(log):
    found = columns(log, terms.Trend(), holdout="last")[0]["half-life 0.3"]
    for user, now in log.groupby("user").time.max().items():
        past = log[log.time <= now]
        later = (past.time.to_numpy() > past.time.to_numpy()[:, None]).sum(1) / len(log)
        assert_close(found[user], table(past, 0.5 ** (later / 0.3)).sum(0), 0.02)


def test_attributes(log):
    items = {"item_id": list(range(ITEMS))}
    items |= {
        "colour": [f"c{n % 3}" for n in range(ITEMS)],
        "size": [f"s{n // 10}" for n in range(ITEMS)],
    }
    has = np.hstack([np.eye(3)[np.arange(ITEMS) % 3], np.eye(3)[np.arange(ITEMS) // 10]])
    tokens = has * np.log(1 + ITEMS / (has.sum(0) + 1))
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    found, view = columns(log, terms.Attributes(), items)
    assert_close(found["last few"], signals(log, view.span)["last few"] @ tokens @ tokens.T)
