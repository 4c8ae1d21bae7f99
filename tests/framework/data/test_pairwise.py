"""Which columns of a pairwise view a model picks, and what it refuses."""

import hashlib
import zlib

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score, train_test_split

from samples import KERNEL_SPECS, blobs
from spanfuse import Classifier, Dissimilarity, Similarity, Views, load
from spanfuse.api import DataError
from spanfuse.persistence.migration import migrate_part

X, Y = blobs(60, spread=3)
D = cdist(X, X)
S = np.exp(-D / 8)
NAMES = [f"s{at}" for at in range(60)]
FRAME = pd.DataFrame(S, index=NAMES, columns=NAMES)
TRAIN, TEST = np.split(np.random.default_rng(0).permutation(60), 2)
SHUFFLE = np.random.default_rng(1).permutation(60)


def fitted(view, rows=TRAIN, spec="askf"):
    return Classifier(spec, random_state=0).fit(Views(s=view), Y[rows])


def block(rows, columns, matrix=S):
    return matrix[np.ix_(rows, columns)]


@pytest.fixture(scope="module")
def expected():
    return fitted(Similarity(block(TRAIN, TRAIN))).decision_function(Views(s=Similarity(block(TEST, TRAIN))))


WHOLE, OWN, LABELLED = Similarity(S), Similarity(block(TRAIN, TRAIN)), Similarity(FRAME)
TALL = Similarity(S[:, TRAIN])
WAYS = {
    "slices of one matrix": (WHOLE[TRAIN], WHOLE[TEST]),
    "the same content wrapped again": (WHOLE[TRAIN], Similarity(S.copy(order="F"))[TEST]),
    "a RangeIndex is no label": (
        Similarity(pd.DataFrame(S))[TRAIN],
        Similarity(pd.DataFrame(block(TEST, TRAIN))),
    ),
    "a slice, then a block in fit order": (WHOLE[TRAIN], Similarity(block(TEST, TRAIN))),
    "slices of a row-by-training block": (TALL[TRAIN], TALL[TEST]),
    "labels, columns shuffled": (Similarity(FRAME.iloc[TRAIN, SHUFFLE]), Similarity(FRAME.iloc[TEST, ::-1])),
    "labels as arguments": (
        LABELLED[TRAIN],
        Similarity(block(TEST, SHUFFLE), columns=np.array(NAMES)[SHUFFLE]),
    ),
    "labels, then a block in fit order": (LABELLED[TRAIN], Similarity(block(TEST, TRAIN))),
    "labels on the columns only": (
        Similarity(S, columns=NAMES)[TRAIN],
        Similarity(FRAME.iloc[TEST, SHUFFLE]),
    ),
    "labels on the rows only": (Similarity(S, rows=NAMES)[TRAIN], Similarity(FRAME.iloc[TEST, SHUFFLE])),
    "a numeric index and a text header": (
        Similarity(S[TRAIN], rows=TRAIN, columns=map(str, range(60))),
        Similarity(S[TEST], columns=range(60)),
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_giving_the_columns_gives_the_same_scores_also_after_saving(way, expected, tmp_path):
    train, test = WAYS[way]
    fitted(train).save(tmp_path / "m")
    np.testing.assert_allclose(load(tmp_path / "m").decision_function(Views(s=test)), expected, atol=1e-9)


@pytest.mark.parametrize("columns", [SHUFFLE, np.arange(60)])
def test_a_block_that_could_be_in_either_of_two_orders_is_refused(columns):
    with pytest.raises(DataError, match="either of two orders"):
        fitted(WHOLE[SHUFFLE], SHUFFLE).predict(Similarity(block(TEST, columns)))


def test_one_matrix_cannot_be_both_plain_and_squared():
    with pytest.raises(DataError, match="squared=False"):
        fitted(Dissimilarity(D)[TRAIN]).predict(Dissimilarity(D, squared=True)[TEST])


def test_the_training_block_itself_is_accepted():
    model = fitted(WHOLE[TRAIN])
    np.testing.assert_array_equal(model.decision_function(OWN), model.decision_function(WHOLE[TRAIN]))


def test_a_row_by_training_block_goes_through_cross_validation_of_its_training_rows():
    tall, whole = (Views(s=Similarity(matrix))[:40] for matrix in (S[:, :40], S))
    scores = [
        cross_val_predict(Classifier(), x, Y[:40], cv=3, method="decision_function") for x in (tall, whole)
    ]
    np.testing.assert_allclose(*scores)
    with pytest.raises(DataError, match="Every training row needs a column"):
        fitted(Similarity(S[:, :40])[10:45], slice(10, 45))


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (OWN, Similarity(block(TEST, TEST)), "square and symmetric"),
        (OWN, Similarity(block(TEST, TEST))[:5], "square and symmetric"),
        (OWN, Similarity(block(TRAIN[::-1], TRAIN[::-1])), "square and symmetric"),
        (OWN, WHOLE[TEST], "60 columns for 30 training rows"),
        (WHOLE[TRAIN], Similarity(S[TEST]), "60 columns for 30 training rows"),
        (WHOLE[TRAIN], Similarity(block(SHUFFLE, SHUFFLE))[:9], "not the matrix of the fit"),
        (LABELLED[TRAIN], Similarity(FRAME.iloc[TEST, TEST]), "no column for the training rows labelled 's"),
        (OWN, Similarity(pd.DataFrame(block(TEST, TRAIN)).iloc[:, ::-1]), "numbered out of order"),
        (WHOLE[TRAIN], Dissimilarity(block(TEST, TRAIN, D)), "was a similarity at fit"),
        (WHOLE[TRAIN], block(TEST, TRAIN), "was a similarity at fit, and is a table"),
        (OWN, Similarity(block(TEST, TRAIN) * np.nan), "Every view is absent"),
        (OWN, Similarity(block(TEST, TRAIN) * np.r_[np.nan, np.ones(len(TRAIN) - 1)]), "contains NaN"),
    ],
)
def test_columns_are_never_guessed(train, test, message):
    with pytest.raises(DataError, match=message):
        fitted(train).predict(Views(s=test))


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (Similarity(S + np.triu(S) / 10), r"not symmetric.*\(M \+ M.T\) / 2"),
        (Similarity(D), "looks like a dissimilarity"),
        (Dissimilarity(S), "looks like a similarity"),
        (Dissimilarity(D - 3 * (1 - np.eye(60))), "negative entries"),
        (Similarity(np.where(np.eye(60), np.inf, S)), "infinity"),
        (Similarity(S[:, :50]), "50 unlabelled columns"),
        (Similarity(S, rows=NAMES, columns=range(60)), "no column for the training rows"),
    ],
)
def test_a_wrong_matrix_is_named(view, message):
    with pytest.raises(DataError, match=f"view 's'.*{message}"):
        fitted(view, slice(None))


