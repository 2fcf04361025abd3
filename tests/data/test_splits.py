import numpy as np
import pytest
from scipy import sparse

from cfjax._base.errors import InputError
from cfjax.data import k_core, read, split, synthetic_shop


@pytest.fixture(scope="module")
def shop():
    return synthetic_shop(1500, 100, 4000)


@pytest.mark.parametrize("by", ["user", "time", "last"])
def test_parts_are_disjoint_and_sum_to_the_input(shop, by):
    train, test = split(shop, by=by)
    assert len(train) + len(test) == len(shop)
    assert (train.matrix + test.matrix != shop.matrix).nnz == 0
    assert train.users is test.users is shop.users
    assert train.items is test.items is shop.items


@pytest.mark.parametrize("by", ["user", "last"])
def test_every_user_keeps_an_item(shop, by):
    assert np.diff(split(shop, 0.99, by)[0].matrix.indptr).min() == 1


def test_the_share_holds_for_short_histories():
    pairs_of_items = read(sparse.csr_array(np.ones((4000, 2))))
    test = split(pairs_of_items, 0.2)[1]
    assert len(test) / 8000 == pytest.approx(0.2, abs=0.015)
    assert test.matrix.indices.mean() == pytest.approx(0.5, abs=0.05)


def test_an_exact_share_is_exact_and_idle_users_are_fine():
    matrix = np.ones((4, 10))
    matrix[[1, 3]] = 0
    assert (
        np.diff(split(read(sparse.csr_array(matrix)), 0.3)[1].matrix.indptr).tolist() == [3, 0] * 2
    )


def test_the_seed_decides(shop):
    first, again, other = (split(shop, seed=seed)[1].fingerprint() for seed in (0, 0, 1))
    assert first == again != other


def test_the_time_cut_is_global(write):
    data = read(write("user,item,time\nu1,a,1\nu1,b,2\nu2,a,8\nu2,b,9\n"))
    train, test = split(data, 0.5, by="time")
    assert (train.times.tolist(), test.times.tolist()) == ([1, 2], [8, 9])


def test_equal_times_stay_on_one_side(write):
    data = read(write("user,item,time\nu,a,1\nu,b,5\nu,c,5\nu,d,5\nu,e,9\n"))
    assert split(data, 0.4, by="time")[1].times.tolist() == [9]


@pytest.mark.parametrize("by", ["time", "last"])
def test_close_times_keep_their_order(write, pairs, by):
    data = read(write("user,item,timestamp\nu,a,1700000030\nu,b,1700000001\n"))
    assert pairs(split(data, 0.5, by)[1], whole=False) == {("u", "a")}


def test_a_lone_item_stays_in_training(write, pairs):
    train, test = split(read(write("user,item,time\nu,a,2\nu,b,1\nv,a,3\n")), by="last")
    assert pairs(train, whole=False) == {("u", "b"), ("v", "a")}
    assert pairs(test, whole=False) == {("u", "a")}


@pytest.mark.parametrize(("by", "new"), [("time", {("u", "b")}), ("last", set())])
def test_a_later_repeat_stays_out_of_training_and_counts_on_request(write, pairs, by, new):
    data = read(write("user,item,time\nu,a,1\nu,b,2\nu,a,9\n"), weighted=True)
    train, test = split(data, 0.5, by=by)
    assert train.matrix.toarray().tolist() == [[1, not new]]
    assert pairs(test, whole=False) == new
    assert pairs(test.with_repeats(), whole=False) == new | {("u", "a")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": 20}, "between 0 and 1"),
        ({"test": float("nan")}, "between 0 and 1"),
        ({"by": "item"}, "'user', 'time' or 'last'"),
        ({"by": "time"}, "time_col="),
        ({"seed": -1}, "seed="),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        split(read(sparse.eye_array(2)), **options)


def test_one_moment_cannot_be_split_by_time(write):
    with pytest.raises(InputError, match="two distinct times"):
        split(read(write("user,item,time\nu,a,1\nu,b,1\n")), by="time")


@pytest.fixture
def three_users(write):
    return read(write("user,item,time\nu1,a,1\nu1,b,2\nu2,a,3\nu2,b,4\nu3,a,5\nu3,c,6\n"))


def test_the_core_repeats_until_stable(three_users, pairs):
    core = k_core(three_users, 2)
    assert pairs(core, whole=False) == {(user, item) for user in ("u1", "u2") for item in "ab"}
    assert core.shape == (2, 2)
    assert core.times.tolist() == [1, 2, 3, 4]


def test_separate_minimums(three_users):
    core = k_core(three_users, 1, item_k=3)
    assert (core.shape, core.items.ids.tolist()) == ((3, 1), ["a"])


def test_an_empty_core_reports_each_step(three_users):
    steps = "6 pairs at the start; 6 after .*users.*; 3 after .*items.*; 0 after .*users"
    with pytest.raises(InputError, match=steps):
        k_core(three_users, 2, item_k=3)
