import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import cfjax
from cfjax._base.errors import InputError
from cfjax.data import Interactions, Vocabulary, read, synthetic_shop
from cfjax.data.events import check_size, stable_order


def test_importing_loads_no_heavy_library():
    code = """if True:
        import sys
        from cfjax.data import Interactions, Vocabulary
        data = Interactions.from_indices([0], [0], Vocabulary("u"), Vocabulary("a"), times=[5])
        assert len(Interactions.from_arrays(data.to_arrays()).extended(data)) == 1
        print(sorted({"jax", "duckdb", "pandas", "scipy", "cfjax.data.reading"} & set(sys.modules)))
    """
    root = Path(cfjax.__file__).parent.parent
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "[]\n"


def test_repeats_add_weights_and_keep_the_first_time():
    rng = np.random.default_rng(0)
    rows, columns, times = rng.integers([[6], [5], [1000]], size=(3, 60))
    weights = rng.random(60) + 0.1
    ids = Vocabulary.range(7), Vocabulary.range(5)
    data = Interactions.from_indices(rows, columns, *ids, weights=weights, times=times)
    sums, firsts = np.zeros((7, 5)), np.full((7, 5), 10**6)
    np.add.at(sums, (rows, columns), weights)
    np.minimum.at(firsts, (rows, columns), times)
    np.testing.assert_allclose(data.matrix.toarray(), sums, rtol=1e-6)
    assert data.times.tolist() == firsts[sums > 0].tolist()
    assert data.matrix.has_canonical_format
    assert (data.matrix.dtype, data.matrix.indices.dtype) == (np.float32, np.int32)
    assert data.report["repeats_merged"] == 60 - len(data)


@pytest.mark.parametrize("largest", [9, 2**61])
def test_sorting_with_and_without_room_for_the_places(largest):
    assert stable_order(np.array([largest, 0, 5, -3, 0])).tolist() == [3, 1, 4, 2, 0]


def test_a_stored_zero_is_no_edge(pairs):
    matrix = sparse.csr_matrix(([0.0, 3.0, -1.0, np.nan], ([0, 0, 1, 1], [0, 1, 0, 2])))
    data = read(matrix)
    assert pairs(data) == {(0, 1)}
    assert data.shape == (2, 3)
    assert data.matrix.data.tolist() == [1]
    assert data.report["dropped"] == {"no value": 1, "value not positive": 1, "negative value": 1}
    assert data.seen.toarray().tolist() == [[0, 1, 0], [1, 0, 0]]
    assert read(matrix, weighted=True).matrix.data.tolist() == [3]
    assert matrix.nnz == 4
    assert json.loads(json.dumps(data.report)) == data.report


def test_a_matrix_with_its_axes_swapped_is_a_shape_error():
    matrix = sparse.csr_array(np.ones((2, 3)))
    train = read(matrix)
    with pytest.raises(InputError, match=r"shape \(3, 2\).*swapped"):
        read(matrix.T).reindex(train.users, train.items)


def test_a_matrix_of_the_right_shape_takes_the_ids(pairs):
    data = read(sparse.eye_array(2)).reindex(Vocabulary(["u", "v"]), Vocabulary(["b", "a"]))
    assert pairs(data) == {("u", "b"), ("v", "a")}


def test_reindexing_keeps_known_indices_and_appends_the_rest(write, pairs):
    test = read(write("user,item,time,rating\n9,z,1,2\n5,a,2,3\n2,b,3,4\n"), weighted=True)
    moved = test.reindex(Vocabulary([5, 2, 4]), Vocabulary(["b", "c", "a"]))
    assert moved.users.ids.tolist() == [5, 2, 4, 9]
    assert moved.items.ids.tolist() == ["b", "c", "a", "z"]
    assert pairs(moved) == {(9, "z"), (5, "a"), (2, "b")}
    assert (moved.times.tolist(), moved.matrix.data.tolist()) == ([2, 3, 1], [3, 4, 2])


def test_select_keeps_ids_and_aligned_times():
    data = synthetic_shop(30, 20, 150)
    mask = data.times % 3 == 0
    part = data.select(mask)
    assert part.shape == data.shape
    assert part.to_frame().equals(data.to_frame()[mask].reset_index(drop=True))
    with pytest.raises(InputError, match="one boolean"):
        data.select(np.flatnonzero(mask))


def test_the_fingerprint_follows_content_only(write):
    texts = [
        "u,a,1\nv,b,2\n",
        "v,b,2\nu,a,1\n",
        "u,b,1\nv,a,2\n",
        "u,a,1\nv,c,2\n",
        "u,a,1\nv,b,3\n",
    ]
    prints = [read(write("user,item,time\n" + text)).fingerprint() for text in texts]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 4


def test_a_frame_reads_back_the_same():
    data = synthetic_shop(9, 8, 60)
    again = read(data.to_frame())
    assert again.fingerprint() == data.fingerprint()
    assert repr(again) == "Interactions(9 users, 8 items, 60 pairs, with times, from a DataFrame)"
    assert read(data) is data


def test_sizes_past_32_bits_are_refused_before_any_allocation():
    check_size(2**30, 2**30 - 1, 2**30 - 1)
    with pytest.raises(InputError, match="32-bit"):
        read(sparse.coo_array(([1], ([0], [0])), shape=(2**30, 2**30)))
    with pytest.raises(InputError, match="32-bit"):
        synthetic_shop(10**6, 10**6, 2**30)


def test_a_weight_past_float32_is_refused():
    with pytest.raises(InputError, match="Rescale"):
        read(sparse.csr_array([[1e300]]), weighted=True)
