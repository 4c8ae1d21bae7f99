"""The `lightning` solver: what it finds, and that it leaves the process as it was."""

import os
import random
import signal
import subprocess
import sys
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression

from samples import blobs, component
from spanfuse import Classifier, Regressor, load
from spanfuse.api import Context, SolverError, SpecError
from spanfuse.problems import Examples, Trained, Training
from spanfuse.specs.build import load_backend

X, Y = blobs(200, spread=5)
CTX = Context(load_backend("numpy"))


def mlp(cls=Classifier, spec="mlp", **solver):
    return cls(spec, {"calibrate": False, "head.solver": {"epochs": 3} | solver}, random_state=0)


def affine(arrays, inputs, xp):
    return inputs @ arrays["matrix"] + arrays["bias"]


def linear_problem(loss):
    """A convex one, and scikit-learn's answer to it."""
    rng, rows = np.random.default_rng(0), (X - X.mean(axis=0)) / X.std(axis=0)
    labels, weight = np.where(rng.random(200) < 0.3, rng.integers(3, size=200), Y), rng.uniform(0.1, 2, 200)
    if loss == "squared":
        targets = rows @ rng.standard_normal((4, 2)) + labels[:, None]
        peer = LinearRegression().fit(rows, targets, weight)
    elif loss == "logistic":
        targets = np.array([[-1.0], [1], [0]])[labels]
        peer = LogisticRegression(C=1e9).fit(rows[labels < 2], labels[labels < 2], weight[labels < 2])
    else:
        targets, peer = np.eye(3)[labels], LogisticRegression(C=1e9).fit(rows, labels, weight)
    best = {"matrix": peer.coef_.T, "bias": peer.intercept_}
    start = {name: np.zeros(values.shape) for name, values in best.items()}
    return Training(affine, start, {}, loss, Examples(rows, targets, weight / weight.mean())), Trained(
        best, {}
    )


@pytest.mark.parametrize("loss", ["squared", "logistic", "cross-entropy"])
def test_it_reaches_scikit_learns_optimum_of_each_weighted_loss(loss):
    problem, best = linear_problem(loss)
    solution = component("solver", {"use": "lightning", "rate": 0.2, "decay": 0, "batch": 200}).solve(
        problem, CTX
    )
    assert problem.objective(solution.point) == pytest.approx(problem.objective(best), rel=1e-3)
    assert solution.point.curve["training"][-1] == pytest.approx(problem.objective(best), rel=1e-3)
    again = component("solver", {"use": "lightning", "rate": 1e-6, "epochs": 1}).solve(problem, CTX, solution)
    assert problem.objective(again.point) == pytest.approx(problem.objective(best), rel=1e-3)


def run_python(source, folder, **environment):
    source = (
        "from spanfuse import Classifier\nfrom spanfuse.datasets import make_swiss_roll\n"
        + textwrap.dedent(source)
    )
    return subprocess.run(
        [sys.executable, "-c", source],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.slow
def test_a_first_fit_under_slurm_is_silent_and_its_model_predicts_without_torch(tmp_path):
    slurm = {
        "SLURM_NTASKS": "4",
        "SLURM_JOB_NAME": "job",
        "SLURM_PROCID": "2",
        "SLURM_JOB_ID": "7",
        "WORLD_SIZE": "4",
    }
    source = """
        import os
        import warnings
        warnings.filterwarnings("ignore", "This model's file holds training rows")
        Classifier("wbsnn", {"head.solver.epochs": 2}).fit(*make_swiss_roll(99)).save("m")
        print(os.environ["WORLD_SIZE"])
    """
    done = run_python(source, tmp_path, **slurm)
    assert (done.returncode, done.stdout, done.stderr) == (0, "4\n", "")
    assert os.listdir(tmp_path) == ["m"]  # noqa: PTH208
    source = """
        import sys, spanfuse
        print(len(spanfuse.load("m").predict([[0, 0, 0]])), "torch" in sys.modules)
    """
    assert run_python(source, tmp_path).stdout == "1 False\n"


def process_state():
    return (
        random.getstate(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        torch.get_rng_state().tolist(),
        torch.are_deterministic_algorithms_enabled(),
        torch.backends.cudnn.benchmark,
        torch.get_num_threads(),
        torch.is_grad_enabled(),
        torch.get_default_dtype(),
        dict(os.environ),
        list(warnings.filters),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
    )


@pytest.mark.parametrize("unusual", [False, True])
def test_seeds_flags_and_handlers_are_left_alone(unusual, monkeypatch, request):
    expected = mlp().fit(X, Y).decision_function(X)
    if unusual:
        monkeypatch.setenv("PL_GLOBAL_SEED", "5")
        torch.use_deterministic_algorithms(True)
        torch.set_default_dtype(torch.float64)
        request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
        request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    with torch.inference_mode(unusual):
        before = process_state()
        found = mlp().fit(X, Y).decision_function(X)
        assert process_state() == before
    np.testing.assert_array_equal(found, expected)


def test_fits_in_threads_equal_the_one_alone(capfd):
    expected, before = mlp(epochs=20).fit(X, Y).decision_function(X), process_state()
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda _: mlp(epochs=20).fit(X, Y), range(3)):
            np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)
    assert process_state() == before
    assert tuple(capfd.readouterr()) == ("", "")


