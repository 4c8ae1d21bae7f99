"""The components are interchangeable: the specs that cross the papers, and every pairing of built-ins."""

import itertools
from contextlib import nullcontext

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.exceptions import FitFailedWarning

from designs import cover_pairs
from samples import CODEBOOKS, CROSSOVERS, NEURAL_SPECS, briefly, wave, wine
from spanfuse import Classifier, Dissimilarity, Regressor, Views, load
from spanfuse.api import SpecError
from spanfuse.core.progress import Progress
from spanfuse.runtime.registry import installed

# The data here has no texts or files for `pretrained`, and no covariates for `adjust`.
ENCODERS = [name for name in installed().names("encoder") if name not in ("pretrained", "adjust")]
HEADS = [
    name
    for name in installed().names("head")
    if "classification" in installed().find("head", name).item.tasks
]
MEMBERS = {"members": {"kernel": "svc", "linear": {"head": "ridge"}}}
# What a component has no default for, and smaller sizes.
SETTINGS = {
    "spot": MEMBERS,
    "vote": MEMBERS,
    "select": MEMBERS | {"folds": 2},
    "trees": {"trees": 20},
    "boost": {"rounds": 2, "member": {"head": {"use": "mlp", "hidden": 16}}},
    "orbit": {"hidden": 16, "subsets": 6, "weight_steps": 5},
    "mlp": {"hidden": 16},
    "series": {"rounds": 2},
    "parallel": {"rounds": 2},
    "patches": {"filters": 4},
    "boosted-trees": {"rounds": 10},
    "savgol": {"window": 5, "degree": 4, "derivative": 2},
    **{name: {"negative": "zero"} for name in ("log", "clr", "tf-idf")},
    "feature-priority": {"ranker": {"trees": 10}},
}


@pytest.mark.sweep
@pytest.mark.parametrize("spec", [*NEURAL_SPECS, *CROSSOVERS])
def test_each_spec_classifies_regresses_and_reopens(spec, tmp_path):
    X, new, y, truth = wine()
    model = Classifier(spec, briefly(spec, 30), random_state=0).fit(X, y)
    assert model.score(new, truth) > 0.93
    model.save(tmp_path / "m")
    again = load(tmp_path / "m")
    np.testing.assert_array_equal(again.predict_proba(new), model.predict_proba(new))
    np.testing.assert_allclose(again.set_params(backend="torch").predict_proba(new), model.predict_proba(new))
    rows, heights = wave(200)
    model = Regressor(spec, briefly(spec, 80), random_state=0).fit(rows[:120], heights[:120])
    assert model.score(rows[120:], heights[120:]) > 0.9


def images():
    """Three classes of 6 x 6 images: flat, striped across and striped down."""
    labels, stripes = np.arange(75) % 3, np.tile([1.0, -1], (6, 3))
    patterns = np.array([np.zeros(36), stripes.ravel(), stripes.T.ravel()])
    return patterns[labels] + np.random.default_rng(0).normal(0, 0.2, (75, 36)), labels


class Untouched(Progress):
    def task(self, *_):
        raise AssertionError("computing began")


def check_pairing(encoder, codebook, head, form):
    X, y = images()
    X = Views(
        given={
            "table": X,
            "dissimilarity": Dissimilarity(cdist(X, X)),
            "sequence": [row[: 30 + at % 7] for at, row in enumerate(X)],
        }[form]
    )
    encoder_part, head_part = ({"use": name, **SETTINGS.get(name, {})} for name in (encoder, head))
    spec = {"encoders": [encoder_part], "codebook": codebook, "head": head_part}
    model = Classifier(spec, briefly(spec, 20, rate=0.05), random_state=0)
    is_read = form == "table" or (encoder, form) in [
        ("kernel-spectrum", "dissimilarity"),
        ("nystrom", "dissimilarity"),
        ("pad", "sequence"),
    ]
    head_reads = head in ("svm", "kernel-ridge", "select") and form == "dissimilarity"
    if head_reads and not is_read and encoder not in ("standardize", "scale-by-kind", "pick", "derivatives"):
        with pytest.raises(SpecError, match=f"no effect, since the encoder '{encoder}' takes none"):
            model.set_params(verbose=Untouched()).fit(X[:45], y[:45])
    elif is_read or head_reads:
        loses_member = head == "select" and not is_read
        with pytest.warns(FitFailedWarning, match="'linear'") if loses_member else nullcontext():
            # On so few rows, greedy trees stake everything on the first column that separates them,
            # and five neighbours are a third of a class.
            # The simplex's hinge ignores the other classes' scores, so its bias may favour one.
            is_rough = head in ("boosted-trees", "sklearn") or (codebook, head) == ("simplex", "minimax-svm")
            # Logarithms of noise around zero leave a briefly trained network at 0.83 to 0.93, by its seed.
            is_rough |= (encoder, head) == ("clr", "neural")
            least = 0.8 if is_rough else 0.85
            assert model.fit(X[:45], y[:45]).score(X[45:], y[45:]) >= least
    else:
        with pytest.raises(SpecError, match=f"'(given|X)'.*{form}.*'{encoder}'") as refusal:
            model.set_params(verbose=Untouched()).fit(X[:45], y[:45])
        # Of a fusion, it is the first member that cannot take the view.
        member = "svm" if form == "sequence" else "ridge"
        named = {**dict.fromkeys(["spot", "vote", "select"], member), "boost": "mlp", "pruned": "ridge"}
        assert f"'{named.get(head, head)}'" in str(refusal.value)


def pairings():
    """Each encoder meets each codebook and each head, and each codebook each head."""
    for case in cover_pairs(itertools.product(ENCODERS, CODEBOOKS, HEADS)):
        is_quick = case[-1] in ("minimax-svm", "ridge")
        yield pytest.param(*case, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize(("encoder", "codebook", "head"), list(pairings()))
def test_every_pair_of_built_ins_learns_or_is_refused_by_name(encoder, codebook, head):
    for form in ("table", "dissimilarity", "sequence"):
        check_pairing(encoder, codebook, head, form)
