from .fitting import fit as fit
from .recommender import Recommender as Recommender
from .recommender import load as load
