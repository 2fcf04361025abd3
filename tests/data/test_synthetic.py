import numpy as np
import pytest

from cfjax._base.errors import InputError
from cfjax.data import (
    load_benchmark,
    synthetic,
    synthetic_attributes,
    synthetic_log,
    synthetic_names,
    synthetic_shop,
)


@pytest.mark.parametrize(
    "size", [(1, 1, 1), (3, 3, 9), (50, 7, 50), (40, 30, 900), (300, 999, 6000)]
)
def test_any_size_is_exact(size, monkeypatch):
    monkeypatch.setattr(synthetic, "_BLOCK_PAIRS", 500)
    shop = synthetic_shop(*size)
    assert (*shop.shape, len(shop)) == size
    shop.matrix.check_format()
    assert shop.matrix.has_canonical_format
    assert np.diff(shop.matrix.indptr).min() >= 1
    assert len(shop.times) == len(shop)


def test_the_default_is_seeded_and_labelled():
    shop = synthetic_shop()
    assert (*shop.shape, len(shop)) == (2000, 1000, 40_000)
    assert "synthetic" in repr(shop)
    assert shop.fingerprint() == synthetic_shop().fingerprint()
    assert shop.fingerprint() != synthetic_shop(seed=1).fingerprint()


def test_popularity_is_skewed_but_taste_matters_more():
    benchmark = load_benchmark("synthetic")
    train, test = benchmark.train.matrix, benchmark.test.matrix.toarray()
    sales = train.sum(axis=0)
    assert np.sort(sales)[-100:].sum() > 0.3 * sales.sum()

    def hits(scores):
        top = np.argpartition(np.where(train.toarray(), np.inf, -scores), 20)[:, :20]
        return np.take_along_axis(test, top, axis=1).sum()

    assert hits(train @ (train.T @ train).toarray()) > 2 * hits(sales)


@pytest.mark.parametrize("items", [1, 1000, 5000])
def test_every_item_has_its_own_name(items):
    names = synthetic_names(items)
    assert list(names) == synthetic_shop(2, items).items.ids.tolist()
    assert len(set(names.values())) == items


def test_names_show_the_planted_tastes():
    shop, names = synthetic_shop(), synthetic_names()
    departments = np.array([name.split("(")[1] for name in names.values()])
    together = (shop.matrix.T @ shop.matrix).toarray()
    np.fill_diagonal(together, 0)
    assert (departments[together.argmax(axis=1)] == departments).mean() > 0.8


@pytest.mark.parametrize("size", [(0, 5, 0), (5, 5, 4), (5, 5, 26)])
def test_impossible_sizes(size):
    with pytest.raises(InputError, match="interactions"):
        synthetic_shop(*size)


def test_the_log_has_trends_sequels_and_repeats():
    log = synthetic_log()
    assert (log.shape, log.events.size) == ((1500, 400), 30_000)
    assert log.events_fingerprint() == synthetic_log().events_fingerprint()
    assert 0.25 < 1 - len(log) / log.events.size < 0.4
    events = log.events_frame()
    month = (events.time - events.time.min()) // (30 * 86_400)
    first, last = (set(events.item_id[month == at].value_counts().index[:10]) for at in (0, 5))
    assert len(first & last) < 5
    steps = events.assign(then=events.groupby("user_id").item_id.shift(-1)).query("item_id != then")
    commonest = steps.groupby(["item_id", "then"]).size().groupby("item_id").max()
    assert commonest.sum() > 0.2 * len(steps)
    table = synthetic_attributes().set_index("item_id")
    assert (table.name + " (" + table.category + ")").to_dict() == synthetic_names(400)
    assert synthetic_log(1, 1, 3, 1).events.size == 3
