"""Tables of every library come to the same thing."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from spanfuse import Views
from spanfuse.api import DataError
from spanfuse.data.frames import convert_table
from spanfuse.data.repeats import shared_rows

FRAME = pd.DataFrame({"size": [1.5, np.nan, 3.0], "colour": ["red", "blue", "green"]})


@pytest.mark.parametrize("make", [pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_of_another_library_becomes_one_of_pandas_without_row_labels(make):
    pd.testing.assert_frame_equal(convert_table(make(FRAME)), FRAME, check_dtype=False)
    views = Views(theirs=make(FRAME), labelled=FRAME.set_axis(["a", "b", "c"]))
    assert views.index.tolist() == ["a", "b", "c"]


def test_a_series_of_polars_is_a_column_of_numbers_or_a_list_of_texts():
    views = Views(size=pl.from_pandas(FRAME["size"]), colour=pl.from_pandas(FRAME["colour"]))
    assert views.forms == {"size": "table", "colour": "sequence"}


def test_a_view_of_records_is_refused():
    with pytest.raises(DataError, match="'a' holds records"):
        Views(a=FRAME.to_records())


def test_rows_with_words_are_known_again_in_another_order():
    assert shared_rows(Views(X=FRAME), Views(X=FRAME[::-1])) == 3
    assert shared_rows(Views(X=FRAME), Views(X=FRAME.assign(colour=["x", "y", "z"]))) == 0
