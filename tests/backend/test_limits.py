from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cfjax
from cfjax._base import limits
from cfjax.data.reading import log
from cfjax.scoring import ranking


@pytest.mark.cpu_only
def test_blocks_narrow_to_fit_the_budget_and_lists_stay_the_same(shop, monkeypatch):
    fitted = cfjax.fit(shop[0], cfjax.GFCF(rank=8))
    roomy = fitted.recommend()
    monkeypatch.setenv("CFJAX_MEMORY_GB", "16")
    assert [ranking.block_width(rows) for rows in (2 * 10**6, 2 * 10**7)] == [64, 8]
    monkeypatch.setenv("CFJAX_MEMORY_GB", "0.0002")
    assert ranking.block_width(fitted.scorer.cells(300, 120)) == 8
    np.testing.assert_allclose(fitted.recommend().score, roomy.score, rtol=1e-4)


@pytest.mark.parametrize("name", ["auto", "gfcf", "lightgcn", "ultragcn"])
def test_a_hundred_million_pairs_are_allowed_in_16_gb(name):
    degrees = {"indptr": np.arange(0, 10**8 + 1, 50), "indices": np.arange(500_000)}  # all alike
    matrix = SimpleNamespace(nnz=10**8, shape=(2 * 10**6, 500_000), **degrees)
    assert 8e9 < cfjax.models.model_class(name)().resolved(matrix).memory(matrix) < 16e9


def test_a_job_past_the_budget_is_refused_with_its_estimate(monkeypatch):
    monkeypatch.setenv("CFJAX_MEMORY_GB", "0.1")
    wide = cfjax.read(pd.DataFrame({"user": range(200_000), "item": range(200_000)}))
    with pytest.raises(cfjax.InputError, match=r"Auto.* about \d\.\d GB.* is 0\.1 GB.*k_core"):
        cfjax.fit(wide)
    monkeypatch.setattr(log, "_BYTES_A_ROW", 10_000)
    with pytest.raises(cfjax.InputError, match=r"Reading 200,000 rows needs about 2\.0 GB"):
        cfjax.read(wide.to_frame())
    monkeypatch.setenv("CFJAX_MEMORY_GB", "lots")
    with pytest.raises(cfjax.InputError, match="positive number"):
        cfjax.fit(wide)


V1, V2 = "memory/{}memory.limit_in_bytes", "{}memory.max"


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("5:cpu:/b\n4:memory:/a/job\n0::/", {V1.format(""): 2**63, V1.format("a/job/"): 1000}),
        ("4:memory:/a/job", {V1.format("a/"): 1000, V1.format("a/job/"): 5000, V1.format("b/"): 7}),
        ("4:memory:/docker/not-mounted", {V1.format(""): 1000}),
        ("0::/a/job", {V2.format("a/"): 1000, V2.format("a/job/"): "max"}),
        ("0::/", {V2.format(""): 1000}),
    ],
)
def test_the_budget_is_the_tightest_limit_of_the_processs_own_groups(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert limits.machine_memory(tmp_path) == 1000
    assert limits.machine_memory(tmp_path / "elsewhere") > 1e8
