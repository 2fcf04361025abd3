import pytest

import cfjax


def test_on_four_virtual_devices(python):
    """JAX fixes its number of devices as it starts, so these tests need their own process."""
    tests = ("-m", "pytest", "-q", "tests/backend/virtual_devices.py")
    python(*tests, JAX_NUM_CPU_DEVICES="4", JAX_PLATFORMS="cpu")


@pytest.mark.parametrize(
    ("devices", "cause"),
    [(4096, "JAX sees"), (0, "JAX sees"), ("many", "a count"), ([], "a count"), (True, "a count")],
)
def test_bad_devices_name_the_cause(shop, devices, cause):
    with pytest.raises(cfjax.InputError, match=cause):
        cfjax.fit(shop[0], "popular", devices=devices)
