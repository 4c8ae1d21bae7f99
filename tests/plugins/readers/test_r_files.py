"""Files that R itself wrote, by tests/fixtures/r_files.R."""

import lzma
from pathlib import Path

import numpy as np
import pytest

from spanfuse import read
from spanfuse.api import DataError

FIXTURES = Path(__file__).parents[2] / "fixtures"
STUDY, KINDS = FIXTURES / "study.RData", FIXTURES / "kinds.RData"
X = (np.arange(1, 37) * 7 % 13 / 2).reshape(3, 12).T
Y = ["low", "mid", "high"] * 4

pytestmark = pytest.mark.filterwarnings("ignore:.*taken to be in the same order")


def test_a_workspace_gives_its_matrix_and_its_ordered_vector_and_names_the_rest():
    data = read(STUDY)
    np.testing.assert_array_equal(data.X, X)
    assert (list(data.X), data.y.tolist()) == (["g1", "g2", "g3"], Y)
    assert data.order == ("low", "mid", "high", "worst")
    assert "fit is of the class glm; helper is of the class function; bytes is" in data.notes[0]


@pytest.mark.parametrize("key", ["text", "factor", "idle"])
def test_labels_are_joined_by_their_names_unless_those_repeat(key):
    data = read(f"{KINDS}:X", target=f"named.{key}")
    assert (data.y.tolist(), data.groups) == (Y, None)


@pytest.mark.filterwarnings("ignore::spanfuse.api.DataWarning")
def test_each_kind_of_column_keeps_its_values():
    data = read(f"{KINDS}:frame", target="y")
    np.testing.assert_array_equal(data.X["reads"], [*(3e9 + np.arange(1, 11)), -5, np.nan])
    np.testing.assert_array_equal(data.X["count"], [np.nan, *range(2, 24, 2)])
    np.testing.assert_array_equal(data.X["code"], [1.5, np.nan] * 6)
    np.testing.assert_array_equal(data.X[["NIR[g1]", "NIR[g2]", "NIR[g3]"]], X)
    np.testing.assert_array_equal(data.X[["os[time]", "os[status]"]], np.c_[X[:, 0] + 1, [0, 1] * 6])
    assert "the column notes is of the class list, in frame" in data.notes[0]
    assert "cells is of the class Seurat" in data.notes[0]


def test_two_columns_of_one_name_are_not_merged():
    with pytest.raises(DataError, match="more than one column named 'a'"):
        read(f"{KINDS}:twice")
    np.testing.assert_array_equal(read(f"{KINDS}:twice", drop="a").X, X[:, 2:])


def test_a_matrix_of_texts_keeps_its_shape_and_its_own_target():
    data = read(f"{KINDS}:texts")
    assert (data.X["g1"].tolist(), data.y.tolist()) == (X[:, 0].tolist(), Y)


@pytest.mark.filterwarnings("ignore:.*square matrix")
@pytest.mark.parametrize("key", ["C", "R", "T", "dense", "gram"])
def test_the_matrices_of_the_package_matrix(key):
    data = read(f"{KINDS}:sparse.{key}", target="named.text")
    np.testing.assert_array_equal(data.X, X @ X.T if key == "gram" else X)
    assert data.y.tolist() == Y


def test_only_a_file_that_is_cut_short_is_called_damaged(tmp_path):
    content, path = lzma.decompress(STUDY.read_bytes()), tmp_path / "f.RData"
    path.write_bytes(content[:200])
    with pytest.raises(DataError, match="damaged"):
        read(path)
    # The first matrix of reals becomes a weak reference, which rdata does not know.
    path.write_bytes(content.replace(b"\0\0\2\x0e\0\0\0\x24", b"\0\0\2\x17\0\0\0\x24", 1))
    with pytest.raises(DataError, match=r"rdata cannot parse .* saveRDS"):
        read(path)
