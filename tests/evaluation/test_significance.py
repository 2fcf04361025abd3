import numpy as np
import pytest
from scipy import stats

import cfjax


def test_one_run_is_a_paired_t_test_over_users():
    first, second = np.random.default_rng(0).standard_normal((2, 50))
    found, expected = cfjax.compare(first, second), stats.ttest_rel(first, second)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert cfjax.compare(first, first).p_value == 1
    repeated = cfjax.compare([first] * 3, second)  # the same run again is no more evidence
    assert repeated.p_value == pytest.approx(expected.pvalue)


def test_users_who_all_agree_leave_a_t_test_over_seeds():
    gains = np.array([0.1, 0.3, 0.25, -0.05])
    found = cfjax.compare(np.tile(gains[:, None], 1000), np.zeros(1000))
    assert found.p_value == pytest.approx(stats.ttest_1samp(gains, 0).pvalue)


@pytest.mark.parametrize(
    ("luck", "least"), [((0.3, 0.3, 1), 0.03), ((0, 1, 1), 0.03), ((0.05, 0.1, 1), 0.01)]
)
def test_a_true_tie_is_called_a_win_at_most_one_time_in_twenty(luck, least):
    """The luck is of seeds, of users and of both. Where the last dominates, it errs to caution."""
    random, shapes = np.random.default_rng(0), [(600, 5, 1), (600, 1, 100), (600, 5, 100)]
    tables = sum(random.normal(0, size, shape) for size, shape in zip(luck, shapes, strict=True))
    wins = np.mean([cfjax.compare(table, np.zeros(100)).p_value < 0.05 for table in tables])
    assert least < wins < 0.075


def test_many_comparisons_get_holms_correction():
    noise = np.random.default_rng(0).standard_normal(400)
    noise = (noise - noise.mean()) / noise.std(ddof=1)
    alone = {"a": 0.03, "b": 0.001, "c": 0.04, "d": 0.6}
    pairs = {name: (noise + stats.t.isf(p / 2, 399) / 20, 0 * noise) for name, p in alone.items()}
    found = cfjax.compare_many(pairs)
    assert [each.p_value for each in found.values()] == pytest.approx([0.09, 0.004, 0.09, 0.6])
    expected = stats.ttest_rel(*pairs["a"]).confidence_interval(1 - 0.05 / 4)
    assert (found["a"].low, found["a"].high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ([1, 2], [1, 2, 3], "same users"),
        ([1], [2], "at least two"),
        (np.ones((2, 4)), np.ones((3, 4)), "same seeds"),
        ([1, np.nan], [1, 2], "finite"),
        ({"recall@20": 0.1}, [1, 2], "arrays of numbers"),
    ],
)
def test_bad_values_are_refused(first, second, cause):
    with pytest.raises(cfjax.InputError, match=cause):
        cfjax.compare(first, second)
