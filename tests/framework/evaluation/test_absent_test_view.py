"""Test rows that are given in Python may lack a view, as new rows may."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Views, evaluate


@pytest.mark.filterwarnings("ignore:.*New rows lack views")
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_test_rows_without_a_view_get_the_fitted_models_score(form):
    y = np.arange(80) % 2
    a, b = (form(one) for one in np.random.default_rng(0).normal(y[:, None] / 2, size=(2, 80, 3)))
    old, new = Views(a=a[:40], b=b[:40]), Views(b=b[40:])
    found = evaluate("svc", old, y[:40], test=(new, y[40:]), metrics=["accuracy"]).to_frame()
    assert found["mean"][0] == pytest.approx(Classifier("svc").fit(old, y[:40]).score(new, y[40:]))
