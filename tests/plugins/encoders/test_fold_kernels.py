"""A fold's kernels, cut from those among all the rows, against kernels that are fitted to the fold."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from samples import target
from spanfuse import Classifier, Dissimilarity, Views
from spanfuse.data.intake import learn_schema, on_backend
from spanfuse.selection.encoding import encode_fold
from spanfuse.specs.build import load_spec
from spanfuse_plugins.encoders.kernel_spectrum import KernelSpectrum
from spanfuse_plugins.encoders.screen import Screen
from spanfuse_plugins.kernels import distance

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(45, 30)), RNG.normal(size=(45, 4))
LABELS, SPLIT = np.arange(45) % 3, (np.arange(14, 45), np.arange(14))
STUDIES = {
    "tables": Views(a=A, b=B),
    "absent": Views(a=A, b=np.where(np.arange(45)[:, None] % 4, B, np.nan)),
    "matrix": Views(a=A, d=Dissimilarity(cdist(B, B))),
}
# With no bandwidth to learn, the two ways must agree.
KERNELS = [{"use": "rbf", "gamma": 0.02}, {"use": "laplacian", "gamma": 0.05, "encoders": ["screen"]}]


def products(x, y, encoder, ctx):
    """Return the inner products of both sides' features with the training rows'."""
    x = on_backend(learn_schema(x, np.ones(len(x), bool))[1], ctx.backend)
    fold = encode_fold(x, y, SPLIT, [("it", encoder)], ctx)
    seen, new = (ctx.backend.to_numpy(side.table(ctx.backend).dense()) for side in (fold.x, fold.unseen))
    return np.vstack([seen, new]) @ seen.T


@pytest.mark.parametrize("normalize", ["variance", "cosine"])
@pytest.mark.parametrize("study", STUDIES)
def test_they_are_the_kernels_of_a_fit_to_the_fold(study, normalize, ctx, monkeypatch):
    encoder = KernelSpectrum(kernels=KERNELS, normalize=normalize)
    cut = products(STUDIES[study], target(LABELS), encoder, ctx)
    monkeypatch.setattr(KernelSpectrum, "encode_for_fold", lambda *_: None)
    np.testing.assert_allclose(cut, products(STUDIES[study], target(LABELS), encoder, ctx), atol=1e-6)


@pytest.mark.parametrize("encoder", [load_spec("askf").encoders[1], Screen()])
def test_the_validation_rows_targets_leave_no_trace(encoder, ctx):
    found = [
        products(STUDIES["tables"], target(np.where(np.isin(np.arange(45), rows), 0, LABELS)), encoder, ctx)
        for rows in ([], SPLIT[1], SPLIT[0][:5])
    ]
    np.testing.assert_array_equal(found[0], found[1])
    assert not np.allclose(found[0], found[2], atol=1e-3)


@pytest.mark.parametrize("spec", ["askf", "auto"])
def test_single_precision_in_the_folds_changes_next_to_nothing(spec, monkeypatch):
    X = A + 1e6 + 0.5 * LABELS[:, None]
    doubles = Classifier(spec, random_state=0).fit(X, LABELS).predict_proba(X)
    monkeypatch.setattr(distance, "_SINGLE_FROM", 0)
    singles = Classifier(spec, random_state=0).fit(X, LABELS).predict_proba(X)
    assert 0 < np.abs(singles - doubles).max() < 1e-4


@pytest.mark.filterwarnings("ignore:Some training rows lack")
@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("spec", ["askf", "voaskf", "askf-large"])
def test_scores_from_the_kernels_are_those_from_the_features(spec, study, ctx):
    model = Classifier(spec, {"head.C": 1}, random_state=0).fit(STUDIES[study], LABELS)._model
    fitted, x = replace(model.fitted), on_backend(model.schema.read(STUDIES[study]), ctx.backend)
    assert fitted._shortened
    both = (
        fitted.head_scores(x, ctx.backend),
        fitted.scorer.scores(fitted.encode(x, ctx.backend), ctx.backend),
    )
    np.testing.assert_allclose(*map(ctx.backend.to_numpy, both), atol=1e-8)


def test_a_large_kernels_eigenpairs_in_single_precision_give_the_same_model(monkeypatch):
    monkeypatch.setattr("spanfuse_plugins.hardware.numpy_backend.SINGLE_FROM", 0)
    models = [Classifier("askf", {"encoders.1.cutoff": one, "head.C": 25}) for one in (1e-6, 1e-8)]
    singles, doubles = (model.fit(A[14:], LABELS[14:]).decision_function(A) for model in models)
    assert [model._model.fitted.maps[-1].inner.projections[0].itemsize for model in models] == [4, 8]
    np.testing.assert_allclose(singles, doubles, atol=1e-4)
    np.testing.assert_allclose(models[0].transform(A[:1]), models[0].transform(A)[:1], atol=1e-12)
