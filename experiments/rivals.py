"""`implicit`'s ALS and item kNN as cfjax models, so that `cfjax.tune` can tune them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import cfjax
from cfjax import setting
from cfjax.data import Interactions
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.histories import Histories
from cfjax.scoring.model import Context, Model


def _implicit() -> Any:
    try:
        import implicit
    except ImportError:
        raise cfjax.InputError("Comparing with implicit needs `pip install implicit`.") from None
    return implicit


class ALS(Model):
    factors: int = setting(64, "Columns of each table.")
    regularization: float = setting(30.0, "The penalty.")
    alpha: float = setting(5.0, "The weight of a pair that is present.")

    def search_space(self) -> dict[str, list[Any]]:
        return {
            "regularization": [1.0, 10.0, 30.0, 60.0, 100.0, 300.0],
            "alpha": [2.0, 5.0, 10.0, 30.0],
            "factors": [16, 32, 64, 128],
        }

    def fit(self, data: Interactions, context: Context) -> Embeddings:
        matrix, seed, progress = data.matrix, context.seed, context.progress
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):  # as implicit asks
            model = _implicit().als.AlternatingLeastSquares(
                **self.to_dict(), random_state=seed, use_gpu=False
            )
            model.fit(sp.csr_matrix(matrix), show_progress=False)
        return Embeddings(model.user_factors, model.item_factors)


class _Similarities(NamedTuple):
    matrix: sp.csr_matrix

    @property
    def height(self) -> int:
        return self.matrix.shape[0]

    def scores(self, users: np.ndarray, histories: Histories) -> Any:
        entries = (histories.weights, (histories.owners, histories.items))
        block = sp.csr_array(entries, (len(users), self.height))
        return (block @ self.matrix).toarray().T.astype(np.float32)


class ItemKNN(Model):
    similarity: str = setting("Cosine", "The weighting.", choices=("Cosine", "TFIDF", "BM25"))
    neighbours: int = setting(100, "Kept for each item.")

    def search_space(self) -> dict[str, list[Any]]:
        return {"similarity": ["Cosine", "TFIDF", "BM25"], "neighbours": [10, 30, 100, 300, 1000]}

    def fit(self, data: Interactions, context: Context) -> _Similarities:
        matrix, seed, progress = data.matrix, context.seed, context.progress
        kind = getattr(_implicit().nearest_neighbours, f"{self.similarity}Recommender")
        model = kind(K=self.neighbours)
        with warnings.catch_warnings(action="ignore"):  # it warns of its own conversions
            model.fit(sp.csr_matrix(matrix, dtype=np.float64), show_progress=False)
        return _Similarities(model.similarity)


RIVALS: dict[str, type[Model]] = {"als": ALS, "itemknn": ItemKNN}
