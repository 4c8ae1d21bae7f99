import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from samples import target
from spanfuse.api import Context, folds
from spanfuse.selection.splits import hold_out
from spanfuse.specs.build import load_backend

CTX = Context(load_backend("numpy"))


@given(st.integers(0, 10**6), st.integers(2, 60), st.booleans(), st.booleans())
def test_no_split_leaks_a_group_or_the_future_or_loses_a_class(seed, n_rows, grouped, timed):
    rng = np.random.default_rng(seed)
    labels = np.unique(rng.geometric(0.5, n_rows), return_inverse=True)[1]
    groups = rng.integers(n_rows, size=n_rows) if grouped else None
    times = rng.integers(20, size=n_rows) if timed else None
    y = target(labels, groups=groups, times=times)
    for training, validation in filter(None, [*folds(y, 3, CTX), hold_out(y, 0.2, CTX)]):
        assert len(validation)
        assert not set(training) & set(validation)
        assert set(labels[training]) == set(labels)
        assert not (grouped and set(groups[training]) & set(groups[validation]))
        assert not timed or times[training].max() < times[validation].min()


def test_folds_are_stratified_and_cover_every_row_but_a_lone_one():
    labels = np.repeat([0, 1, 2], [30, 9, 1])
    splits = folds(target(labels), 3, CTX)
    assert [np.bincount(labels[validation]).tolist() for _, validation in splits] == [[10, 3]] * 3
    assert sorted(np.concatenate([validation for _, validation in splits])) == list(range(39))


def test_groups_of_one_class_each_are_dealt_evenly():
    groups = np.repeat(np.arange(12), 5)
    splits = folds(target(groups % 2, groups=groups), 3, CTX)
    assert [np.bincount(groups[validation] % 2).tolist() for _, validation in splits] == [[10, 10]] * 3


def test_the_held_out_share_is_stratified():
    labels = np.repeat([0, 1], [900, 100])
    assert np.bincount(labels[hold_out(target(labels), 0.3, CTX)[1]]).tolist() == [270, 30]
