import numpy as np
import pytest
from sklearn.datasets import make_classification

from samples import wave
from spanfuse import Classifier, Regressor, Similarity
from spanfuse.api import SpecError
from toy_plugin import SEEN

X, Y = make_classification(500, 40, n_informative=5, n_classes=3, n_clusters_per_class=1, random_state=0)
SCHEDULE = {"use": "exponential", "rate": 0.5}


def boost(cls=Classifier, **head):
    spec = {"encoders": ["standardize", "feature-priority"], "head": {"use": "boost", "rounds": 3, **head}}
    return cls(spec, {"calibrate": False, "hold_out_from": 0, "hold_out": 0.2}, random_state=0)


@pytest.mark.usefixtures("toys")
def test_each_round_sees_fewer_of_the_best_columns_and_more_of_the_hard_rows():
    model = boost(member={"head": "least-squares"}, schedule=SCHEDULE).fit(X, Y)
    tables, (first, second, _) = [x["X"].dense() for x, *_ in SEEN], [y for _, y, _ in SEEN]
    widths = model.report_["widths"]
    assert [rows.shape[1] for rows in tables] == widths == sorted(set(widths), reverse=True)
    np.testing.assert_array_equal(tables[2], tables[0][:, : widths[2]])
    design = np.c_[tables[0], np.ones(len(first))]
    is_wrong = (design @ np.linalg.lstsq(design, first.values)[0]).argmax(axis=1) != first.labels
    assert np.ptp(first.weight) == 0
    assert second.weight[is_wrong].mean() > 1.05 * second.weight[~is_wrong].mean()

    SEEN.clear()
    boost(member={"head": "least-squares"}, schedule=SCHEDULE, reweight=None).fit(X, Y)
    assert [np.ptp(y.weight) for _, y, _ in SEEN] == [0, 0, 0]


def test_validation_gives_a_poor_round_less_say():
    rows, heights = wave(300)
    model = boost(Regressor, member="svc", rounds=2, schedule=SCHEDULE).fit(rows[:200], heights[:200])
    assert model.report_["widths"] == [2, 1]
    shares = model.report_["member_weights"]
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["round 1"] > 0.9
    assert model.score(rows[200:], heights[200:]) > 0.97
    explained = model.explain(rows)
    assert list(explained.terms) == list(shares)
    np.testing.assert_allclose(explained.bias, 0, atol=1e-9)


def test_a_view_that_its_member_cannot_take_is_refused():
    with pytest.raises(SpecError, match=r"'mlp'.*similarity"):
        boost(member="mlp").fit(Similarity(X @ X.T), Y)
