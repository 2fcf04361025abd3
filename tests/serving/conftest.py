import functools

import numpy as np
import pandas as pd
import pytest

import cfjax
from cfjax.scoring import Embeddings

DAY = 86_400


class RandomTables(cfjax.Model):
    """Ends as a trained model does, without the compilation."""

    dim: int = 8

    def fit(self, data, context):
        table = np.random.default_rng(0).normal(size=(sum(data.shape), self.dim)).astype("f")
        context.notes["params"] = {"table": table, "encoder": {"change": np.ones(3, "f")}}
        return Embeddings(*np.split(table, [len(data.users)])).fitted(data)


class Overlap(cfjax.Scorer):
    """A scorer of a user's own, with only what is required."""

    vectors_: np.ndarray = cfjax.array("items", "dim")
    power: float = cfjax.static()

    def scores(self, users, histories):
        return self.power * self.vectors_ @ (histories.likes.to_scipy() @ self.vectors_).T


class Mine(cfjax.Model):
    power: float = 2.0

    def fit(self, data, context):
        return Overlap(np.random.default_rng(1).normal(size=(len(data.items), 4)), self.power)


MODELS = {
    "auto": cfjax.Auto,
    "tables": RandomTables,
    "gfcf": lambda: cfjax.GFCF(rank=8),
    "chebycf": lambda: cfjax.ChebyCF(rank=8),
    "itemknn": cfjax.ItemKNN,
    "ials": lambda: cfjax.IALS(dim=16),
    "popular": cfjax.Popular,
    "trending": cfjax.Trending,
    "buyagain": cfjax.BuyAgain,
    "mine": Mine,
}


@pytest.fixture(scope="session")
def orders():
    """Timed orders with tastes, repeats and returns: 300 users and 400 items over 100 days."""
    random = np.random.default_rng(0)
    users = random.integers(300, size=6000)
    items = (users % 8 * 50 + random.geometric(0.03, 6000)) % 400
    return pd.DataFrame(
        {
            "user_id": [f"u{each}" for each in users],
            "item_id": [f"i{each}" for each in items],
            "time": 1_700_000_000 + np.sort(random.integers(100 * DAY, size=6000)),
            "quantity": random.choice([-1, 1, 2], 6000, p=[0.03, 0.8, 0.17]),
        }
    )


@pytest.fixture(scope="session")
def catalogue():
    """Two items have no events, some have no brand, and one category is rare."""
    numbers = np.arange(402)
    return pd.DataFrame(
        {
            "item_id": [f"i{each}" for each in numbers],
            "category": np.where(numbers % 97 == 5, "rare", [f"c{n // 100}" for n in numbers]),
            "brand": [None if each % 10 == 0 else f"b{each % 7}" for each in numbers],
            "tags": [f"t{each % 3}|t{3 + each % 5}" for each in numbers],
        }
    )


@pytest.fixture(scope="session")
def fit(orders, catalogue):
    """Each model of `MODELS`, fitted once to the first 5,500 orders."""
    data = cfjax.read(orders[:5500])
    return functools.cache(lambda name: cfjax.fit(data, MODELS[name](), items=catalogue))


@pytest.fixture(params=MODELS)
def fitted(request, fit):
    return fit(request.param)


@pytest.fixture
def gfcf(fit):
    return fit("gfcf")


@pytest.fixture(scope="session")
def log():
    return lambda *pairs: pd.DataFrame(pairs, columns=["user", "item"])
