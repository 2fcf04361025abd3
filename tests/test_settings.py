import json

import jax
import jax.numpy as jnp
import pytest

import cfjax
from cfjax._base.settings import Settings, describe, is_on, is_traced, setting
from cfjax.scoring.model import Model


class Part(Settings):
    weight: float = setting(1.0, "How much it counts.", at_least=0)
    count: int = 1
    mix: tuple[float, ...] | None = None


class Whole(Settings):
    parts: tuple[Part | Model, ...] = (Part(),)
    first: Part | None = None


def test_nested_settings_are_recorded_and_taken_back():
    whole = Whole(parts=[Part(mix=[1, 2]), cfjax.Popular()], first=Part(count=3))
    record = json.loads(json.dumps(whole.to_dict()))
    assert record["parts"][0] == {
        "class": "Part",
        "settings": {"weight": 1.0, "count": 1, "mix": [1.0, 2.0]},
    }
    assert {Whole(**record)} == {whole}
    assert [each.is_plain for each in describe(Whole).values()] == [False, False]
    assert all(each.is_plain for each in describe(Part).values())


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([1.0], "each entry a Part or Model"),
        (Part(), "a list"),
        ([{"class": "load", "settings": {}}], "No class of settings is called load"),
    ],
)
def test_bad_nested_settings_are_refused(parts, cause):
    with pytest.raises(cfjax.InputError, match=cause):
        Whole(parts=parts)


def test_a_traced_setting_keeps_its_gradient_or_is_refused():
    def value(x):
        part = Part(weight=x, mix=x * jnp.arange(3.0))
        assert is_traced(Whole(parts=[part]))
        assert is_on(part.weight)
        return part.weight + part.mix[2]

    assert jax.grad(value)(0.0) == jax.jit(jax.grad(value))(2.0) == 3
    assert type(Part(weight=jnp.float32(2)).weight) is float
    for cause, use in {
        "at least 0": lambda x: Part(weight=-x),
        "whole number": lambda x: Part(count=x),
        "cannot be recorded": lambda x: Part(weight=x).to_dict(),
    }.items():
        with pytest.raises(cfjax.InputError, match=cause):
            jax.grad(use)(1.0)
