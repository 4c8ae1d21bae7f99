"""Tables with features in rows, long tables, and ids that are matched by a part."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, read
from spanfuse.api import DataError

N = 24
RNG = np.random.default_rng(0)
IDS, ORDER = [f"P-{at:02}" for at in range(N)], RNG.permutation(N)
Y = np.array(["a", "b"])[np.arange(N) % 2]
GENES = pd.DataFrame(RNG.normal(size=(N, 5)).round(3), IDS, ["TP53", "EGFR", "MYC", "KRAS", "PTEN"])
CLINICAL = pd.DataFrame({"sample": IDS, "age": RNG.normal(size=N).round(3), "dx": Y})
TURNED = GENES.iloc[ORDER].T
LONG = GENES.iloc[ORDER].rename_axis("who").reset_index().melt("who", var_name="gene")


@pytest.fixture(autouse=True)
def clinical(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CLINICAL.to_csv("c.csv", index=False)


def view(source="g.csv", **options):
    return read("c.csv", target="dx", views={"g": source}, **options).X["g"].data


def check(found, expected=GENES):
    assert list(found) == list(expected)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("options", [{}, {"id": "sample"}, {"id": 1}])
@pytest.mark.parametrize("key", ["", ":T"])
@pytest.mark.parametrize("corner", [None, "gene", False])
def test_features_in_rows_are_turned_and_joined(corner, key, options):
    TURNED.to_csv("g.csv", index_label=corner)
    check(view(f"g.csv{key}", **options))


@pytest.mark.parametrize(("source", "key"), [("g.xlsx", ""), ("g.xlsx", ":s.T"), ("g.parquet", ":T")])
def test_sheets_and_parquet_are_turned_too(source, key):
    TURNED.to_excel("g.xlsx", sheet_name="s")
    TURNED.to_parquet("g.parquet")
    check(view(source + key))


@pytest.mark.parametrize("key", ["", ":T"])
def test_sample_ids_that_are_numbers_are_found_in_the_first_row(key):
    CLINICAL.assign(sample=np.arange(N) * 7 + 100).to_csv("c.csv", index=False)
    counts = (GENES * 1000).round()
    counts.set_axis(np.arange(N) * 7 + 100).iloc[ORDER].T.to_csv("g.csv", index_label="gene")
    check(view(f"g.csv{key}"), counts)


def test_data_itself_is_turned_by_the_targets_file_and_new_rows_by_the_models_columns():
    TURNED.to_csv("g.csv", index_label="gene")
    data = read("g.csv", target="c.csv:dx")
    check(data.X, GENES.iloc[ORDER])
    assert (data.y.tolist(), list(data.X.index)) == (Y[ORDER].tolist(), list(TURNED))
    TURNED.iloc[::-1, :1].to_csv("new.csv")
    check(read("new.csv", like=Classifier("knn").fit(data)).X, GENES.iloc[ORDER[:1]])


@pytest.mark.parametrize("key", ["", ":T"])
def test_annotations_are_no_samples_and_tell_repeated_names_apart(key):
    table = TURNED.set_axis(["TP53", "MYC", "MYC", "", "NA"]).rename_axis("symbol").reset_index()
    table.insert(1, "Entrez_Gene_Id", [11, 22, 33, 44, 55])
    table.assign(Length=[900, 80, 70, 600, 50], family=list("xyzzy")).to_csv("g.csv", index=False)
    check(view(f"g.csv{key}"), GENES.set_axis(["TP53", "MYC|22", "MYC|33", "44", "NA"], axis=1))


@pytest.mark.parametrize("names", [[7, 3, 90, 12, 5, 61, 8, 44, 2, 30], np.arange(10) + 400.5])
def test_features_may_be_named_by_numbers_and_a_row_of_units_is_none(names):
    wide = pd.concat([GENES, -GENES], axis=1).set_axis(list(map(str, names)), axis=1)
    wide.assign(**{"": "mg"})[["", *wide]].T.to_csv("g.csv", index_label="x")
    check(view("g.csv:T"), wide)


def test_test_rows_are_turned_and_joined_as_the_training_rows_are():
    for name, rows in (("old", slice(14)), ("new", slice(14, N))):
        GENES[rows].T.to_csv(f"{name}.csv")
        CLINICAL[rows][::-1].to_csv(f"{name}_c.csv", index=False)
    data = read("old.csv", target="old_c.csv:dx", test="new.csv", test_target="new_c.csv:dx")
    check(data.X)
    assert data.y.tolist() == Y.tolist()


def test_repeated_names_are_all_kept():
    TURNED.set_axis(["A", "B", "A", "A.1", "A"]).to_csv("g.csv")
    check(view(), GENES.set_axis(["A", "B", "A.2", "A.1", "A.3"], axis=1))


def test_a_column_named_t_is_still_picked_and_a_row_can_be_the_target():
    GENES.rename(columns={"MYC": "T"}).to_csv("g.csv")
    check(view("g.csv:T"), GENES[["MYC"]].set_axis(["T"], axis=1))
    GENES.assign(dx=Y).T.to_csv("g.csv", index_label="name")
    for data in read("g.csv:T", target="dx"), read("g.csv:T:TP53-PTEN", target="g.csv:T:dx"):
        check(data.X)
        assert data.y.tolist() == Y.tolist()


def test_a_table_with_ids_on_both_sides_is_left_as_it_is():
    square = pd.DataFrame(RNG.normal(size=(N, N - 4)).round(3), IDS, IDS[4:])
    square.to_csv("g.csv")
    check(view(), square)


@pytest.mark.parametrize(
    ("table", "key"),
    [
        (LONG, ""),
        (LONG[["value", "gene", "who"]], ""),
        (LONG, ":long"),
        (LONG.assign(unit="mg"), ":long=who,gene,value"),
    ],
)
def test_a_long_table_is_widened(table, key):
    table.to_csv("g.csv", index=False)
    check(view(f"g.csv{key}"))


def test_a_long_table_has_gaps_for_omitted_pairs_and_refuses_repeated_ones():
    LONG[:-1].to_csv("g.csv", index=False)
    assert np.argwhere(view().isna()).tolist() == [[ORDER[-1], 4]]
    pd.concat([LONG, LONG[:1]]).to_csv("g.csv", index=False)
    with pytest.raises(DataError, match=r"row 121 .* second value of 'TP53'"):
        view()
    LONG.assign(unit="mg").to_csv("g.csv", index=False)
    with pytest.raises(DataError, match="FILE:long=SAMPLE,FEATURE,VALUE"):
        view(id="sample")


def test_a_model_reads_a_long_table_of_one_new_sample():
    LONG.to_csv("g.csv", index=False)
    model = Classifier("knn").fit(read("g.csv", target="c.csv:dx"))
    LONG[LONG["who"] == IDS[3]].to_csv("new.csv", index=False)
    check(read("new.csv", like=model).X, GENES[3:4])


@pytest.mark.parametrize("rule", [4, r"P-\d+", r"(P)-(\d+)-01"])
def test_ids_are_matched_by_a_prefix_or_pattern(rule):
    TURNED.add_suffix("-01").to_csv("g.csv")
    with pytest.raises(DataError, match="`match_ids` the part that counts: 4 for the first 4"):
        view(id="sample")
    check(view(match_ids=rule))


def test_two_samples_of_one_patient_are_not_merged():
    TURNED.add_suffix("-01").assign(**{"P-03-11": 0.5}).to_csv("g.csv")
    with pytest.raises(DataError, match="`match_ids` the part"):
        view()
    with pytest.raises(DataError, match="'P-03-01', 'P-03-11' are all 'P-03'"):
        view(match_ids=4)
    check(view(match_ids="(P-..)-01", common_rows=True))


@pytest.mark.slow
def test_the_command_line_remembers_how_ids_are_matched(run):
    TURNED.add_suffix("-01").to_csv("g.csv")
    run("fit knn c.csv --target dx --view g=g.csv --match-ids 4 -o m")
    assert run("predict m c.csv --view g=g.csv").out.splitlines()[1].startswith("P-00,")


def test_inspect_summarises_a_wide_table_in_a_screen(run):
    pd.DataFrame(RNG.poisson(1, (3000, N)), columns=IDS).rename("g{}".format).to_csv("g.csv")
    assert "read it as g.csv:T" in run("inspect g.csv").out
    out = run("inspect g.csv --target c.csv:dx").out
    assert "3000 columns" in out
    assert "whole numbers from 0 to" in out
    assert len(out.splitlines()) < 30