def test_labels_must_fit_the_matrix():
    with pytest.raises(DataError, match="more than one column labelled 'a'"):
        Similarity(np.eye(2), columns="aa")
    with pytest.raises(DataError, match="2 rows, but 3 row labels"):
        Similarity(np.eye(2), rows="abc")


def test_rounding_and_gaps_outside_the_training_columns_do_no_harm(expected):
    untidy = S * (1 + 1e-7 * np.random.default_rng(0).standard_normal(S.shape))
    untidy[np.ix_(TEST, TEST)] = np.nan
    view = Similarity(untidy)
    untidy[:] = 0
    np.testing.assert_allclose(fitted(view[TRAIN]).decision_function(view[TEST]), expected, atol=0.01)


def mixed(scale=(1, 1, 1, 1)):
    frame = pd.DataFrame(X[:, :2] * scale[0], columns=["a", "b"])
    return Views(
        shape=frame,
        texture=X[:, 2:] * scale[1],
        near=Similarity(S * scale[2]),
        far=Dissimilarity(D * scale[3]),
    )


@pytest.mark.sweep
@pytest.mark.parametrize("spec", KERNEL_SPECS)
def test_mixed_views_in_stock_cross_validation_equal_blocks_cut_by_hand(spec, backend):
    def cut(rows, columns):
        near, far = (
            Similarity(block(rows, columns)),
            Dissimilarity(block(rows, columns, D) ** 2, squared=True),
        )
        return Views(far=far, near=near, texture=X[rows, 2:], shape=X[rows, :2]).only(mixed().keys())

    model, splitter = Classifier(spec, backend=backend), KFold(3, shuffle=True, random_state=0)
    stock = cross_val_predict(model, mixed(), Y, cv=splitter, method="decision_function")
    for train, test in splitter.split(Y):
        by_hand = model.fit(cut(train, train), Y[train]).decision_function(cut(test, train))
        np.testing.assert_allclose(stock[test], by_hand, atol=1e-6)
    assert np.mean(stock.argmax(axis=1) == Y) > 0.7


