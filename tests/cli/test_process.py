"""What only a process of its own shows: imports, encodings and signals."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import cfjax
from cfjax.cli.commands import COMMANDS

_LIGHT = """
import os, sys
from cfjax.cli import main
os.chdir(sys.argv[1])
for line in ("--help", "fit --help", "backtest --help"):
    main(line.split())
assert not {"jax", "pandas"} & set(sys.modules)
for line in sys.argv[2:]:
    main(line.split())
    assert not {"jax", "flax", "matplotlib"} & set(sys.modules), line
"""


def test_only_training_imports_jax(python, files, auto):
    printed = python(
        *("-c", _LIGHT, files),
        "fit train.csv --out=light.npz --model=ease",
        "recommend auto.npz --users=u1",
        "similar auto.npz --items=i1",
        "score auto.npz pairs.csv",
        "explain auto.npz --user=u1 --item=i1",
        "update auto.npz test.csv --out=light.npz",
        "forget light.npz --users=u1 --out=light.npz",
        "evaluate model.npz test.csv",
        "backtest train.csv --models=popular,itemknn --out=light.html",
    ).stdout
    assert all(name in printed for name in COMMANDS)


def test_ids_are_utf8_in_any_locale(tmp_path):
    log = pd.DataFrame({"user": ["é", "v", "v"], "item": ["a", "a", "茶"]})
    cfjax.fit(log, "popular").save(tmp_path / "m.npz")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output(
        [sys.executable, "-m", "cfjax", "recommend", tmp_path / "m.npz", "--users=é"],
        env=os.environ | locale | {"PYTHONIOENCODING": "cp1252"},
    )
    assert printed.decode() == "user_id,item_id,score,rank\né,茶,1.0,1\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_reading_leaves_nothing(tmp_path, number):
    (tmp_path / "log.csv").write_text("user,item\n" + "u,a\nv,b\n" * 750_000)
    (scratch := tmp_path / "scratch").mkdir()
    usual = "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)"  # a shell's & ignores it
    script = f"{usual}; from cfjax.cli import main; main()"
    process = subprocess.Popen(
        [sys.executable, "-c", script, "info", tmp_path / "log.csv"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
    )
    while not any(scratch.glob("cfjax-*")):
        assert process.poll() is None
        time.sleep(0.002)
    time.sleep(0.05)  # past the making of the folder, and into the reading
    process.send_signal(number)
    assert (process.communicate()[1], process.returncode) == ("cfjax: interrupted.\n", 128 + number)
    assert not any(scratch.iterdir())


def test_an_interrupt_that_a_library_renames_is_still_one(capsys):
    with pytest.raises(SystemExit, match="143"), cfjax.cli.console.reporting("cfjax"):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise RuntimeError("Query interrupted") from None
    assert capsys.readouterr().err == "cfjax: interrupted.\n"
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
