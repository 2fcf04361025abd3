import runpy

from numba.core import event

from cfjax.cli import rehearsal
from cfjax.models.auto.holdouts import FEWEST_EXAMPLES


def test_a_helper_starts_only_when_a_kernel_compiles_and_ends_with_the_block(monkeypatch):
    started, start = [], rehearsal.subprocess.Popen

    def noted(*args, **options):
        started.append(start(*args, **options))
        return started[-1]

    monkeypatch.setattr(rehearsal.subprocess, "Popen", noted)
    monkeypatch.setattr(rehearsal.os, "cpu_count", lambda: 2)
    with rehearsal.rehearsing():
        assert not started
        for _ in range(2):
            with event.trigger_event("numba:compile"):
                pass
    assert [process.returncode is not None for process in started] == [True]


def test_the_helpers_fit_learns_a_network():
    fitted = runpy.run_path(rehearsal.__file__, run_name="__main__")["fitted"]
    assert fitted.tuning["examples"] >= FEWEST_EXAMPLES
