"""What `askf` chooses inside its training rows, and what class weights do to a head that makes no errors."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.metrics.pairwise import rbf_kernel

from samples import ALL_SPECS, blobs, briefly, swept, target, wave
from spanfuse import Classifier, Regressor, Views, load
from spanfuse.api import Pilot, SpecError, log_probabilities
from spanfuse.tasks.softmax import fit_offsets
from spanfuse_plugins.heads.kernel.minimax_svm import MinimaxSvm
from spanfuse_plugins.kernels.kernel_selection import KernelTrials

pytestmark = pytest.mark.filterwarnings("ignore::spanfuse.api.UnfamiliarRowsWarning")

RNG = np.random.default_rng(0)
Y = np.arange(240) % 2
STUDY = Views(
    # The signal is in the few columns that vary most, in long tails, and in a checkerboard.
    components=np.c_[3 * (RNG.normal(size=(240, 2)) + Y[:, None]), RNG.normal(0, 0.1, (240, 150))],
    abundances=np.exp(4 * (RNG.normal(size=(240, 20)) + 0.5 * Y[:, None])),
    board=np.c_[(2 * RNG.integers(2, size=240) + (Y + (row := RNG.integers(4, size=240))) % 2), row]
    + RNG.random((240, 2)),
)


def test_each_view_gets_the_scaling_that_suits_it_and_the_report_repeats_the_model():
    model = Classifier("askf", {"encoders.0.scale": "tuned"}).fit(STUDY[:200], Y[:200])
    report, chosen = model.report_, model.report_["chosen"]
    assert report["scale"] == chosen["encoders.0.scale"]
    assert (report["scale"]["components"], report["scale"]["abundances"]) == ("shared", "ranks")
    assert chosen["head.C"] == report["C"]
    assert report["gap"] <= 1e-4 * abs(report["objective"])
    again = Classifier("askf", chosen).fit(STUDY[:200], Y[:200])
    assert "chosen" not in again.report_
    np.testing.assert_allclose(again.decision_function(STUDY), model.decision_function(STUDY), atol=1e-8)


def test_noisy_labels_get_a_lower_c_than_a_clean_narrow_margin():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3))
    clean, smooth = X[:, 0] * X[:, 1] > 0, Classifier("askf", {"encoders.1.kernels.0.scale": 0.1})
    noisy = clean ^ (rng.random(300) < 0.25)
    assert smooth.fit(X, noisy).report_["C"] < smooth.fit(X, clean).report_["C"]
    rows, heights = wave()
    found = [Regressor().fit(rows, heights + rng.normal(0, noise, 120)).report_["C"] for noise in (0, 40)]
    assert found[0] > found[1]


@pytest.mark.parametrize(
    ("overrides", "is_searched"), [({}, True), ({"calibrate": False}, True), ({"head.C": 7}, False)]
)
def test_the_search_uses_the_calibration_folds_and_a_given_c_is_not_searched(
    overrides, is_searched, monkeypatch
):
    calls = {"fit": 0, "sweep": 0}
    for name in calls:
        original = getattr(MinimaxSvm, name)

        def counted(*given, name=name, original=original):
            calls[name] += 1
            return original(*given)

        monkeypatch.setattr(MinimaxSvm, name, staticmethod(counted) if name == "sweep" else counted)
    report = Classifier("askf", overrides).fit(*blobs()).report_
    assert calls == {"sweep": 3, "fit": 1}
    assert ("head.C" in report["chosen"]) == (report["C"] != 7)


def test_a_given_scaling_or_kernel_is_used_as_given():
    kernels = [{"use": "rbf", "gamma": 0.01}]
    overrides = {"encoders.0.scale": "columns", "encoders.1.kernels": kernels, "head.C": 2}
    plain = {
        "encoders": ["standardize", {"use": "kernel-spectrum", "kernels": kernels, "normalize": "variance"}]
    }
    found = [Classifier("askf", one).fit(STUDY, Y) for one in (overrides, plain | {"head.C": 2})]
    np.testing.assert_array_equal(*(model.decision_function(STUDY) for model in found))
    with pytest.raises(SpecError, match=r"scale for 'bord'.*board"):
        Classifier("askf", {"encoders.0.scale": {"bord": "ranks"}}).fit(STUDY, Y)


@pytest.mark.parametrize("groups", [None, np.arange(20) // 4])
def test_kernel_trials_have_the_errors_of_refits_without_each_row_or_group(groups, ctx):
    rng = np.random.default_rng(1)
    X, labels = blobs(20)
    weight, kernel = rng.uniform(0.5, 2, 20), rbf_kernel(X, gamma=0.02)
    y = target(labels, groups=groups)
    trials = KernelTrials(type(y)(**vars(y) | {"weight": weight}), ctx)
    noise, expected = 0.3 * (1 - kernel.mean()) * weight.mean() / weight, []
    for seen, new in (
        trials.splits if groups is not None else [(np.delete(np.arange(20), at), [at]) for at in range(20)]
    ):
        assert groups is None or not set(groups[seen]) & set(groups[new])
        # A huge constant in the kernel is a bias without a penalty.
        duals = np.linalg.solve((kernel + np.diag(noise))[np.ix_(seen, seen)] + 1e6, y.values[seen])
        errors = (kernel[np.ix_(new, seen)] + 1e6) @ duals - y.values[new]
        expected += list(np.sum(errors**2, axis=1) * weight[new] / weight.mean())
    np.testing.assert_allclose(trials.scores([kernel])[0], expected, rtol=1e-4)


def test_offsets_are_a_logistic_regression_on_the_score():
    rng = np.random.default_rng(1)
    labels = (rng.random(3000) < 0.2).astype(int)
    score, weight = 0.1 * (rng.normal(size=3000) + labels) - 5, np.where(labels, 4.0, 1.0)
    scores = np.c_[-score, score]
    temperature, offsets = fit_offsets(Pilot(scores, labels, weight))
    reference = LogisticRegression(C=1e9, tol=1e-10).fit(score[:, None], labels, weight)
    found = np.exp(log_probabilities(scores + offsets, temperature))
    np.testing.assert_allclose(found, reference.predict_proba(score[:, None]), atol=2e-3)


def lopsided(n_rows, seed):
    labels = (np.arange(n_rows) % 5 == 0).astype(int)
    X = np.random.default_rng(seed).normal(size=(n_rows, 400))
    return X + 0.4 * labels[:, None] * (np.arange(400) < 60), labels


# `knn` takes no weights, and `wbsnn-paper` draws its anchors without regard to the classes.
ANY_TABLE = [name for name in ALL_SPECS if not name.startswith(("ahse-paper-", "knn", "wbsnn-paper"))]
HEADS = [{"encoders": ["standardize"], "head": name} for name in ("kernel-ridge", "trees", "boosted-trees")]


@pytest.mark.sweep
@pytest.mark.parametrize("spec", swept([*ANY_TABLE, *HEADS], ["askf", "svc", "bls", *HEADS]), ids=str)
def test_balanced_weights_find_more_of_a_small_class_in_wide_data(spec):
    (X, y), (new, truth) = lopsided(120, 0), lopsided(500, 1)
    overrides = briefly(spec, 30) | ({"encoders.patches.filters": 4} if spec == "ahse-image" else {})
    plain, balanced = (
        recall_score(
            truth, Classifier(spec, overrides, class_weight=how, random_state=0).fit(X, y).predict(new)
        )
        for how in (None, "balanced")
    )
    # A model that finds most of them anyway has less to gain.
    assert balanced > plain + (0.1 if plain < 0.65 else 0)


def test_offsets_are_saved_and_reported(tmp_path):
    X, y = lopsided(120, 0)
    model = Classifier(class_weight="balanced").fit(X, y)
    assert model.report_["class_offsets"][1] > 0
    new = lopsided(200, 1)[0]
    np.testing.assert_allclose(model.explain(new).scores[:, 0], model.decision_function(new), atol=1e-9)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))


def test_the_choices_of_a_nested_spec_have_their_whole_paths():
    spec, (X, y) = {"encoders": ["pca"], "head": {"extends": "askf"}}, blobs()
    model = Classifier(spec).fit(X, y)
    again = Classifier(spec, model.report_["chosen"]).fit(X, y)
    assert "head.head.C" in model.report_["chosen"]
    np.testing.assert_allclose(again.decision_function(X), model.decision_function(X))
