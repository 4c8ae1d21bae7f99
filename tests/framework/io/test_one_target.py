"""Every role but the target takes one column, and the target is never learned from itself."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import read
from spanfuse.api import DataError

RNG = np.random.default_rng(0)
SCREEN = pd.DataFrame(RNG.normal(size=(40, 5)), columns=["drugA", "drugB", "drugC", "a", "b"])


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SCREEN.to_csv("t.csv", index=False)
    SCREEN.to_csv("bare.csv", index=False, header=False)
    SCREEN[["a", "b"]].to_csv("features.csv", index=False)
    np.savez("lone.npz", y=SCREEN["a"])


@pytest.mark.parametrize("columns", ["1-3", "drug*", "drugA,drugB"])
@pytest.mark.parametrize("data", ["t.csv", "features.csv"])
def test_several_columns_are_refused_for_one_role(data, columns):
    with pytest.raises(DataError, match=r"columns\. Name one, as in t\.csv:COLUMN"):
        read(data, target="b", groups=f"t.csv:{columns}")


@pytest.mark.parametrize(
    "arguments",
    [
        {"data": "lone.npz"},
        {"data": "lone.npz:y", "target": "lone.npz:y"},
        {"views": {"v": "bare.csv"}, "target": "bare.csv:3"},
        {"data": "bare.csv", "target": "./bare.csv:3"},
    ],
)
def test_one_source_is_not_both_data_and_target(arguments):
    with pytest.raises(DataError, match="must not be a feature"):
        read(**arguments)
