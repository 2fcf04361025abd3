import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def orders():
    """Sixty days in which users and items keep arriving, with repeats."""
    random = np.random.default_rng(0)
    day = np.sort(random.random(3000)) * 60
    item = (random.random(3000) ** 2 * (30 + day)).astype(int)
    return pd.DataFrame(
        {
            "user_id": [f"u{n:03}" for n in random.integers(60 + 2 * day.astype(int))],
            "item_id": [f"i{n:02}" for n in 89 - item],
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta((day * 86400).astype(int), "s"),
        }
    )
