"""A metric over several targets with gaps: each on its known rows, and their mean as the headline."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from spanfuse import Regressor, Views, evaluate
from spanfuse.data.study import Study
from spanfuse.errors import DataError
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.intervals import Fold
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.evaluation.result import Evaluation
from spanfuse.inputs.dataset import Dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3))
Y = X[:, :2] + RNG.normal(size=(80, 2)) * [0.2, 1]


def test_each_target_is_scored_where_it_is_known_and_the_mean_leads():
    model, test = Regressor({"head": "ridge"}).fit(X[:40], Y[:40]), np.arange(40, 80)
    gappy = np.where(RNG.random(Y.shape) < 0.2, np.nan, Y)
    data = Dataset(
        Views(X=X), gappy, model._task, np.arange(80), "row", study=Study(targets=("clean", "noisy"))
    )
    metric = metrics_for("r2", data)[0]
    comparison = Comparison(data, [Fold(0, 1, np.arange(40), test)], [metric])
    found = Evaluation._of(*comparison.run([Contender("ridge", model)]), comparison.baseline())
    known = [test[~np.isnan(gappy[test, at])] for at in (0, 1)]
    expected = [r2_score(Y[rows, at], model.predict(X[rows])[:, at]) for at, rows in enumerate(known)]
    own = found.by_target.query("model == 'ridge'")
    assert (own["target"].tolist(), own["mean"].tolist()) == (["clean", "noisy"], pytest.approx(expected))
    assert (own["low"] < own["mean"]).all()
    assert found.to_frame()["mean"][0] == pytest.approx(np.mean(expected))


def test_one_target_has_no_table_of_targets():
    with pytest.raises(DataError, match="only one target"):
        _ = evaluate({"head": "ridge"}, X, Y[:, 0]).by_target
