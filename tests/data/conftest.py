import os
from pathlib import Path

import pytest


@pytest.fixture
def public_data():
    folder = Path(os.environ.get("CFJAX_DATA", ""))
    if not os.environ.get("CFJAX_DATA") or not (folder / "raw").is_dir():
        pytest.skip("needs the public data sets: set CFJAX_DATA to their folder")
    return folder


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes exactly as given, and returns the path."""

    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def pairs():
    """The set of (user id, item id) in some data, once its report is seen to add up."""

    def pairs(data, whole=True):
        report = data.report
        if whole:
            accounted = len(data) + report["repeats_merged"] + sum(report["dropped"].values())
            assert report["rows"] == accounted
        users, items = data.users.ids[data.rows], data.items.ids[data.matrix.indices]
        return set(zip(users.tolist(), items.tolist(), strict=True))

    return pairs
