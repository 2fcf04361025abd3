import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfjax._base.errors import InputError
from cfjax.data import Vocabulary


@pytest.mark.parametrize("ids", [["3", "7"], [3, 7], np.array([3, 7], np.uint8)])
@pytest.mark.parametrize("seven", [7, 7.0, "7", "7.0", np.int32(7), np.float32(7)])
def test_an_id_is_found_however_it_is_asked_for(ids, seven):
    vocabulary = Vocabulary(ids)
    for request in (seven, [seven], np.array([seven]), pd.Series([seven]), iter([seven])):
        assert vocabulary.lookup(request).tolist() == [1]


def test_leading_zeros_matter():
    assert Vocabulary(["007", "7"]).lookup([7, "007", "07"]).tolist() == [1, 0, -1]
    assert Vocabulary([7]).lookup(["007", "7"]).tolist() == [-1, 0]


def test_unknown_ids_give_minus_one():
    odd = [99, -1, 2**70, 2.5, None, float("nan"), "x"]
    assert Vocabulary([5, 2, 9]).lookup([9, *odd]).tolist() == [2] + [-1] * len(odd)
    assert Vocabulary([5, 2, 9]).lookup(np.array([2, 99, -1, 5])).tolist() == [1, -1, -1, 0]
    assert Vocabulary([]).lookup([1]).tolist() == [-1]
    assert Vocabulary(["a"]).lookup([]).tolist() == []


def test_large_integers_stay_exact_beside_floats():
    vocabulary = Vocabulary([2**60, 2**60 + 1])
    assert vocabulary.lookup([2**60 + 1, 0.5]).tolist() == [1, -1]


def test_one_long_id_does_not_widen_the_others():
    vocabulary = Vocabulary(["x" * 10**6, *map(str, range(10_000))])
    stored = sum(array.nbytes for array in vocabulary.to_arrays().values())
    assert vocabulary.ids.nbytes + stored < 2 * 10**6


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(), unique=True) | st.lists(st.integers(-(2**62), 2**62), unique=True))
def test_round_trip_through_npz(tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("ids") / "ids.npz"
    np.savez(path, **Vocabulary(ids).to_arrays("users_"))
    with np.load(path, allow_pickle=False) as arrays:
        loaded = Vocabulary.from_arrays(arrays, "users_")
    assert loaded.ids.tolist() == ids
    assert loaded.lookup(ids).tolist() == list(range(len(ids)))


def test_damaged_arrays_are_refused():
    arrays = Vocabulary(["ab", "c"]).to_arrays()
    with pytest.raises(InputError, match="damaged"):
        Vocabulary.from_arrays(arrays | {"utf8": arrays["utf8"][:-1]})


def test_extending_keeps_indices():
    assert Vocabulary([5, 2]).extended(Vocabulary([2, 1])).ids.tolist() == [5, 2, 1]
    assert Vocabulary([5, 2]).extended(Vocabulary(["2", "x"])).ids.tolist() == ["5", "2", "x"]