class Signalling(pl.Callback):
    def __init__(self, number):
        self.number = number

    def on_train_epoch_end(self, trainer, module):
        signal.raise_signal(self.number)


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, TimeoutError)]
)
def test_a_signal_reaches_the_programs_own_handler(number, error, request, capfd):
    def handler(*_):
        raise error

    usual = signal.signal(number, handler)
    request.addfinalizer(lambda: signal.signal(number, usual))
    model = mlp().fit(X, Y)
    expected = model.decision_function(X)
    with pytest.raises(error):
        model.set_params(head__solver__callbacks=[Signalling(number)]).fit(X, Y)
    assert signal.getsignal(number) is handler
    assert tuple(capfd.readouterr()) == ("", "")
    np.testing.assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize("spec", ["mlp", "wbsnn"])
@pytest.mark.parametrize(("cls", "rate"), [(Classifier, 1e4), (Regressor, 1e4), (Regressor, 1e30)])
def test_a_diverging_loss_raises(spec, cls, rate):
    with pytest.raises(SolverError, match=r"diverged.*`rate`"):
        mlp(cls, spec, rate=rate, epochs=10).fit(X, Y)


def test_early_stopping_keeps_the_best_epoch():
    problem, _ = linear_problem("squared")
    # The held-out targets lie half way, so their loss falls and then rises.
    halved = Examples(problem.rows.inputs, problem.rows.targets / 2, problem.rows.weight)
    solver = component("solver", {"use": "lightning", "rate": 0.1, "patience": 4})
    trained = solver.solve(Training(affine, problem.start, {}, "squared", problem.rows, halved), CTX).point
    losses = trained.curve["held_out"]
    assert 5 < len(losses) == np.argmin(losses) + 5 < 200
    assert Training(affine, {}, {}, "squared", halved).objective(trained) == pytest.approx(
        min(losses), rel=1e-5
    )


def test_loggers_and_callbacks_are_there_for_those_who_ask(tmp_path, monkeypatch):
    class Counting(pl.Callback):
        epochs = 0

        def on_train_epoch_end(self, trainer, module):
            Counting.epochs += 1

    monkeypatch.chdir(tmp_path)
    stopping = {"use": "EarlyStopping", "monitor": "val_loss", "min_delta": 9, "patience": 3}
    logger = pl.loggers.CSVLogger("logs")
    model = clone(mlp(epochs=50, validation=True, callbacks=[Counting(), stopping], loggers=logger)).fit(X, Y)
    curve, logged = model.report_["curve"], pd.read_csv(next(tmp_path.glob("logs/**/metrics.csv")))
    assert Counting.epochs == len(curve["training"]) == 4
    np.testing.assert_allclose(logged[["train_loss", "val_loss"]].T, list(curve.values()), rtol=1e-5)
    model.save("m")
    np.testing.assert_array_equal(load("m").predict(X), model.predict(X))


def test_a_callback_object_starts_afresh_in_every_training():
    stopping = pl.callbacks.EarlyStopping("val_loss", min_delta=9, patience=3)
    model = mlp(epochs=50, callbacks=[stopping])
    for fitted in (model.fit(X, Y), model.fit(X, Y), clone(model).fit(X, Y)):
        assert len(fitted.report_["curve"]["training"]) == 4


def test_a_named_callback_that_cannot_run_is_a_solver_error():
    with pytest.raises(SolverError, match=r"callbacks and loggers.*no logger"):
        mlp(callbacks="LearningRateMonitor").fit(X, Y)


def test_a_loss_that_blows_up_and_never_recovers_raises():
    with pytest.raises(SolverError, match="ended at"):
        mlp(spec="wbsnn", rate=1, epochs=10).fit(*load_wine(return_X_y=True))


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ({"callbacks": "os.system"}, "callbacks.*EarlyStopping"),
        ({"callbacks": {"use": "EarlyStopping", "monitr": 1}}, "cannot make a EarlyStopping.*monitr"),
        ({"loggers": [print]}, "instances of.*Logger"),
        ({"use": "smo"}, "'smo'.*Training"),
    ],
)
def test_bad_settings_are_refused(solver, message):
    with pytest.raises(SpecError, match=message):
        Classifier("mlp", {"head.solver": solver}).fit(X, Y)


def test_a_solvers_setting_given_to_the_head_is_pointed_to_its_place():
    with pytest.raises(SpecError, match=r"Did you mean 'solver\.epochs'"):
        Classifier("mlp", {"head.epochs": 3}).fit(X, Y)


def test_being_watched_changes_no_weight():
    plain, watched = (mlp(batch=16, callbacks=callbacks).fit(X, Y) for callbacks in (None, [pl.Callback()]))
    np.testing.assert_array_equal(plain.decision_function(X), watched.decision_function(X))
