import numpy as np
import pandas as pd
import pytest

from samples import blobs
from spanfuse import Classifier, Similarity, Views
from spanfuse.api import DataError

X, Y = blobs(30)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize("key", [slice(2, 9, 3), [8, 2, 5], np.arange(30) % 11 == 0, ([1, 2, 3], ...)])
def test_views_slice_by_row(key):
    sliced = Views(shape=FRAME, one=X[:, 0], s=Similarity(X @ X.T))[key]
    assert (sliced.shape, len(sliced)) == ((3, 35), 3)
    np.testing.assert_array_equal(sliced["shape"].data, X[key])


def test_views_refuse_a_column_slice_and_to_become_an_array():
    with pytest.raises(DataError, match="Views is not one array"):
        np.asarray(Views(a=X))
    with pytest.raises(IndexError, match="by row only"):
        Views(a=X)[:5, :2]


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ({}, "at least one view"),
        ({"a": X, "b": X[:20]}, "'a' has 30, 'b' has 20"),
        ({"a": FRAME, "b": FRAME[::-1]}, "differing indexes: row 0 is '0' in one and '29'"),
        (
            {
                "a": FRAME.rename(index="x{}".format),
                "b": Similarity(X @ X.T, rows=map("s{}".format, range(30))),
            },
            "differing",
        ),
        ({"a": FRAME, "b": Similarity(X @ X.T, rows=range(29, -1, -1))}, "differing"),
        ({"a": np.zeros((3, 2, 2))}, "3 dimensions"),
    ],
)
def test_views_that_do_not_describe_the_same_rows_are_refused(views, message):
    with pytest.raises(DataError, match=message):
        Views(views)


def test_a_numbered_table_goes_with_a_labelled_matrix():
    assert Views(a=FRAME, b=Similarity(X @ X.T, rows=[f"s{at}" for at in range(30)]))[5:].shape == (25, 34)


def test_a_default_index_goes_with_numeric_ids():
    assert len(Views(a=FRAME, b=Similarity(X @ X.T, rows=range(1, 31)))[::-1]) == 30


def test_views_are_matched_by_name_at_predict():
    model = Classifier().fit(Views(a=FRAME, b=X**2), Y)
    np.testing.assert_array_equal(
        model.decision_function(Views(b=X**2, a=FRAME)), model.decision_function(Views(a=X, b=X**2))
    )
    for wrong, message in [
        (Views(a=FRAME, c=X), "missing 'b'; unexpected 'c'"),
        (Views(a=FRAME.rename(columns={"a": "e"}), b=X), "view 'a' has other columns.*missing 'a'"),
        (Views(a=FRAME, b=X[:, 1:]), "view 'b' has 3 columns, and had 4"),
        (X, "pass them as Views"),
        ({"a": FRAME, "b": X}, r"Views\(X\)"),
    ]:
        with pytest.raises(DataError, match=message):
            model.predict(wrong)
