import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import optax
import pytest

import cfjax
from cfjax import training
from cfjax.training.identity import OwnCode
from cfjax.training.stopping import EarlyStopping, check_losses
from tests.conftest import ROOT
from tests.oracles import assert_close

MODEL = cfjax.LightGCN(dim=8, layers=1, steps=40, group_size=64, negatives=16)


def test_the_loop_is_the_public_step_repeated(shop):
    model = MODEL.resolved(shop[0].matrix)
    problem = model.problem(shop[0].matrix)
    state = first = training.init_state(model, problem, seed=3)
    for _ in range(40):
        state, loss = training.step(model, problem, state)
    trained = training.train(MODEL, shop[0], seed=3)
    assert_close(state.params["table"], trained.params["table"], 1e-3)
    assert loss < 0.5 * training.step(model, problem, first)[1], "a step must not use up its state"


def test_nothing_recompiles_across_steps_seeds_or_blocks(shop, caplog):
    cfjax.fit(shop[0], MODEL).recommend(["u1", "u2"])
    with jax.log_compiles():
        fitted = cfjax.fit(shop[0], MODEL, seed=1)
        for count in (3, 17, 300):
            fitted.recommend(shop[0].users.ids[:count], k=count)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text, "the check above could not have failed"


def test_divergence_is_an_error_and_saves_nothing(shop, tmp_path):
    with pytest.raises(cfjax.DivergenceError, match=r"diverged.*learning_rate"):
        cfjax.fit(shop[0], MODEL.replace(learning_rate=1e3), checkpoint=tmp_path / "run.npz")
    assert not list(tmp_path.iterdir())
    with pytest.raises(cfjax.DivergenceError, match="to nan by step 12"):
        check_losses(np.array([0.5, np.nan, 0.4]), 0.7, 10, last_call=False)


def test_early_stopping_at_a_steady_rate_keeps_the_best_step(shop):
    overfits = MODEL.replace(
        dim=64, layers=3, l2=0.0, steps=400, validations=80, patience=3, cooldown=0
    )
    fitted = cfjax.fit(shop[0], overfits, validation=shop[1])
    scores = [record["recall@20"] for record in fitted.history]
    assert len(scores) == np.argmax(scores) + 1 + 3 < 80
    assert fitted.evaluate(shop[1])["recall@20"] == max(scores)


def test_no_step_is_picked_before_the_rate_has_fallen(shop, monkeypatch):
    scores = iter(np.r_[0.01, np.linspace(0.9, 0.5, 20)])  # the baseline's, and then ever worse
    monkeypatch.setattr(
        "cfjax.training.loop.evaluate",
        lambda *_, **__: dict.fromkeys(("recall@20", "ndcg@20"), float(next(scores))),
    )
    trained = training.train(MODEL, shop[0], validation=shop[1])
    assert (trained.step, trained.history[-1]["step"]) == (38, 40)


@pytest.mark.cpu_only
def test_a_validation_share_refits_on_everything(shop):
    fitted = cfjax.fit(shop[0], MODEL, validation=0.2)
    again = cfjax.fit(shop[0], MODEL, stop_at=fitted.history[-1]["step"])
    np.testing.assert_array_equal(fitted.params["table"], again.params["table"])
    assert fitted.history[-1]["step"] >= 37


def test_patience_outlasts_an_opening_plateau():
    stopping = EarlyStopping()
    for step, score in enumerate([0.043] + [0.042] * 100):
        stopping.is_best(step, score, baseline=0.0416)
    assert stopping.stale_checks == 0
    for step, score in enumerate([0.1, 0.18, 0.17, 0.17], 101):
        stopping.is_best(step, score, baseline=0.0416)
    assert (stopping.best_step, stopping.stale_checks) == (102, 2)


@pytest.mark.cpu_only
def test_stop_and_resume_gives_the_unbroken_run(shop, tmp_path):
    options = {"validation": shop[1], "checkpoint": tmp_path / "run.npz"}
    training.train(MODEL, shop[0], stop_at=14, **options)
    resumed, whole = (
        training.train(MODEL, shop[0], **options),
        training.train(MODEL, shop[0], validation=shop[1]),
    )
    np.testing.assert_array_equal(resumed.params["table"], whole.params["table"])
    assert resumed.history == whole.history
    with pytest.raises(cfjax.InputError, match="differs in seed"):
        training.train(MODEL, shop[0], seed=1, **options)
    with pytest.raises(cfjax.InputError, match="differs in data"):
        training.train(MODEL, shop[1], **options)
    with pytest.raises(cfjax.InputError, match="differs in optimizer"):
        training.train(MODEL, shop[0], optimizer=optax.adam(optax.constant_schedule(1)), **options)
    with pytest.raises(cfjax.InputError, match="differs in start"):
        training.train(MODEL, shop[0], start=lambda params: params, **options)
    with pytest.raises(cfjax.InputError, match="at step 40, past stop_at=14"):
        training.train(MODEL, shop[0], stop_at=14, **options)


def hinge(positive, negatives, weights, margin):
    return (weights * jax.nn.relu(margin + negatives - positive)).mean()


def test_a_loss_whose_closure_has_changed_gives_no_stale_result(shop, tmp_path):
    model = MODEL.replace(layers=0, steps=1, objective=lambda *scores: hinge(*scores, margin))
    margin = 1.0
    first = training.train(model, shop[0], checkpoint=tmp_path / "run.npz").history[0]["loss"]
    margin = 3.0
    with pytest.raises(cfjax.InputError, match="differs in loss"):
        training.train(model, shop[0], checkpoint=tmp_path / "run.npz")
    assert training.train(model, shop[0]).history[0]["loss"] == pytest.approx(first + 2, abs=0.1)


