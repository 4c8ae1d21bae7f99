import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from spanfuse_edit_distance import EditDistance

from spanfuse import Classifier, Views, load
from spanfuse.api import DataError, SpecError
from spanfuse.testing import check_component

SVC = {"extends": "svc", "encoders": ["edit-distance", "standardize"]}


def misspelt(n_rows=60):
    """Three names, each with two letters replaced and up to two cut off."""
    rng, labels, words = np.random.default_rng(0), np.arange(n_rows) % 3, []
    for label in labels:
        letters = np.array(list(["amsterdam", "rotterdam", "eindhoven"][label]))
        letters[rng.choice(9, 2)] = rng.choice(list("aeioumnrst"), 2)
        words.append("".join(letters[: 9 - rng.integers(3)]))
    return words, labels


def test_it_keeps_the_contract_of_an_encoder():
    words, labels = misspelt()
    check_component(EditDistance(), x=Views(word=words), y=labels)


@pytest.mark.parametrize(
    ("settings", "distances"),
    [
        ({"normalize": False}, [2, 4]),
        ({"normalize": False, "metric": "osa"}, [1, 4]),
        ({"normalize": False, "metric": "indel"}, [2, 6]),
        ({}, [2 / 4, 4 / 4]),
    ],
)
def test_a_new_string_is_compared_with_each_training_string(settings, distances):
    spec = {"encoders": [{"use": "edit-distance", **settings}], "head": "svm"}
    model = Classifier(spec).fit(Views(word=["form", "xy"]), [0, 1])
    np.testing.assert_allclose(model.transform(Views(word=["from"])), [np.square(distances)])


@pytest.mark.parametrize("spec", ["askf-edit", SVC])
def test_it_learns_under_cross_validation(spec):
    words, labels = misspelt()
    assert cross_val_score(Classifier(spec), Views(word=words), labels, cv=3).mean() > 0.9


def test_a_table_beside_it_tells_what_the_strings_cannot():
    words, cities = misspelt(120)
    size = np.random.default_rng(1).choice([-1.0, 1.0], 120)
    views, labels = Views(word=words, size=size), 2 * cities + (size > 0)
    model = Classifier("askf-edit").fit(views[:90], labels[:90])
    assert model.score(views[90:], labels[90:]) > 0.9
    assert set(model.report_["view_weights"]) == {"word", "size"}


@pytest.mark.filterwarnings("ignore:This model's file holds training rows")
def test_a_saved_model_gives_the_same_probabilities(tmp_path):
    words, labels = misspelt()
    model, new = Classifier("askf-edit").fit(Views(word=words), labels), Views(word=["roterdam", "", "köln"])
    model.save(tmp_path / "model.spanfuse")
    np.testing.assert_array_equal(
        load(tmp_path / "model.spanfuse").predict_proba(new), model.predict_proba(new)
    )


def test_what_is_no_string_is_refused():
    with pytest.raises(DataError, match="'word' holds None"):
        Classifier("askf-edit").fit(Views(word=["a", None, "b"]), [0, 1, 1])
    with pytest.raises(SpecError, match="edit-distance"):
        Classifier("askf-edit").fit(np.eye(3), [0, 1, 1])
