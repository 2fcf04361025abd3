"""Run in a new process with model files: serves them from forks and threads, without JAX."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

import cfjax

EVENT = pd.DataFrame({"user_id": ["u1"], "item_id": ["fresh"], "time": [1_800_000_000]})


def loaded(*names):
    return [name for name in names if name in sys.modules]


def answers(rec):
    return [
        rec.recommend("u1").to_json(),
        rec.recommend(k=3).to_json(),  # large enough to use the kernels' threads
        rec.recommend_from(["i1", "i7"], deny=["i2"]).to_json(),
        rec.recommend("new", unknown="popular").to_json(),
        rec.similar_items("i1").to_json(),
        rec.explain("u1", "i9").to_json(),
        rec.score(EVENT.assign(item_id="i3")).to_json(),
        rec.update(EVENT).recommend("u1").to_json(),
    ]


def everything(_=None):
    return [answers(rec) for rec in recs]


def after_the_main_thread():
    threading.main_thread().join()
    print(everything() == expected)


if __name__ == "__main__":
    recs = [cfjax.load(path) for path in sys.argv[1:]]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        before_any_request = pool.apply_async(everything).get(300)
    expected = everything()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(everything).get(300) == before_any_request == expected
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(everything, range(4))) == [expected] * 4
    print(recs[0].recommend(k=3).to_json())
    print(loaded("jax", "flax", "optax", "duckdb", "matplotlib", "scipy.sparse"))
    for name in ("popular", "itemknn"):
        cfjax.fit(recs[0].data, name)
    print(loaded("jax"))
    threading.Thread(target=after_the_main_thread).start()
