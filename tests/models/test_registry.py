import sys

import pytest
from absl import flags

import cfjax
from cfjax.cli.flags import define_settings, given_settings, settings_for_each
from cfjax.models import as_model, built_in, model_class

OWN = """
import cfjax

class Mine(cfjax.Popular):
    k: int = 3
    alpha: str = "x"
    floor: float | None = 1.0
    hook: object = None
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/own.py").write_text(OWN)
    (tmp_path / "lab/broken.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield "lab.own:Mine"
    for name in ("lab", "lab.own"):
        sys.modules.pop(name, None)


def test_an_own_model_is_imported_only_when_asked_for(mine):
    assert built_in(mine) is None
    assert "lab.own" not in sys.modules
    assert as_model(mine).k == 3
    assert built_in("GF-CF") is model_class("gfcf") is cfjax.GFCF


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lab.nowhere:Mine", "No module named 'lab.nowhere'"),
        ("lab.own:Yours", "no attribute 'Yours'"),
        ("lab.broken:Mine", "ZeroDivisionError"),
        ("lab.own:cfjax", "not a subclass"),
        ("lab/own.py:Mine", "invalid format"),
        ("lab.own.Mine", "package.module:Class"),
    ],
)
def test_a_model_that_cannot_be_imported_is_refused(mine, name, cause):
    with pytest.raises(cfjax.InputError, match=cause):
        model_class(name)


def test_each_class_reads_the_flags_that_are_its_own(mine):
    values, classes = flags.FlagValues(), [model_class(mine), cfjax.GFCF]
    flags.DEFINE_integer("k", 10, "The program's own.", flag_values=values)
    define_settings(classes, values)
    values(["program", "--k=5", "--model.k=7", "--alpha=0.5", "--floor=none", "--rank=8"])
    assert settings_for_each(classes, values) == [
        {"k": 7, "alpha": "0.5", "floor": None},
        {"alpha": 0.5, "rank": 8},
    ]
    with pytest.raises(cfjax.InputError, match="--rank is not a setting of Mine"):
        given_settings(classes[0], values)
    values(["program", "--rank=many"])
    with pytest.raises(cfjax.InputError, match="rank must be a whole number, not 'many'"):
        settings_for_each(classes, values)
