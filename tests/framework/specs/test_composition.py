"""How a spec fits its parts: routing, seeds, held-out rows, members."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from samples import blobs
from spanfuse import Classifier, Regressor, Similarity, Views, load
from spanfuse.api import DenseTable, LazyTable, SpecError
from toy_plugin import SEEN

pytestmark = pytest.mark.usefixtures("toys")


def numbered(X):
    """Each row's number as its first column, so that a spy can tell which rows it got."""
    return np.c_[np.arange(len(X)), X]


def row_numbers(x):
    return set(x["X"].dense()[:, 0].astype(int).tolist())


def test_an_encoder_acts_on_its_views_and_passes_the_rest_through():
    X, y = blobs()
    spec = {"encoders": [{"use": "standardize", "views": "b"}], "head": "svm"}
    features = Classifier(spec).fit_transform(Views(a=X, b=X), y)
    np.testing.assert_allclose(features, np.c_[X, (X - X.mean(0)) / X.std(0)])


def test_removing_a_part_leaves_the_draws_of_the_others():
    def seeds(encoders):
        SEEN.clear()
        Classifier({"encoders": encoders, "head": "least-squares", "calibrate": False}, random_state=3).fit(
            *blobs()
        )
        return [ctx.seed for *_, ctx in SEEN]

    assert seeds(["standardize", "random-projection", "spy"]) == seeds(["spy"])
    assert len(set(seeds(["spy", "spy"]))) == 3


def test_held_out_rows_are_drawn_once_before_any_encoder_and_only_if_needed():
    X, y = blobs(200)
    members = {
        "a": {"encoders": ["spy"], "head": {"use": "least-squares", "validated": True}},
        "b": {"head": "least-squares"},
    }
    spec = {"encoders": ["spy"], "head": {"use": "average", "members": members}}
    Classifier(spec).fit(numbered(X), y)
    assert (len(SEEN[0][0]), SEEN[0][1].held_out) == (200, None)

    SEEN.clear()
    model = Classifier(spec, {"hold_out_from": 200, "hold_out": 0.2}).fit(numbered(X), y)
    held = row_numbers(SEEN[0][1].held_out.x)
    assert (len(SEEN), len(held)) == (4, 40)
    for x, target, _ in SEEN:
        assert (row_numbers(x), row_numbers(target.held_out.x)) == (set(range(200)) - held, held)
    assert model.report_["temperature"] > 0

    SEEN.clear()
    model.set_params(head__members__a__head__validated=False, overrides={"hold_out_from": 0}).fit(
        numbered(X), y
    )
    assert (len(SEEN[0][0]), SEEN[0][1].held_out) == (200, None)


def test_held_out_rows_of_a_pairwise_view_are_encoded_like_new_rows():
    X, y = blobs(150)
    spec = {"encoders": ["kernel-spectrum"], "head": {"use": "least-squares", "validated": True}}
    model = Classifier(spec, {"encoders.0.rank": 5, "hold_out_from": 0}).fit(
        Similarity(rbf_kernel(X, gamma=0.05)), y
    )
    held = SEEN[0][1].held_out.x["X"].dense()
    everything = model.transform(Similarity(rbf_kernel(X, gamma=0.05)))
    assert np.abs(held[:, None] - everything).max(axis=2).min(axis=1).max() < 1e-12


@pytest.mark.parametrize("validated", [False, True])
def test_groups_reach_every_inner_split(validated):
    X, y = blobs(120)
    groups = np.arange(120) % 20
    spec = {"codebook": "piloted", "head": {"use": "least-squares", "validated": validated}}
    Classifier(spec, {"hold_out_from": 0}).fit(
        numbered(X), y, groups=[f"patient {group}" for group in groups]
    )
    subsets = [rows for seen in SEEN if isinstance(seen, tuple) and len(rows := row_numbers(seen[0])) < 120]
    assert len(subsets) == (2 if validated else 6)
    for rows in subsets:
        assert rows == set(np.flatnonzero(np.isin(groups, groups[list(rows)])))


