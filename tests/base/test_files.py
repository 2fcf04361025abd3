import mmap
import os
import shutil

import numpy as np
import pytest

from cfjax import InputError
from cfjax._base.files import Archive, replacing, write_archive

ARRAYS = {
    "large": np.arange(1 << 20, dtype=np.float64),
    "odd/näme": np.arange(7, dtype=np.int8),
    "by_columns": np.arange(6.0).reshape(2, 3).T,
    "strided": np.arange(12).reshape(3, 4)[:, ::2],
    "scalar": np.float32(3),
    "empty": np.zeros((0, 4), np.int32),
}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "a.npz", "kind", 1, {"n": 1}, ARRAYS)
    return tmp_path / "a.npz"


def test_arrays_are_mapped_aligned_and_readable_by_numpy(path):
    mapped, plain = Archive(path, "kind", 1, shared=True), np.load(path)
    for name, expected in ARRAYS.items():
        np.testing.assert_array_equal(mapped.arrays[name], expected, strict=True)
        np.testing.assert_array_equal(plain[name], expected, strict=True)
        assert isinstance(mapped.arrays[name].base.base.obj, mmap.mmap)
        assert mapped.arrays[name].ctypes.data % 64 == 0
    mapped.arrays["large"][0] = 5
    assert np.load(path)["large"][0] == 0


def test_mapped_arrays_outlive_their_file(path):
    old = Archive(path, "kind", 1, shared=True)
    write_archive(path, "kind", 1, {}, {"large": -ARRAYS["large"]})
    old.check_unchanged()
    path.unlink()
    old.check_unchanged()
    np.testing.assert_array_equal(old.arrays["large"], ARRAYS["large"])


@pytest.mark.parametrize("large", [-ARRAYS["large"], np.ones(3)], ids=["same size", "shorter"])
def test_copying_over_a_mapped_file_is_noticed(path, large):
    old = Archive(path, "kind", 1, shared=True)
    os.utime(path)
    old.check_unchanged()
    write_archive(path.with_name("b.npz"), "kind", 1, {"n": 1}, ARRAYS | {"large": large})
    shutil.copy(path.with_name("b.npz"), path)
    with pytest.raises(InputError, match="overwritten while in use"):
        old.check_unchanged()


@pytest.mark.parametrize("shared", [False, True])
def test_a_flipped_bit_is_found(path, shared):
    content = bytearray(path.read_bytes())
    content[100_000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        Archive(path, "kind", 1, shared=shared)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o666, 0o640])
def test_the_mode_is_kept_whatever_the_umask(path, mode):
    path.chmod(mode)
    before = os.umask(0o022)
    try:
        with replacing(path) as draft:
            assert draft.stat().st_mode & 0o077 == 0
            draft.write_text("new")
    finally:
        os.umask(before)
    assert (path.stat().st_mode & 0o777, path.read_text()) == (mode, "new")
    assert list(path.parent.iterdir()) == [path]


def test_a_live_writers_draft_is_left_alone(path):
    with replacing(path) as slow:
        slow.write_text("slow")
        with replacing(path) as quick:
            quick.write_text("quick")
    assert path.read_text() == "slow"
