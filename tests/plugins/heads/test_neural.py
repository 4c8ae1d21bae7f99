"""The head `neural`, with a network of one's own and with `towers`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LinearRegression
from torch import nn

from samples import blobs, component, lifetimes
from spanfuse import Classifier, Regressor, Survival, Views, evaluate, load
from spanfuse.api import Context, Network, PluginError, SpecError, register
from spanfuse.problems import Examples, Training
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_backend
from spanfuse.testing import check_component

X, Y = blobs(120, n_columns=6)
VIEWS = Views(a=X[:, :4], b=X[:, 4:])
FUSIONS = ["attention", "concatenation", "evidence"]


class Plain(Network):
    """One hidden layer with dropout and batch normalisation, behind fixed random features."""

    name = "plain"
    width: int = 8
    """Of the layer."""

    def build(self, widths, n_outputs):
        size, total = self.width, sum(widths.values())

        class Local(nn.Module):
            def __init__(self):
                super().__init__()
                self.mixing = torch.randn(total, 20)
                hidden = nn.Linear(20, size), nn.BatchNorm1d(size), nn.ReLU(), nn.Dropout(0.3)
                self.layers = nn.Sequential(*hidden, nn.Linear(size, n_outputs))

            def forward(self, views, absent):
                return self.layers(torch.cat(list(views.values()), 1) @ self.mixing.to(absent.device))

        return Local()


class Affine(Network):
    name = "affine"
    pull: float = 0.0
    gives: int | None = None

    def build(self, widths, n_outputs):
        module = nn.Linear(sum(widths.values()), self.gives or n_outputs)

        def forward(views, absent):
            return nn.Linear.forward(module, torch.cat(list(views.values()), 1)), self.pull * (
                module.weight**2
            ).mean()

        module.forward = forward
        return module


@pytest.fixture(autouse=True)
def networks():
    for cls in (Plain, Affine):
        register(cls)
    yield
    installed.cache_clear()


def neural(network, cls=Classifier, seed=0, loss=None, **solver):
    head = {"use": "neural", "network": network, "loss": loss, "solver": {"epochs": 15} | solver}
    return cls({"encoders": ["standardize"], "head": head, "calibrate": False}, random_state=seed)


def test_the_seed_fixes_dropout_and_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(lambda seed: neural("plain", seed=seed).fit(VIEWS, Y), [0, 0, 1])
    np.testing.assert_array_equal(first.decision_function(VIEWS), again.decision_function(VIEWS))
    assert not np.allclose(first.decision_function(VIEWS), other.decision_function(VIEWS))
    assert torch.equal(torch.get_rng_state(), before)


def test_the_seed_also_fixes_dropout_in_a_function_of_arrays():
    rows = Examples(X, X[:, :1], np.ones(len(X)))
    dropped = lambda arrays, inputs, xp: nn.functional.dropout(inputs) @ arrays["w"]  # noqa: E731
    problem, ctx = (
        Training(dropped, {"w": np.zeros((6, 1))}, {}, "squared", rows),
        Context(load_backend("numpy")),
    )
    first, again = (component("solver", {"use": "lightning", "epochs": 3}).solve(problem, ctx) for _ in "ab")
    np.testing.assert_array_equal(first.point.parameters["w"], again.point.parameters["w"])


def test_it_predicts_a_row_alone_and_after_a_file_or_a_pickle(tmp_path):
    model = neural("plain", epochs=60).fit(VIEWS, Y)
    expected = model.decision_function(VIEWS)
    assert model.score(VIEWS, Y) > 0.9
    np.testing.assert_allclose(model.decision_function(VIEWS[:1]), expected[:1], atol=1e-5)
    model.save(tmp_path / "m")
    for copy in (load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(VIEWS), expected)


def test_a_file_refuses_a_network_that_has_changed_its_shape(tmp_path):
    neural("plain").fit(VIEWS, Y).save(tmp_path / "m")
    register(type("Other", (Plain,), {"build": lambda *_: Faulty(""), "__module__": __name__}))
    with pytest.raises(SpecError, match="builds another module"):
        load(tmp_path / "m").predict(VIEWS)


@pytest.mark.parametrize(
    ("optimizer", "schedule", "rate"),
    [("adamw", "cosine", 0.1), ("sgd", "constant", 0.05), ("rmsprop", "linear", 0.03)],
)
def test_each_optimiser_and_schedule_reaches_least_squares(optimizer, schedule, rate):
    rows, noise = np.hsplit(np.random.default_rng(0).normal(size=(120, 7)), [6])
    y = rows @ np.arange(6) + noise[:, 0]
    model = neural(
        "affine", Regressor, optimizer=optimizer, schedule=schedule, rate=rate, epochs=300, decay=0
    )
    expected = LinearRegression().fit(rows, y).predict(rows)
    np.testing.assert_allclose(model.fit(rows, y).predict(rows), expected, atol=0.02 * y.std())


def test_an_added_term_gives_the_ridge_regression_that_it_states():
    rows = np.random.default_rng(0).standard_normal((100, 4))
    rows, y = (rows - rows.mean(axis=0)) / rows.std(axis=0), rows @ [1, 2, 3, 4.0]
    model = neural({"use": "affine", "pull": 4}, Regressor, rate=0.1, epochs=200, decay=0).fit(rows, y)
    weights = np.linalg.solve(rows.T @ rows / 100 + np.eye(4), rows.T @ y / 100)
    np.testing.assert_allclose(model.predict(rows), rows @ weights + y.mean(), atol=0.02)


def test_every_output_of_a_stack_is_trained_and_the_first_predicts():
    @register
    class EachView(Network):
        name = "each-view"

        def build(self, widths, n_outputs):
            module = nn.ModuleList(nn.Linear(width, n_outputs) for width in widths.values())
            module.forward = lambda views, _: torch.stack(
                [one(view) for one, view in zip(module, views.values(), strict=True)]
            )
            return module

    a, b = np.random.default_rng(0).normal(size=(2, 100, 2))
    y = a[:, 0] + b[:, 0]
    model = neural("each-view", Regressor, rate=0.1, epochs=200, decay=0).fit(Views(a=a, b=b), y)
    alone = [LinearRegression().fit(view, y).predict(view) for view in (a, b)]
    np.testing.assert_allclose(model.predict(Views(a=a, b=b)), alone[0], atol=0.02)
    assert model.report_["curve"]["training"][-1] == pytest.approx(
        np.mean((alone - y) ** 2) / y.var(), rel=0.01
    )


def test_outputs_of_the_wrong_shape_are_refused():
    with pytest.raises(PluginError, match=r"'affine' must give .* 3 outputs.*shape \(120, 1\)"):
        neural({"use": "affine", "gives": 1}).fit(VIEWS, Y)


def test_the_names_of_the_classes_change_nothing():
    one, other = (neural("towers").fit(VIEWS, y).decision_function(VIEWS) for y in (Y, 2 - Y))
    np.testing.assert_allclose(one, other[:, ::-1], atol=1e-4)


@pytest.mark.sweep
@pytest.mark.parametrize("fusion", FUSIONS)
def test_towers_learn_every_task_and_another_loss(fusion):
    network, (patients, times) = {"use": "towers", "fusion": fusion}, lifetimes(200)
    assert neural(network, epochs=60).fit(VIEWS, Y).score(VIEWS, Y) > 0.9
    assert neural(network, Survival, epochs=60).fit(patients, times).score(patients, times) > 0.7
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    upper = neural(network, Regressor, loss={"use": "pinball", "quantile": 0.9}, epochs=100).fit(VIEWS, y)
    assert 0.8 < np.mean(y < upper.predict(VIEWS)) <= 0.98


@pytest.mark.parametrize("fusion", FUSIONS)
def test_the_values_of_an_absent_view_have_no_effect(fusion):
    module = component("network", {"use": "towers", "fusion": fusion}).build({"a": 3, "b": 2}, 2).eval()
    a, absent = torch.ones(2, 3), torch.tensor([[False, True], [False, False]])
    one, other = (module({"a": a, "b": torch.full((2, 2), level)}, absent) for level in (0.0, 9.0))
    assert (one == other).all(1).tolist() == [True, False]


def test_view_dropout_leaves_every_row_one_of_its_own_views():
    module = component("network", {"use": "towers", "view_dropout": 0.9}).build(dict.fromkeys("abc", 1), 1)
    absent = torch.tensor([[True, False, False]]).repeat(500, 1)
    hidden = module._hide_views(absent)
    assert hidden[:, 0].all()
    assert set((~hidden).sum(1).tolist()) == {1, 2}


def test_the_module_is_told_which_rows_lack_which_view():
    struck = Views(a=X[:, :4], b=pd.DataFrame(X[:, 4:]).mask(pd.Series(Y == 0), axis=0))

    @register
    class Mask(Network):
        name = "mask"
        handles_absence = True

        def build(self, widths, n_outputs):
            module = nn.Linear(2, n_outputs)
            module.forward = lambda views, absent: nn.Linear.forward(module, absent.float())
            return module

    assert neural("mask", rate=0.1, epochs=40, decay=0).fit(struck, Y == 0).score(struck, Y == 0) == 1


@pytest.mark.slow
def test_the_kit_passes_a_sound_network_that_is_not_registered():
    installed.cache_clear()
    check_component(Plain(width=32), skip=["backends"])


class Faulty(nn.Linear):
    def __init__(self, fault):
        super().__init__(4, 3)
        self.fault, self.gate, self.loose = (
            fault,
            0.0,
            [nn.Identity() if fault != "list" else nn.Linear(3, 3)],
        )
        self.turn = (
            torch.tensor(np.random.default_rng().normal(size=(3, 3))).float()
            if fault == "numpy"
            else torch.eye(3)
        )

    def forward(self, views, absent):
        rows = views["a"] - views["a"].mean(0) * (self.fault == "mixing")
        self.gate += 0.1 * self.training * (self.fault == "attribute")
        outputs = self.loose[0](super().forward(rows)) @ self.turn * (1 + self.gate)
        outputs = nn.functional.dropout(outputs, 0.5, self.fault == "dropout")
        return outputs, outputs if self.fault == "tuple" else None


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        *((one, "does not predict as it was trained") for one in ("attribute", "numpy", "dropout", "mixing")),
        ("list", "not trained.*ModuleList"),
        ("tuple", "torch.stack"),
        ("signature", r"forward\(self, views, absent\)"),
    ],
)
def test_a_module_that_would_predict_wrongly_is_refused_by_fit(fault, message):
    @register
    class Mine(Network):
        name = "mine"

        def build(self, widths, n_outputs):
            return nn.Sequential(nn.Linear(6, 3)) if fault == "signature" else Faulty(fault)

    with pytest.raises(PluginError, match=message):
        neural("mine").fit(VIEWS, Y)


def test_a_module_never_gets_a_row_without_any_view():
    @register
    class Mean(Network):
        name = "mean"

        def build(self, widths, n_outputs):
            module = nn.Linear(sum(widths.values()), n_outputs)
            module.forward = lambda views, absent: (
                nn.Linear.forward(module, torch.cat(list(views.values()), 1)) / (~absent).sum(1, True)
            )
            return module

    struck = Views(a=X[:, :4], b=np.where(np.arange(120)[:, None] % 4, X[:, 4:], np.nan))
    with pytest.warns(UserWarning, match="Some training rows lack"):
        found = evaluate(neural("mean", epochs=2), struck, Y, cv=2, by_view=True)
    assert found.by_view["alone"].notna().all()