def test_times_reach_the_inner_splits():
    X, y = blobs(120)
    Classifier({"head": "least-squares"}).fit(
        numbered(X), y, times=np.datetime64("2020-01-01") - np.arange(120)
    )
    assert [row_numbers(x) for x, *_ in SEEN] == [set(range(start, 120)) for start in (0, 30, 60, 90)]


def test_the_pilot_scores_every_row_unseen():
    X, y = blobs(spread=0.5)
    Classifier("svc", {"codebook": "piloted"}).fit(X, y)
    (pilot,) = SEEN
    assert pilot.scores.shape == (90, 3)
    np.testing.assert_array_equal(pilot.scores.argmax(axis=1), pilot.labels)


def test_a_fusion_head_hands_on_earlier_members_and_round_trips(tmp_path, backend):
    X, y = blobs(n_classes=4)
    last = {"encoders": ["random-projection"], "codebook": "dense", "head": "least-squares"}
    members = {"first": "askf", "second": "svc", "last": last}
    spec = {"codebook": "one-vs-rest", "head": {"use": "average", "members": members}}
    model = Classifier(spec, backend=backend, random_state=0).fit(X, y)
    assert list(SEEN[0][2].earlier) == ["first", "second"]
    assert model.score(X, y) > 0.9
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))


def test_a_spec_is_itself_a_head():
    X, y = blobs()
    nested = Classifier({"head": {"extends": "svc"}}).fit(X, y)
    np.testing.assert_allclose(nested.decision_function(X), Classifier("svc").fit(X, y).decision_function(X))


def test_a_kernel_can_read_a_view_of_objects():
    words = ["aab", "abb", "bab", "baa", "xyz", "zzy", "yxx", "xzx"]
    x = Views(word=words, length=np.arange(8.0) % 2)
    model = Classifier("askf", {"encoders.1.kernels": ["rbf", "shared-letters"]}).fit(x, [0] * 4 + [1] * 4)
    assert model.predict(Views(word=["ba", "zy"], length=[0, 0])).tolist() == [0, 1]


def test_a_lazy_table_computes_only_the_rows_that_are_read():
    sizes = []
    table = LazyTable(
        DenseTable(np.arange(10.0)[:, None]), lambda rows: sizes.append(len(rows)) or rows.dense() * 2, 1
    )
    assert [chunk.ravel().tolist() for chunk in table[3:].chunks(4)] == [[6, 8, 10, 12], [14, 16, 18]]
    assert sizes == [4, 3]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"encoders": ["spy"], "head": "minimax-svm"}, "head 'minimax-svm'.*view 'k'.*similarity.*'spy'"),
        (
            {"encoders": ["spy", {"use": "standardize", "views": "k"}], "head": "svm"},
            "'standardize'.*'k'.*similarity",
        ),
        (
            {"encoders": ["spy", {"use": "standardize", "views": "tabel"}], "head": "svm"},
            "Did you mean 'table'",
        ),
        (
            {"encoders": ["spy"], "head": {"use": "average", "members": {"a": {"head": "joint-svm"}}}},
            "'joint-svm'.*'k'",
        ),
        (
            {"encoders": ["spy"], "head": {"use": "svm", "kernel": "shared-letters"}},
            "'shared-letters'.*'table'",
        ),
    ],
)
def test_a_bad_pairing_is_refused_before_any_computing(spec, message):
    X, y = blobs()
    with pytest.raises(SpecError, match=message):
        Classifier(spec).fit(Views(table=X, k=Similarity(X @ X.T)), y)
    assert SEEN == []


def test_a_head_refuses_a_task_it_does_not_do():
    with pytest.raises(SpecError, match="'least-squares' does not do regression"):
        Regressor({"head": "least-squares"}).fit(*blobs())
