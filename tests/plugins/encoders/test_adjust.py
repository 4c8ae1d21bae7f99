"""The encoder `adjust`, and the warning about a target that goes with the batches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from spanfuse import Classifier, Views, evaluate
from spanfuse.api import SpecError

RNG = np.random.default_rng(0)
Y, BATCH, AGE = np.arange(90) % 2, RNG.choice(3, 90, p=[0.6, 0.3, 0.1]), RNG.normal(60, 9, 90)
EFFECTS = RNG.normal(0, 5, (3, 4))
GENES = pd.DataFrame(
    RNG.normal(size=(90, 4)) + Y[:, None] + EFFECTS[BATCH] + AGE[:, None], columns=list("abcd")
)
CLINICAL = pd.DataFrame({"site": np.array(list("xyz"))[BATCH], "age": AGE})


def adjusted(X, **settings):
    return Classifier({"encoders": [{"use": "adjust", **settings}], "head": "ridge"}).fit(X[:60], Y[:60])


@pytest.mark.parametrize(
    ("X", "settings", "n_columns"),
    [
        (Views(clinical=CLINICAL, genes=GENES), {"by": "clinical"}, 4),
        (CLINICAL.join(GENES), {"by": ["site", "X:age"]}, 4),
        (Views(clinical=CLINICAL, genes=GENES), {"by": ["site", "age"], "views": "genes"}, 8),
    ],
)
def test_new_rows_get_the_residuals_of_the_training_rows_regression(X, settings, n_columns):
    design = np.c_[np.eye(3)[BATCH][:, 1:], AGE]
    residuals = GENES - LinearRegression().fit(design[:60], GENES[:60]).predict(design)
    model = adjusted(X, **settings)
    assert_allclose(model.transform(X[60:])[:, -4:], (residuals + GENES[:60].mean())[60:])
    assert len(model.get_feature_names_out()) == n_columns


def test_an_unseen_batch_gets_the_mean_of_the_known_effects():
    model, row = adjusted(CLINICAL.join(GENES), by="site"), CLINICAL.join(GENES)[:1]
    known = [model.transform(row.assign(site=site)) for site in "xyz"]
    assert_allclose(model.transform(row.assign(site="new")), np.mean(known, axis=0))


def test_a_wrong_covariate_is_refused():
    with pytest.raises(SpecError, match="covariate 'batch'"):
        adjusted(CLINICAL.join(GENES), by="batch")
    with pytest.raises(SpecError, match="explain all 60 rows"):
        adjusted(Views(wide=RNG.normal(size=(90, 70)), genes=GENES), by="wide")


def test_evaluate_warns_if_the_batches_tell_the_target():
    assert not any(
        "confounded" in one for one in evaluate("svc", GENES, Y, groups=np.arange(90) // 15, cv=2).notes
    )
    with pytest.warns(UserWarning, match="confounded with the 6 groups, which explain 100%"):
        evaluate("svc", GENES, Y, groups=Y + 2 * (np.arange(90) // 30), cv=2)
