import jax
import pandas as pd
import pytest

import cfjax
from cfjax import InputError


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "lightgnc"}, "Choose from"),
        ({"model": 3}, "Expected a model"),
        ({"seed": -1}, "seed"),
        ({"model": "gfcf", "validation": 0.1}, "trained in steps"),
        ({"model": "lightgcn", "layers": 2}, r"LightGCN\(layers="),
        ({"model": "lightgcn", "checkpiont": "a"}, "Did you mean checkpoint"),
        ({"model": "popular", "colour": "red"}, "Its options are: none"),
        ({"warm_start": 42}, "warm_start must be a Recommender"),
        ({"items": pd.DataFrame({"item_id": ["x"], "category": ["c"]})}, "No item of the attr"),
    ],
)
def test_bad_arguments_name_the_cause(shop, arguments, cause):
    with pytest.raises(InputError, match=cause):
        cfjax.fit(shop[0], **arguments)


def test_a_model_that_cannot_start_warm_says_so(gfcf, fit):
    for model in (None, fit("mine").model):
        with pytest.raises(InputError, match="cannot start from an earlier fit"):
            cfjax.fit(gfcf.data, model, warm_start=fit("mine"))


def test_what_a_model_gives_must_be_a_scorer(shop):
    class Odd(cfjax.Model):
        def fit(self, data, context):
            return data.matrix

    with pytest.raises(InputError, match=r"Odd gave a csr_array.*cfjax\.Scorer"):
        cfjax.fit(shop[0], Odd())


def test_attributes_reach_the_model_and_add_to_the_catalogue(log):
    class Spy(cfjax.Popular):
        def fit(self, data, context):
            matrix, names = context.attributes.values_of("kind")
            assert [names[each] for each in matrix.indices] == ["jam", "tea"]
            assert matrix.sum(1).tolist() == [0, 1, 1]
            return super().fit(data, context)

    table = pd.DataFrame({"item_id": ["new", "b"], "kind": ["tea", "jam"]})
    rec = cfjax.fit(log(("u", "a"), ("v", "b")), Spy(), items=table)
    assert rec.recommend("u").item_id.tolist() == ["b", "new"]
    assert type(rec.model) is Spy


def test_a_refit_sees_a_changed_file(tmp_path):
    for rows, expected in (("u,a\nu,b\nv,b\n", []), ("u,a\nv,b\n", ["b"])):
        (tmp_path / "log.csv").write_text("user,item\n" + rows)
        assert cfjax.fit(tmp_path / "log.csv").recommend(["u"]).item_id.tolist() == expected


@pytest.mark.parametrize("name", ["ultragcn", "chebycf", "auto"])
def test_jax_in_64_bit_mode(shop, name, unoptimised):
    model = cfjax.UltraGCN(steps=100, dim=16, group_size=64, negatives=16)
    with jax.enable_x64():
        fitted = cfjax.fit(shop[0], model if name == "ultragcn" else name)
        assert fitted.warm_up().evaluate(shop[1])["recall@20"] > 0.3
