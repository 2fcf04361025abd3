import pytest

import cfjax
from cfjax.evaluation.holdout import Holdout
from cfjax.models import NAMES, model_class


def test_it_finds_the_best_of_a_space_and_fit_refits_it(shop, tmp_path):
    ranks, holdout = [1, 8, 100], Holdout.of(shop[0], "auto", 10_000, 0)
    scores = [
        holdout.score(cfjax.fit(holdout.train, cfjax.GFCF(rank=rank)).scorer, holdout.users)
        for rank in ranks
    ]
    best = max(scores, key=lambda each: each["recall@20"] + each["ndcg@20"])
    fitted = cfjax.fit(shop[0], cfjax.GFCF(rank=1), tune={"rank": ranks})
    assert fitted.model.rank == ranks[scores.index(best)] != 1
    assert fitted.tuning["validation"].items() <= best.items()
    assert [trial["rank"] for trial in fitted.tuning["trials"]] == ranks
    assert fitted.recommend().equals(cfjax.fit(shop[0], fitted.model).recommend())
    fitted.save(tmp_path / "model.npz")
    assert cfjax.load(tmp_path / "model.npz").tuning == fitted.tuning


def test_it_stops_at_its_trials_and_passes_over_divergence(shop):
    class Fragile(cfjax.Model):
        learning_rate: float = 1e9

        def fit(self, data, context):
            if self.learning_rate > 1:
                raise cfjax.DivergenceError("It diverged.")
            return cfjax.Popular().fit(data, context)

    with pytest.raises(cfjax.DivergenceError, match="every trial"):
        cfjax.tune(shop[0], Fragile(), {"learning_rate": [2, 3]})
    tuned = cfjax.tune(shop[0], Fragile(), {"learning_rate": [0.1, 0.2, 0.3]}, trials=2)
    assert tuned.model.learning_rate == 0.1
    assert ["recall@20" in trial for trial in tuned.report["trials"]] == [False, True]


@pytest.mark.parametrize("name", sorted(NAMES.keys() - {"auto", "popular"}))
def test_every_model_offers_a_valid_space(name, shop):
    model = model_class(name)().resolved(shop[0].matrix)
    assert len(model.search_space()) >= 1
    for setting, values in model.search_space().items():
        assert len({model.replace(**{setting: value}) for value in values}) == len(values)


@pytest.mark.parametrize(
    ("model", "space", "cause"),
    [
        ("popular", None, "no settings to search"),
        ("auto", None, "no settings to search"),
        ("gfcf", {"rnak": [1]}, "Did you mean rank"),
        ("gfcf", {"rank": 4}, "list of values"),
        ("gfcf", {"rank": [4, -1]}, "at least 0"),
    ],
)
def test_a_bad_space_names_the_cause(shop, model, space, cause):
    with pytest.raises(cfjax.InputError, match=cause):
        cfjax.tune(shop[0], model, space)
