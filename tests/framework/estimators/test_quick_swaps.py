"""A distance kernel's own way to the scores after a swap, against passing the rows through the model."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from spanfuse import Classifier, Dissimilarity, Regressor, Views
from spanfuse.estimators.perturbation import Swapper
from spanfuse_plugins.encoders.kernel_spectrum import Spectrum
from spanfuse_plugins.hardware.manhattan_loop import manhattan

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(90, 7)), RNG.normal(size=(90, 5))
Y = A[:, 0] + B[:, 1] + RNG.normal(0, 0.3, 90)
GAPPY, LACKING = (
    np.where(RNG.random(A.shape) < 0.1, np.nan, A),
    np.where(np.arange(90)[:, None] % 4, B, np.nan),
)
BY_ROW = {"encoders.1.kernels": [{"use": "rbf", "encoders": ["snv"]}]}
CASES = {
    "tables": ("askf", {}, Views(a=A, b=B), True),
    "gaps and text": ("askf", {}, pd.DataFrame(GAPPY).assign(k=list("uvw") * 30).rename(columns=str), True),
    "absent": ("askf", {}, Views(a=A, b=LACKING), True),
    "matrix": ("askf", {}, Views(a=A, d=Dissimilarity(cdist(B, B))), True),
    "spectrum": ("askf", {}, Views(a=A, nir=100 * B[:, :1] + RNG.normal(size=(90, 40))), True),
    "other kernels": ("askf", {"encoders.1.kernels": ["linear", {"use": "rbf", "scale": [0.1, 1]}]}, A, True),
    "landmarks": ("askf-large", {"encoders.1.landmarks": 30}, Views(a=A, b=B), True),
    "no sum over columns": ("askf", BY_ROW, A, False),
}


@pytest.mark.filterwarnings("ignore::spanfuse.api.UnfamiliarRowsWarning")
@pytest.mark.parametrize("case", CASES)
def test_importances_are_the_same_either_way(case, monkeypatch):
    spec, overrides, X, is_quick = CASES[case]
    estimator, y = (Classifier, np.digitize(Y, [-0.7, 0.7])) if case == "tables" else (Regressor, Y)
    model = estimator(spec, overrides | {"head.C": 1}, random_state=0).fit(X[:60], y[:60])
    swapper = Swapper(model._model, model._model.schema.read(X[60:]))
    assert (swapper._quick_way(30) is not None) == is_quick
    quick = model.importance(X[60:], y[60:])
    monkeypatch.setattr(Spectrum, "swapping", lambda *_: None)
    pd.testing.assert_frame_equal(quick, model.importance(X[60:], y[60:]), atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 7), (70, 37, 2500)])
def test_the_manhattan_loop_is_scipys_at_any_size(shape):
    left, right = (RNG.normal(size=(n_rows, shape[2])) for n_rows in shape[:2])
    weights = RNG.random(shape[2])
    for other in (right, left):
        expected = cdist(left, other, "cityblock", w=weights)
        np.testing.assert_allclose(manhattan(left, other, weights), expected, rtol=1e-12)
    singles = left.astype(np.float32)
    np.testing.assert_allclose(manhattan(singles, singles, weights), expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::spanfuse.api.UnfamiliarRowsWarning")
@pytest.mark.parametrize("case", ["tables", "absent", "matrix", "spectrum"])
def test_whole_views_may_be_swapped_after_their_encoders(case, monkeypatch):
    model, new = Regressor("askf", {"head.C": 1}).fit(CASES[case][2][:60], Y[:60]), CASES[case][2][60:]
    swapper = Swapper(model._model, model._model.schema.read(new), by_view=True)
    assert len(swapper._fitted.maps) == (case == "absent")
    quick = model.importance(new, Y[60:], by="view")
    monkeypatch.setattr(Swapper, "_skip_viewwise_encoders", lambda _: None)
    pd.testing.assert_frame_equal(quick, model.importance(new, Y[60:], by="view"), atol=1e-9)
