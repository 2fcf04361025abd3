"""`implicit`'s ALS and item kNN as cfjax models, so that `cfjax.tune` can tune them."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import cfjax
from cfjax import setting
from cfjax.data import Interactions
from cfjax.graph.rows import Rows
from cfjax.scoring.embeddings import Embeddings
from cfjax.scoring.item_graph import ItemGraph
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
        with threadpool_limits(1, "blas"):  # as implicit asks
            model = _implicit().als.AlternatingLeastSquares(
                **self.to_dict(), random_state=context.seed, use_gpu=False
            )
            model.fit(sp.csr_matrix(data.matrix), show_progress=False)
        return Embeddings(model.user_factors, model.item_factors)


class KNN(Model):
    similarity: str = setting("Cosine", "The weighting.", choices=("Cosine", "TFIDF", "BM25"))
    neighbours: int = setting(100, "Kept for each item.")

    def search_space(self) -> dict[str, list[Any]]:
        return {"similarity": ["Cosine", "TFIDF", "BM25"], "neighbours": [10, 30, 100, 300, 1000]}

    def fit(self, data: Interactions, context: Context) -> ItemGraph:
        kind = getattr(_implicit().nearest_neighbours, f"{self.similarity}Recommender")
        model = kind(K=self.neighbours)
        with warnings.catch_warnings(action="ignore"):  # it warns of its own conversions
            model.fit(sp.csr_matrix(data.matrix, dtype=np.float64), show_progress=False)
        return ItemGraph(Rows.of(model.similarity))


RIVALS: dict[str, type[Model]] = {"als": ALS, "knn": KNN}
