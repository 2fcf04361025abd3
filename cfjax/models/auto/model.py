"""The default model's settings."""

from typing import Any, ClassVar, Self

from cfjax._base.errors import InputError
from cfjax._base.settings import setting
from cfjax.data import Interactions
from cfjax.models.auto import terms as built_in
from cfjax.models.auto.blend import Blend
from cfjax.models.auto.term import Term, burden
from cfjax.scoring.model import Context, Model

_LEAN_ABOVE = {"low": 5e6, "medium": 5e6, "high": 5e7}  # events


class Auto(Model):
    """Learns, on held-out events, how to combine filters on item graphs, trends and repeats."""

    effort: str = setting(
        "medium", "How much time to spend on terms and holdouts.", choices=("low", "medium", "high")
    )
    holdout: str = setting(
        "auto",
        "What it learns to predict: what follows cuts in time, each user's last item, random "
        "items, or as the data suggests.",
        choices=("auto", "time", "last", "random"),
    )
    use_order: bool = setting(True, "Let the terms read times and the order of events.")
    lean: bool | None = setting(
        None, "Take each term's cheaper form; by default, on a huge log or catalogue."
    )
    terms: tuple[Term | Model, ...] = setting(built_in.DEFAULT, "What the score is made of.")

    options: ClassVar[frozenset[str]] = frozenset({"warm_start"})

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.terms:
            raise InputError("Auto needs at least one term.")

    def is_lean(self, events: int, items: int) -> bool:
        huge = burden(events, items) > _LEAN_ABOVE[self.effort]
        return huge if self.lean is None else self.lean

    def with_terms(self, *terms: Term | Model) -> Self:
        """With these terms or models too."""
        return self.replace(terms=(*self.terms, *terms))

    def without_terms(self, *names: str) -> Self:
        """Without the terms of these names."""
        named = self.named_terms()
        for name in set(names) - set(named):
            raise InputError(f"There is no term {name!r}. There are: {', '.join(named)}.")
        pairs = zip(named, self.terms, strict=True)
        return self.replace(terms=tuple(term for name, term in pairs if name not in names))

    def named_terms(self) -> dict[str, Term]:
        """Each term under the name of its weights. A second of one name is numbered."""
        named: dict[str, Term] = {}
        for each in self.terms:
            term = each if isinstance(each, Term) else built_in.OfModel(model=each)
            names = (term.name + f" {n}" * (n > 1) for n in range(1, len(self.terms) + 1))
            named[next(name for name in names if name not in named)] = term
        return named

    def fit(self, data: Interactions, context: Context) -> Blend:
        from cfjax.models.auto.fitting import Fitting

        blend, context.notes["tuning"] = Fitting(self, data, context).run()
        return blend

    def memory(self, matrix: Any, devices: int = 1) -> int:
        rank = 64 if self.is_lean(matrix.nnz, matrix.shape[1]) else 512
        own = 70 * matrix.nnz + 8 * rank * sum(matrix.shape) + 3000 * matrix.shape[1]
        models = (each for each in self.terms if isinstance(each, Model))
        return own + sum(each.resolved(matrix).memory(matrix, devices) for each in models)
