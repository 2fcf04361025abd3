"""`Auto`'s terms, one a file. Each skips a log that has nothing for it."""

from cfjax.models.auto.terms.attributes import Attributes
from cfjax.models.auto.terms.embedding import Embedding
from cfjax.models.auto.terms.history import History
from cfjax.models.auto.terms.kinds import Kinds
from cfjax.models.auto.terms.model import OfModel
from cfjax.models.auto.terms.neighbours import Neighbours
from cfjax.models.auto.terms.popularity import Popularity
from cfjax.models.auto.terms.regression import Regression
from cfjax.models.auto.terms.repeat import Repeat
from cfjax.models.auto.terms.similar_moments import SimilarMoments
from cfjax.models.auto.terms.similar_users import SimilarUsers
from cfjax.models.auto.terms.spectrum import Spectrum
from cfjax.models.auto.terms.transitions import Transitions, TransitionSpectrum
from cfjax.models.auto.terms.trend import Trend

DEFAULT = (
    Neighbours(),
    Regression(),
    SimilarUsers(),
    Spectrum(),
    Embedding(),
    Transitions(),
    TransitionSpectrum(),
    SimilarMoments(),
    Attributes(),
    Kinds(),
    Trend(),
    Repeat(),
    Popularity(),
    History(),
)

__all__ = [
    "DEFAULT", "Attributes", "Embedding", "History", "Kinds", "Neighbours", "OfModel", "Popularity",
    "Regression", "Repeat", "SimilarMoments", "SimilarUsers", "Spectrum", "TransitionSpectrum",
    "Transitions", "Trend",
]  # fmt: skip
