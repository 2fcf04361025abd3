"""Raw ids in and out: fitting, recommending, and the saved file."""

from cfjax.serving.fitting import fit
from cfjax.serving.lists import evaluate
from cfjax.serving.recommender import Recommender, load

__all__ = ["Recommender", "evaluate", "fit", "load"]
