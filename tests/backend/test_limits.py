from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cfjax
from cfjax.data import reading
from cfjax.scoring import ranking


@pytest.mark.cpu_only
def test_blocks_narrow_to_fit_the_budget_and_lists_stay_the_same(shop, monkeypatch):
    fitted = cfjax.fit(shop[0], cfjax.GFCF(rank=8))
    roomy = fitted.recommend()
    monkeypatch.setenv("CFJAX_MEMORY_GB", "16")
    assert [ranking.block_width(rows, 9999) for rows in (2 * 10**6, 2 * 10**7)] == [64, 8]
    monkeypatch.setenv("CFJAX_MEMORY_GB", "0.0002")
    assert ranking.block_width(fitted.scorer.height, 300) == 8
    np.testing.assert_allclose(fitted.recommend().score, roomy.score, rtol=1e-4)


@pytest.mark.parametrize("name", ["auto", "gfcf", "lightgcn", "ultragcn"])
def test_a_hundred_million_pairs_are_allowed_in_16_gb(name):
    matrix = SimpleNamespace(nnz=10**8, shape=(2 * 10**6, 500_000))
    assert 8e9 < cfjax.models.model_class(name)().resolved(matrix).memory(matrix) < 15e9


def test_a_job_past_the_budget_is_refused_with_its_estimate(monkeypatch):
    monkeypatch.setenv("CFJAX_MEMORY_GB", "0.1")
    wide = cfjax.read(pd.DataFrame({"user": range(200_000), "item": range(200_000)}))
    with pytest.raises(cfjax.InputError, match=r"Auto.* about \d\.\d GB.* is 0\.1 GB.*k_core"):
        cfjax.fit(wide)
    monkeypatch.setattr(reading, "_BYTES_A_ROW", 10_000)
    with pytest.raises(cfjax.InputError, match=r"Reading 200,000 rows needs about 2\.0 GB"):
        cfjax.read(wide.to_frame())
    monkeypatch.setenv("CFJAX_MEMORY_GB", "lots")
    with pytest.raises(cfjax.InputError, match="positive number"):
        cfjax.fit(wide)
