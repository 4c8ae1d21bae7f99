"""Files as particular programs write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io as matlab

from spanfuse.api import DataError
from test_readers import read, version_7_3

RNG = np.random.default_rng(0)
WORDS = pd.DataFrame({"c": list("uvuvuv"), "d": list("sstttt"), "label": list("aaabbb")})
NUMBERS = pd.DataFrame({"id": list("pqrstu"), "x": np.arange(6) / 4, "label": list("aaabbb")})


@pytest.fixture
def text(tmp_path):
    def text(content, name="t.txt", **dialect):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(tmp_path / name, **dialect)

    return text


@pytest.mark.parametrize("index", [range(6), range(1, 7), [9, 4, 7, 0, 2, 5], list("pqrstu"), [0, 1, 2] * 2])
@pytest.mark.parametrize("frame", [WORDS, WORDS[["label"]], WORDS[["label"]].set_axis([0], axis=1)])
def test_a_blank_corner_marks_a_header(text, frame, index):
    sheet, _ = text(frame.set_axis(index).to_csv())
    assert (len(sheet), sheet.column(str(frame.columns[-1])).tolist()) == (6, list("aaabbb"))


def test_a_first_row_that_lacks_its_first_value_is_still_data(text):
    assert [
        len(text(rows)[0]) for rows in (",a\n1.5,a\n2.5,b\n", ",a\n7,a\n3,b\n", ",2,a\n7,1,a\n3,5,b\n")
    ] == [3] * 3


@pytest.mark.parametrize("frame", [NUMBERS, NUMBERS.assign(x=list("kkllmm"))], ids=["numbers", "words"])
@pytest.mark.parametrize(
    "top",
    [
        "#Name\tSize\tKind\n#The name\tThe size\tThe kind\n#STRING\tNUMBER\tSTRING\n#1\t1\t1\nid\tx\tlabel\n",
        "id\tx\tlabel\n#q2:types\tnumeric\tcategorical\n",
        "#SampleID\tx\tlabel\n#q2:types\tnumeric\tcategorical\n",
        "#SampleID\tx\tlabel\n#units\tmm\tnone\n",
        "#SampleID\tx\tlabel\n",
    ],
)
def test_comment_and_type_lines_of_full_width_are_no_samples(text, top, frame):
    sheet, _ = text(top + frame.to_csv(sep="\t", header=False, index=False))
    assert (list(sheet.names[1:]), sheet.cells.column(0).tolist()) == (["x", "label"], list("pqrstu"))


@pytest.mark.parametrize("rows", ["#1,0.5,a\n#2,0.7,b\n#3,0.1,a\n", "#N/A,u,a\n#fun,v,a\nfine,v,a\n"])
def test_samples_may_begin_with_a_hash(text, rows):
    assert len(text(f"name,x,label\n{rows}")[0]) == 3


@pytest.mark.parametrize("size", [1, 9000], ids=["absorbance", "counts"])
@pytest.mark.parametrize("has_second", [False, True])
def test_wavenumbers_are_a_header(text, size, has_second):
    axis = np.linspace(9000.5, 4000.25, 30).round(2)
    rows = np.vstack([*([1e7 / axis] * (has_second and size == 1)), size * RNG.random((20, 30))])
    sheet, _ = text(
        pd.DataFrame(rows, [f"oil {at}" for at in range(len(rows))], axis).to_csv(index_label="Sample")
    )
    assert (len(sheet), sheet.names[1]) == (20, "9000.5")


def test_curves_that_all_rise_have_no_header(text):
    assert (
        len(text(pd.DataFrame(RNG.random((20, 30)).cumsum(axis=1)).to_csv(header=False, index=False))[0])
        == 20
    )


def test_first_is_the_row_names_and_numbers_say_what_they_took(run):
    frame = pd.DataFrame(RNG.normal(size=(20, 3)), columns=list("abc")).assign(y=[0, 1] * 10)
    frame.rename("s{}".format).to_csv("named.csv"), frame.to_csv("counted.csv")
    frame.rename("s{}".format).reset_index(names="sample").to_csv("both.csv")
    for name in ("named", "counted", "both"):
        assert "20 rows, 3 columns" in run(f"fit svc {name}.csv --id first -o m").err
    assert run("predict m both.csv").out.startswith("sample,prediction\ns0,")
    assert (
        "column 1 is 'a', since the row names are not counted" in run("fit svc named.csv --drop 1 -o m").err
    )


@pytest.mark.parametrize(
    ("name", "n_training"),
    [
        *((name, 30) for name in ("household_split", "latest", "is_train", "invalid", "not_test")),
        *(
            (name, 15)
            for name in ("isTest", "testset", "hold_out", "heldout", "val", "Validation_2", "non_train")
        ),
    ],
)
def test_a_splits_name_is_read_by_its_words(run, name, n_training):
    pd.read_csv("table.csv", na_filter=False).assign(**{name: [1, 1, 0] * 15}).to_csv("t.csv", index=False)
    assert f"{n_training} rows train" in run(f"evaluate svc t.csv --target kind --split {name}").err


ARFF = "% about\n@relation r\n@attribute 'a b' {}\n@ATTRIBUTE c {}\n@data\n{}\n".format


@pytest.mark.parametrize(
    "content",
    [
        ARFF("integer", "{x,'y z'}", "0.7,x\n0,'y z'"),
        ARFF("INTEGER [0,9]", "{x, 'y z'} % classes", '0.7\tx % first\n\n0 "y z"'),
        ARFF(
            "real",
            "{x,'y z'," + ",".join(f"c{at}" for at in range(40)) + "} % many",
            "0.7,x,{5}\n0,'y z',{1}",
        ),
        ARFF("numeric", "{x,'y z'}", "{0 0.7}\n{1 'y z'}, {2}"),
    ],
)
def test_arff_as_weka_reads_it(text, content):
    sheet, _ = text(content)
    assert (sheet.cells.numbers[:, 0].tolist(), sheet.column("c").tolist()) == ([0.7, 0], ["x", "y z"])
    assert (sheet.names[0], sheet.nominal) == ("a b", {"c"})


@pytest.mark.parametrize("row", ["1", "1,x,2", "{7 1}"])
def test_an_arff_row_that_does_not_fit_is_refused(text, row):
    with pytest.raises(DataError, match="line 7 does not fit"):
        text(ARFF("real", "{x,y}", f"1,x\n{row}"))


def test_every_parquet_part_is_read_and_lists_become_columns(tmp_path):
    frame = pd.DataFrame(
        {"e": [[1.0, 2.0], None], "ragged": [[1], [1, 2]], "record": [{"a": 1}] * 2, "y": [0, 1]}
    )
    for name in ("a.parquet", "b.parquet.gzip", "c.parq"):
        frame.to_parquet(tmp_path / name)
    (tmp_path / "README.txt").write_text("About")
    for source, n_parts in ((tmp_path, 3), (tmp_path / "c.parq", 1)):
        sheet, said = read(source)
        np.testing.assert_array_equal(sheet.cells.numbers, [[1, 2, 0], [np.nan, np.nan, 1]] * n_parts)
        assert (sheet.select("e"), "'ragged' is left out" in said) == (["e[0]", "e[1]"], True)


def test_a_quote_in_a_tab_separated_text_is_a_character_unless_it_wraps_the_cell(text):
    cells = ['"Great film', "bad", 'a nail of 5"', '"So" good']
    sheet, _ = text("text\tlabel\n" + "".join(f"{cell}\tpos\n" for cell in cells))
    assert sheet.column("text").tolist() == cells
    frame = pd.DataFrame({"text": ["two\nlines", "one", "x"], "label": "pos", "more": ["a", 'b\n"c"', "d"]})
    sheet, _ = text(frame.to_csv(sep="\t", index=False))
    assert [sheet.column(name).tolist() for name in frame] == frame.T.to_numpy().tolist()


def test_libsvms_queries_stay_in_one_fold(run):
    Path("q.svm").write_text("".join(f"{at % 2} qid:{at // 4} 1:{at}\n" for at in range(40)))
    for options in ("", "--groups qid"):
        assert "40 rows, 1 column;" in run(f"evaluate svc q.svm --predictions p.csv {options}").err
        assert pd.read_csv("p.csv").groupby("qid")["fold"].nunique().tolist() == [1] * 10


@pytest.mark.parametrize("write", [matlab.savemat, version_7_3], ids=["5", "7.3"])
def test_a_matlab_row_is_one_sample_unless_it_has_a_value_for_each(run, write):
    y = np.arange(20) % 2
    X = RNG.normal(size=(20, 4)) + 9 * y[:, None]
    (
        write(Path("all.mat"), {"X": X, "y": y}),
        write(Path("y.mat"), {"y": y}),
        write(Path("new.mat"), {"X": X[1:2]}),
    )
    for target in ("", "--target y.mat", "--target y.mat --view v=all.mat:X"):
        assert "20 rows" in run(f"fit svc all.mat {target} -o m{len(target)}").err
    assert run("predict m0 new.mat").out.split() == ["prediction", "1"]


def test_the_encoding_given_is_the_one_used(text):
    assert text("a,b\n1,жил\n".encode("cp1251"), encoding="cp1251")[0].column("b")[0] == "жил"
    assert text("a,b\ngröße,1\n".encode("utf-8-sig"), encoding="utf-8")[0].column("a")[0] == "größe"
    with pytest.raises(DataError, match="not in the `encoding` given"):
        text("a,b\ngröße,1\n".encode() + b"x\xe9,2\n", encoding="utf-8")
