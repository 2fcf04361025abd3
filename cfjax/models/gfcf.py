"""GF-CF (Shen et al., CIKM 2021)."""

from cfjax import filters
from cfjax.models.history_model import HistoryModel, Recipe


class GFCF(HistoryModel):
    """s = r P + α · r D^-½ V Vᵀ D^½: a linear filter plus an ideal low-pass one."""

    def recipe(self) -> Recipe:
        return Recipe(filters.monomial(1, [0, 1]))
