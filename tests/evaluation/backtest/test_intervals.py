import numpy as np
import pytest
from scipy import stats

from cfjax.evaluation.backtest import intervals


def test_one_fold_gives_students_interval():
    values = np.random.default_rng(0).random(30)
    found = intervals.mean(np.append(values, np.nan), np.arange(31), np.ones(31))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert found == pytest.approx((values.mean(), *expected))


def test_the_same_users_again_add_no_certainty():
    first, second = np.random.default_rng(0).random((2, 40))
    once = intervals.lift(first, second, np.arange(40), np.zeros(40))
    thrice = (np.tile(each, 3) for each in (first, second, np.arange(40)))
    assert intervals.lift(*thrice, np.arange(3).repeat(40)) == pytest.approx(once)


def test_a_lifts_interval_holds_the_true_lift_95_times_in_100():
    random, held = np.random.default_rng(0), []
    for _ in range(1000):
        folds, users = np.nonzero(random.random((3, 200)) < [[0.3], [0.6], [0.9]])
        ease, gain = random.random((2, 200))[:, users]
        odds = 0.4 * ease * np.array([0.75 + gain, np.ones(len(users))])
        _, low, high = intervals.lift(*random.binomial(10, odds) / 10, users, folds)
        held.append(low < 0.25 < high)
    assert np.mean(held) == pytest.approx(0.95, abs=0.02)
