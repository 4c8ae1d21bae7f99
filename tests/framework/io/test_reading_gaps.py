"""`read` takes the meaning of a gap from the user or from the format."""

import warnings

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Views, read
from spanfuse.errors import DataError, UnfamiliarRowsWarning

KIND = np.arange(40) % 2
RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    RNG.poisson(np.c_[np.full((40, 4), 20), np.outer(KIND, np.full(6, 30))]),
    pd.Index([f"s{at}" for at in range(40)], name="sample"),
).add_prefix("taxon")
POOR = COUNTS[30::2]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"gut": np.array(["poor", "rich"])[KIND]}, COUNTS.index)[:30].to_csv("sheet.csv")


def qiime(path, table):
    table.T.rename_axis("#OTU ID").to_csv(path, sep="\t")
    return path


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return read(*arguments, **options)


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_taxon_that_a_new_table_does_not_list_was_counted_zero_times(as_frame):
    data = quietly(qiime("old.txt", COUNTS[:30]), target="sheet.csv:gut")
    model = Classifier(random_state=0).fit(*((data.X, data.y) if as_frame else (data,)))
    listed = POOR.iloc[:, :4].assign(newcomer=1)
    listed.to_csv("new.csv")
    right = model.predict_proba(POOR)
    assert (right[:, 0] > 0.9).all()
    for new in (listed, read(qiime("new.txt", listed), like=model), read("new.csv", like=model)):
        np.testing.assert_allclose(model.predict_proba(new), right)
    with pytest.raises(DataError, match="none of the training rows' columns"):
        read(qiime("other.txt", POOR.add_prefix("other_")), like=model)


def test_a_column_that_is_added_to_a_sparse_table_does_not_take_its_meaning():
    X = quietly(qiime("old.txt", COUNTS[:30]), target="sheet.csv:gut").X
    assert Views(X=X[:5])["X"].gap_meaning == "zero"
    assert Views(X=X.assign(age=np.nan))["X"].gap_meaning is None


def test_the_users_meaning_reaches_the_folds_and_a_test_file():
    table = COUNTS.mask(COUNTS == 0).assign(gut=KIND)
    table[:30].to_csv("old.csv")
    table[30::2].dropna(axis=1).to_csv("new.csv")
    data = quietly("old.csv", id="sample", gaps="zero", test="new.csv")
    assert data.rows(np.arange(3))["X"].gap_meaning == "zero"
    model = Classifier({"head": "ridge"}).fit(data)
    np.testing.assert_array_equal(model.transform(data.X[30:]), POOR)


def test_each_view_has_its_own_meaning_and_its_own_absent_rows():
    panel = COUNTS.iloc[1:30, 4:].mask(COUNTS == 0)
    panel.to_csv("panel.csv")
    COUNTS.iloc[:30, :4].assign(gut=KIND[:30]).to_csv("main.csv")
    options = {"id": "sample", "views": {"panel": "panel.csv"}, "allow_absent": True}
    data = quietly("main.csv", gaps={"panel": "below-detection"}, **options)
    assert [view.gap_meaning for _, view in data.X.items()] == [None, "below-detection"]
    assert Classifier().fit(data).report_["absent"][1:] == [{"views": ["panel"], "rows": 1}]
    with pytest.raises(DataError, match="'pannel', which is none of the tables"):
        quietly("main.csv", gaps={"pannel": "zero"}, **options)


def test_a_column_that_is_filled_in_is_not_taken_for_undetected_even_in_one_row():
    COUNTS.mask(COUNTS == 0).assign(gut=KIND).to_csv("old.csv")
    model = Classifier("sparse", random_state=0).fit(quietly("old.csv", id="sample"))
    COUNTS.iloc[:1, :4].to_csv("new.csv")
    with pytest.warns(UnfamiliarRowsWarning, match="Missing in every row"):
        chances = model.predict_proba(read("new.csv", like=model, fill_columns=True))
    assert 0.2 < chances[0, 0] < 0.8
    assert model.predict_proba(COUNTS.mask(COUNTS == 0)[:1])[0, 0] > 0.9
