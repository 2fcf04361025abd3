import runpy
import sys

import numpy as np
import pytest
from absl import flags
from absl.testing import flagsaver

import experiments.runs  # noqa: F401  Its flag is defined once, and must outlive each launch.

# Quick to fit, with a known best setting: the lists get worse as `noise` moves away from `ideal`.
OWN = """
import numpy as np

import cfjax
from cfjax.scoring.popularity import Popularity
from lab.sign import SIGN


class Noisy(cfjax.Model):
    noise: float = cfjax.setting(3.0, "How far the counts are blurred.", at_least=0)
    ideal: float = 0.0
    seed: int = 0
    name: str = ""

    def search_space(self):
        return {"noise": [0.0, 0.5, 1.0, 2.0, 4.0, 8.0], "seed": [0, 1, 2]}

    def fit(self, data, context):
        if self.noise > 100:
            raise cfjax.DivergenceError("It diverged.")
        counts = Popularity.of(data).counts
        blur = np.random.default_rng([context.seed, self.seed]).standard_normal(len(counts))
        blurred = SIGN * np.log1p(counts) + abs(self.noise - self.ideal) * blur
        return Popularity(blurred.astype(np.float32))
"""


def write_split(folder, **parts):
    for name, part in parts.items():
        rows = np.split(part.matrix.indices, part.matrix.indptr[1:-1])
        lines = (" ".join(map(str, [user, *items])) for user, items in enumerate(rows))
        (folder / f"{name}.txt").write_text("\n".join(lines))


def forget_lab():
    for name in ("lab", "lab.own", "lab.sign"):
        sys.modules.pop(name, None)


@pytest.fixture
def folder(tmp_path, shop, monkeypatch):
    """The working folder, with the data set `shop` and the model `lab.own:Noisy`."""
    for name in ("shop", "lab"):
        (tmp_path / name).mkdir()
    write_split(tmp_path / "shop", train=shop[0], test=shop[1])
    (tmp_path / "lab/own.py").write_text(OWN)
    (tmp_path / "lab/sign.py").write_text("SIGN = 1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    forget_lab()


@pytest.fixture
def launch(folder, monkeypatch, capsys):
    """Runs a launcher in this interpreter, which has JAX loaded, and gives its output."""

    def run(name, words="", status=0):
        monkeypatch.setattr(sys, "argv", [name, *words.split()])
        forget_lab()
        with flagsaver.flagsaver():
            flags.FLAGS.unparse_flags()
            try:
                runpy.run_module(f"experiments.{name}", run_name="__main__", alter_sys=True)
                code = 0
            except SystemExit as stop:
                code = stop.code
        output = capsys.readouterr()
        assert code == status, output.err
        return output

    return run
