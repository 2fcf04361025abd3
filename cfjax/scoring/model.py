"""A model is settings with one verb: `fit(data, context)` gives a scorer."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from cfjax._base.errors import InputError
from cfjax._base.settings import Settings

if TYPE_CHECKING:
    import scipy.sparse as sp

    from cfjax.data import Interactions
    from cfjax.scoring.scorer import Scorer


@dataclasses.dataclass(frozen=True)
class Context:
    """What a fit may use besides its data.

    Attributes:
      seed: fixes every random choice.
      devices: the `Devices` to work on; None is the default device.
      progress: whether to show progress.
      attributes: the items' `Attributes`, numbered like the data's items, or None.
      options: those of the model's `options` that the caller gave. `warm_start` is a loaded
        `Recommender`, and `validation` a share or `Interactions`.
      notes: where a fit may leave `params`, `history` and `tuning` for the `Recommender`.
    """

    seed: int = 0
    devices: Any = None
    progress: bool = False
    attributes: Any = None
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    def for_part(self, **options: Any) -> Context:
        """For a fit within this one, which has its own options and notes."""
        return dataclasses.replace(self, options=options, notes={})


class Model(Settings):
    """Subclass this, declare settings as fields, and return a `Scorer` from `fit`."""

    options: ClassVar[frozenset[str]] = frozenset()  # those of `cfjax.fit` that it takes
    _PAPER: ClassVar[dict[str, Any]] = {}

    def fit(self, data: Interactions, context: Context) -> Scorer:
        """The scorer that these settings give on the data."""
        raise InputError(f"{type(self).__name__} does not define fit(data, context).")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The published recipe (for Gowalla, where it varies with the data)."""
        return cls(**cls._PAPER | changes)

    def resolved(self, matrix: sp.csr_array) -> Self:
        """These settings, with those that follow the size of the data filled in."""
        return self

    def continued(self) -> Self:
        """The settings for a warm start from a fit of this model."""
        return self

    def search_space(self) -> dict[str, list[Any]]:
        """The values that `cfjax.tune` tries for a resolved model, strongest setting first."""
        return {}

    def memory(self, matrix: sp.csr_array, devices: int = 1) -> int:
        """About how many bytes a resolved model needs on each device, to fit and to score."""
        return 40 * matrix.nnz + 4 * 64 * 4 * sum(matrix.shape)
