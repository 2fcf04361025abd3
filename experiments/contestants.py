"""Each library's way from a matrix to top-20 lists, for `experiments.race`.

    python -m experiments.contestants LIBRARY FOLDER

It imports only that library, so it can run under an interpreter that lacks cfjax.
"""

import importlib
import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

K = 20


def _cfjax(cfjax: Any, data: Any, users: np.ndarray, name: str, **settings: Any) -> np.ndarray:
    rec = cfjax.fit(data, cfjax.models.model_class(name)(**settings), progress=False)
    return cfjax.scoring.ranking.top_k(rec.scorer, rec.data, users, K).items


def _similaripy(sim: Any, matrix: Any, users: np.ndarray, name: str, **settings: Any) -> np.ndarray:
    options = {"verbose": False, "format_output": "csr"}
    weights, seen = getattr(sim, name)(matrix.T.tocsr(), **settings, **options), matrix[users]
    best = sim.dot_product(seen, weights, k=K, filter_cols=seen, **options)
    lists = np.full((len(users), K), -1)  # in no order, which recall does not need
    lists[np.arange(K) < np.diff(best.indptr)[:, None]] = best.indices
    return lists


def _implicit(lib: Any, matrix: Any, users: np.ndarray, name: str, **settings: Any) -> np.ndarray:
    with threadpool_limits(1, "blas"):  # as implicit asks
        if name == "als":
            model = lib.als.AlternatingLeastSquares(**settings, random_state=0, use_gpu=False)
        else:
            model, matrix = lib.nearest_neighbours.BM25Recommender(**settings), matrix.astype(float)
        model.fit(matrix, show_progress=False)
        return model.recommend(users, matrix[users], N=K)[0]


def _irspack(lib: Any, matrix: Any, users: np.ndarray, name: str, **settings: Any) -> np.ndarray:
    kind = lib.IALSRecommender if name == "ials" else lib.DenseSLIMRecommender
    model = kind(matrix, **settings).learn()
    blocks = np.array_split(users, len(users) // 512 + 1)
    return np.vstack([np.argpartition(model.get_score_remove_seen(b), -K)[:, -K:] for b in blocks])


_LIBRARIES: dict[str, Any] = {
    "cfjax": _cfjax,
    "similaripy": _similaripy,
    "implicit": _implicit,
    "irspack": _irspack,
}


def main(library: str, folder: Path) -> None:
    """Runs each of `entries.json`, and saves its lists and seconds beside that file."""
    module, lists_of = importlib.import_module(library), _LIBRARIES[library]
    matrix, users = sp.csr_matrix(sp.load_npz(folder / "matrix.npz")), np.load(folder / "users.npy")
    data = matrix
    if library == "cfjax":
        importlib.import_module("cfjax.scoring.ranking")
        data = module.Interactions.from_arrays(dict(np.load(folder / "log.npz")))
    tiny = sp.csr_matrix(np.random.default_rng(0).random((300, 400)) < 0.01, dtype=np.float32)
    warm = set()
    for number, (name, settings) in enumerate(json.loads((folder / "entries.json").read_text())):
        if name not in warm:  # so that no library's imports are timed
            lists_of(module, tiny, np.arange(300, dtype=np.int32), name, **settings)
            warm.add(name)
        began = time.perf_counter()
        lists = lists_of(module, data, users, name, **settings)
        np.savez(folder / f"{number}.npz", seconds=time.perf_counter() - began, lists=lists)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # some warn of their own conversions
        main(sys.argv[1], Path(sys.argv[2]))