def test_a_run_is_told_by_what_its_functions_compute(shop):
    problem = MODEL.problem(shop[0].matrix)
    params = MODEL.init_params(0, problem)

    def identity(objective="bpr", optimizer=None):
        model = MODEL.replace(objective=objective, layers=0).resolved(shop[0].matrix)
        return OwnCode.of(model, problem, params, optimizer)

    first, again, other = (identity(functools.partial(hinge, margin=m)) for m in (1.0, 1.0, 0.01))
    assert first == again != other
    late = [optax.piecewise_constant_schedule(0.1, {n: 0.5}) for n in (30, 30, 31)]
    first, again, other = (identity(optimizer=optax.adam(rate)) for rate in late)
    assert first == again != other


def test_a_contrastive_checkpoint_of_release_0_1_resumes(tmp_path):
    saved = shutil.copy(ROOT / "tests/saved/v1_checkpoint_xsimgcl.npz", tmp_path)
    finished = cfjax.load(ROOT / "tests/saved/v1_xsimgcl.npz")
    resumed = cfjax.fit(
        cfjax.synthetic_shop(30, 20, 200), finished.model, checkpoint=saved, log=tmp_path / "log"
    )
    assert json.loads((tmp_path / "log").read_text().splitlines()[0])["step"] == 15
    assert_close(resumed.params["table"], finished.params["table"], 1e-3)


@pytest.mark.cpu_only
def test_resume_after_ctrl_c(shop, tmp_path, monkeypatch, request):
    def press_ctrl_c(losses, first_loss, first_step, last_call):
        if first_step >= 10:
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("cfjax.training.loop.check_losses", press_ctrl_c)
        training.train(MODEL, shop[0], checkpoint=tmp_path / "run.npz")
    assert 10 < np.load(tmp_path / "run.npz")["state/step"] <= 14
    runs = (training.train(MODEL, shop[0], checkpoint=c) for c in (tmp_path / "run.npz", None))
    np.testing.assert_array_equal(*(run.params["table"] for run in runs))


_LONG_RUN = """
import sys, cfjax
model = cfjax.LightGCN(layers=1, steps=10**6, validations=10**6)
data, options = cfjax.synthetic_shop(3000, 500), {"checkpoint": sys.argv[1], "log": sys.argv[2]}
cfjax.training.train(model, data, checkpoint_seconds=0, **options)
"""


@pytest.mark.cpu_only
def test_a_killed_run_on_one_thread_resumes_as_an_unbroken_one_on_many(tmp_path):
    saved, log = tmp_path / "run.npz", tmp_path / "log.jsonl"
    command = [sys.executable, "-c", _LONG_RUN, saved, log]
    environment = os.environ | {"NUMBA_NUM_THREADS": "1", "PYTHONHASHSEED": "7"}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and (not log.exists() or log.read_text().count("\n") < 6):
            time.sleep(0.01)
        process.kill()
        assert process.wait(60) == -signal.SIGKILL
    reached = int(np.load(saved)["state/step"])
    assert reached >= 5
    model = cfjax.LightGCN(layers=1, steps=10**6, validations=10**6)
    data = cfjax.synthetic_shop(3000, 500)
    runs = (training.train(model, data, stop_at=reached + 5, checkpoint=c) for c in (saved, None))
    np.testing.assert_array_equal(*(run.params["table"] for run in runs))


def test_the_curve_goes_to_json_lines_and_tensorboard(shop, tmp_path):
    fitted = cfjax.fit(shop[0], MODEL, log=tmp_path / "log.jsonl", tensorboard=tmp_path / "board")
    records = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert records == fitted.history
    assert [record["step"] for record in records] == list(range(2, 41, 2))
    (events,) = (tmp_path / "board").iterdir()
    assert events.read_bytes().count(b"loss") == 20


def test_a_warm_start_matches_rows_by_id_and_any_optimizer_is_used(shop):
    frame = shop[0].to_frame()
    yesterday = cfjax.fit(frame.replace({"u0": "gone", "i0": "sold"}), MODEL)
    frozen = optax.chain(optax.clip_by_global_norm(1.0), optax.set_to_zero())
    still = cfjax.fit(frame[::-1], MODEL, warm_start=yesterday, optimizer=frozen)

    def rows(fitted):
        ids = [*fitted.data.users.ids, *fitted.data.items.ids]
        return dict(zip(ids, map(tuple, fitted.params["table"]), strict=True))

    assert rows(still).keys() - rows(yesterday).keys() == {"u0", "i0"}
    changed = dict(rows(yesterday).items() - rows(still).items())
    assert changed.keys() == {"gone", "sold"}
    assert (
        cfjax.fit(frame, warm_start=yesterday).history[0]["loss"]
        < 0.5 * yesterday.history[0]["loss"]
    )
    with pytest.raises(cfjax.InputError, match="dim 8"):
        cfjax.fit(frame, MODEL.replace(dim=4), warm_start=yesterday)
    for other in (42, cfjax.fit(frame, cfjax.Popular())):
        with pytest.raises(cfjax.InputError, match="warm_start"):
            cfjax.fit(frame, MODEL, warm_start=other)