def test_nested_search_and_calibration_take_views():
    search = GridSearchCV(
        Classifier(), {"head__C": [0.1, 10], "codebook": ["simplex"]}, cv=2, error_score="raise"
    )
    assert cross_val_score(search, mixed(), Y, cv=2, error_score="raise").mean() > 0.7
    train, test, labels, truth = train_test_split(mixed(), Y, random_state=0)
    assert CalibratedClassifierCV(Classifier(), cv=3).fit(train, labels).score(test, truth) > 0.7


@pytest.mark.sweep
@pytest.mark.parametrize("at", range(4))
def test_multiplying_a_view_by_1000_changes_no_askf_prediction(at, backend):
    def scores(x):
        return Classifier("askf", backend=backend).fit(x[TRAIN], Y[TRAIN]).decision_function(x[TEST])

    plain, scaled = scores(mixed()), scores(mixed(1 + 999 * np.eye(4)[at]))
    np.testing.assert_array_equal(scaled.argmax(axis=1), plain.argmax(axis=1))
    np.testing.assert_allclose(scaled, plain, atol=1e-7)


def test_rows_without_weight_keep_their_place_in_the_fit_order():
    weight = np.arange(30) % 3 > 0
    model = Classifier().fit(OWN, Y[TRAIN], sample_weight=weight)
    reference = Classifier().fit(WHOLE[TRAIN[weight]], Y[TRAIN[weight]])
    np.testing.assert_allclose(
        model.decision_function(Similarity(block(TEST, TRAIN))), reference.decision_function(WHOLE[TEST])
    )


def row_checksums(matrix):
    return "crc:" + hashlib.sha256(np.array([zlib.crc32(row) for row in matrix], "<u4")).hexdigest()


@pytest.mark.parametrize("digest", [row_checksums, lambda matrix: hashlib.sha256(matrix).hexdigest()])
def test_format_1_knows_its_matrix_and_its_block_by_either_digest(digest):
    own = np.ascontiguousarray(block(TRAIN, TRAIN))
    digests = {"matrix_fingerprint": f"60:{digest(S)}", "block_fingerprint": f"30:{digest(own)}"}
    fields = {"form": "similarity", "squared": False, "labels": None, "positions": TRAIN}
    known = migrate_part("spanfuse.TrainingColumns", fields | digests)
    for matrix in (S, np.asfortranarray(S)):
        np.testing.assert_array_equal(known.read(Similarity(matrix)[TEST], "X").values, block(TEST, TRAIN))
    np.testing.assert_array_equal(known.read(Similarity(own), "X").values, own)
    for other in (S / 2, np.nextafter(S, 0), S[SHUFFLE], S[:, SHUFFLE]):
        with pytest.raises(DataError, match="not the matrix of the fit"):
            known.read(Similarity(other)[TEST], "X")
    with pytest.raises(DataError, match="NaN"):
        known.blank(3, "X")
