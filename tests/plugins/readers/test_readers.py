"""Every format, and every way of saving a table, reads like the clean file."""

import bz2
import gzip
import io
import json
import lzma
import unicodedata
import zipfile
from pathlib import Path

import arff
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io as matlab
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from samples import FIXTURES, blobs
from spanfuse import Classifier, Similarity, Views, load
from spanfuse.core.notes import shown_by
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.files import Source, SourceFiles

X, CODES = blobs(30, spread=1)
X = X.round(4)
X[3, 1] = np.nan
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(["007", "größe", "very low"])[CODES])
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, _, BODY = CLEAN.partition("\n")
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")


def read(source, **dialect):
    said, source = [], Source.of(str(source))
    with shown_by(said.append):
        return SourceFiles(Dialect(**dialect), [source.path]).table(source), "\n".join(said)


def check_like_clean(sheet):
    np.testing.assert_array_equal(sheet.cells.numbers[:, :4], X)
    assert sheet.cells.gaps.sum() == 1
    assert sheet.cells.column(4).tolist() == FRAME["kind"].tolist()
    assert list(sheet.names) == (list(FRAME) if sheet.has_header else [f"column {at}" for at in range(1, 6)])


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", content)
    return packed.getvalue()


SAVINGS = {
    "clean": (CLEAN, ""),
    "tabs": (FRAME.to_csv(index=False, sep="\t"), "tabs"),
    "spaces": (FRAME.to_csv(index=False, sep=" ", na_rep="NA").replace(" -", " \t -"), "spaces"),
    "bars": (FRAME.to_csv(index=False, sep="|"), "bars"),
    "semicolons and decimal commas": (GERMAN, "decimal mark is a comma"),
    "quoted decimal commas": (FRAME.to_csv(index=False, decimal=","), "decimal mark is a comma"),
    "no header, decimal commas": (GERMAN.partition("\n")[2], "no header"),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), ""),
    "utf-16": (CLEAN.encode("utf-16"), "utf-16"),
    "windows": (GERMAN.encode("cp1252"), "windows-1252"),
    "old mac": (CLEAN.replace("\n", "\r"), ""),
    "decomposed accents": (unicodedata.normalize("NFD", CLEAN), ""),
    "title": ("Results, final\nExported,2020-01-01\n\n" + CLEAN, "begins on line 4"),
    "padded title": ("Results,,,,\n,,,,\n" + CLEAN, "begins on line 3"),
    "title, no header": ("Results\n" + BODY, "begins on line 2"),
    "comments": (
        '# an "open quote\n;;; more\n' + CLEAN.replace("\n", "\n% remark\n", 3),
        "5 line(s) are comments",
    ),
    "header in a comment": ("# " + CLEAN, "comment above names"),
    "separator line": ("sep=;\n" + GERMAN, "comma"),
    "blank rows": (CLEAN.replace("\n", "\n\n  \n,,,,\n", 5), ""),
    "no header": (BODY, "no header"),
    "question mark": (FRAME.to_csv(index=False, na_rep="?"), ""),
    "padding": (CLEAN.replace(",", " , ").replace("\n", ",,\n"), ""),
    "all quoted": (FRAME.to_csv(index=False, quoting=1), ""),
    "typographic minus": (CLEAN.replace("-", "\N{MINUS SIGN}"), ""),
    "totals": (CLEAN + "Total,1,2,3,\n\nSource: ourselves\n", "ends before line 32"),
    "notes beside": (CLEAN.replace("\n", ",,see the paper\n", 2), "notes"),
    "row names": (FRAME.set_axis([f"s{at}" for at in range(30)]).to_csv(index_label=False), ""),
    **{pack.__name__: (pack.compress(CLEAN.encode()), "") for pack in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("way", SAVINGS)
def test_a_text_table_reads_like_the_clean_one_and_says_what_it_assumed(way, tmp_path):
    content, assumption = SAVINGS[way]
    (tmp_path / "t.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    sheet, said = read(tmp_path / "t.txt")
    check_like_clean(sheet)
    assert assumption in said if assumption else not said


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    for name, frame in sheets.items():
        sheet = book.create_sheet(name)
        for row in (["A title"], [], list(frame), *frame.astype(object).where(frame.notna(), None).values):
            sheet.append([None, *row])
    book.save(path)


def as_arff(path):
    attributes = [*((name, "REAL") for name in "abcd"), ("kind", sorted(set(FRAME["kind"])))]
    rows = FRAME.astype(object).where(FRAME.notna(), None).values.tolist()
    path.write_text(arff.dumps({"relation": "r", "attributes": attributes, "data": rows}), encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.xlsx", lambda path: workbook(path, data=FRAME)),
        ("t.parquet", FRAME.to_parquet),
        ("t.arff", as_arff),
        ("t.zip", lambda path: path.write_bytes(zipped(CLEAN))),
        ("text.xls", lambda path: FRAME.to_csv(path, sep="\t", index=False)),
        ("t.npy", lambda path: np.save(path, FRAME.to_records(index=False, column_dtypes={"kind": "U9"}))),
    ],
)
def test_each_format_of_table_reads_like_the_clean_one(name, write, tmp_path):
    write(tmp_path / name)
    check_like_clean(read(tmp_path / name)[0])


def test_an_old_workbook_is_read():
    check_like_clean(read(FIXTURES / "table.xls")[0])


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ('a,b\n"1,200.5",1\n800,2\n', [1200.5, 800]),
        ("a;b\n1.200,5;1\n1.300;2\n", [1200.5, 1300]),
        ("a;b\n1\xa0200,5;1\n+1e3;2\n", [1200.5, 1000]),
        ("a;b\n1.200;1\n1.300;2\n", [1.2, 1.3]),
    ],
)
def test_marks_between_thousands(content, numbers, tmp_path):
    (tmp_path / "t").write_text(content, encoding="utf-8")
    assert read(tmp_path / "t")[0].cells.numbers[:, 0].tolist() == numbers


@pytest.mark.parametrize(
    ("content", "message", "flag", "expected"),
    [
        ("a;y\n1,200;u\n3,400;v\n", "--decimal", "--decimal ,", "1.2 to 3.4"),
        ("a;y\n1,200;u\n3,400;v\n", "--decimal", "--decimal .", "1200 to 3400"),
        ("7,3,y\n1,2,0\n2,3,1\n", "--header or --no-header", "--header", "2 rows"),
        ("a,y\n1,u\n2,v,w\n3,u\n", "line 3 has 3 cell", "--skip-lines 3", "2 rows"),
        ('a,y\n1,u\n2,"v\n3,u\n', "begins on line 3", "--skip-lines 3", "2 rows"),
        ("a,y\n1,да\n2,нет\n".encode("utf-16-le"), "--encoding", "--encoding utf-16-le", "нет"),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(run, content, message, flag, expected):
    Path("t").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert message in run("inspect t", 2).err
    assert expected in run(f"inspect t {flag}").out


@pytest.mark.parametrize("names", [range(6), np.linspace(400, 402.5, 6)], ids=["counted", "wavelengths"])
def test_a_header_of_numbers_is_no_row(names, tmp_path):
    rows, labels = blobs(20, n_columns=6)
    pd.DataFrame(rows, columns=names).assign(y=labels).to_csv(tmp_path / "t", index=False)
    sheet, said = read(tmp_path / "t")
    np.testing.assert_array_equal(sheet.cells.numbers[:, :6], rows)
    assert "`header=False`" in said


ROWS, LABELS = blobs(30, spread=1)
KERNELS = [ROWS @ ROWS.T, np.exp(ROWS @ ROWS.T / 100)]


def version_7_3(path, variables):
    """MATLAB's layout in HDF5: transposed arrays, and cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def stored(name, value):
            if value.dtype == object:
                cells = [[stored(f"#refs#/{name}{at}", one).ref] for at, one in enumerate(value)]
                made, kind = file.create_dataset(name, data=cells, dtype=h5py.ref_dtype), "cell"
            else:
                made, kind = file.create_dataset(name, data=np.atleast_2d(value).T.astype(float)), "double"
            made.attrs["MATLAB_class"] = np.bytes_(kind)
            return made

        for name, value in variables.items():
            stored(name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("write", [matlab.savemat, version_7_3], ids=["5", "7.3"])
def test_matlab_variables_cells_and_stacks_of_kernels(run, write):
    write(
        Path("f.mat"),
        {"X": ROWS, "Y": LABELS, "K": np.fromiter(KERNELS, object), "stack": np.dstack(KERNELS)},
    )
    np.testing.assert_array_equal(read("f.mat:X")[0].cells.numbers, ROWS)
    np.testing.assert_array_equal(read("f.mat:X.T")[0].cells.numbers, ROWS.T)
    assert "f.mat:K{2}  (30 x 30)" in run("fit askf f.mat -o m", 2).err
    expected = Classifier().fit(Views(k1=Similarity(KERNELS[0]), k2=Similarity(KERNELS[1])), LABELS).report_
    for views in ("k=f.mat:K", "k=f.mat:stack", "k1=f.mat:K{1} --similarity k2=f.mat:K{2}"):
        run(f"fit askf --target f.mat:Y --similarity {views} -o m")
        assert load("m").report_["view_weights"] == pytest.approx(expected["view_weights"])


def test_arrays_bring_their_target_and_are_listed_where_there_is_a_choice(run):
    np.savez_compressed("one.npz", X=ROWS, y=LABELS, weight=np.ones(30), pickled=np.array([{}]))
    err = run("fit svc one.npz -o m").err
    assert ("the target is 'y'" in err, "'pickled' is left out" in err) == (True, True)
    assert load("m").predict(ROWS).tolist() == Classifier("svc").fit(ROWS, LABELS).predict(ROWS).tolist()
    np.save("X.npy", ROWS), np.save("y.npy", LABELS), sparse.save_npz("s.npz", sparse.csr_array(ROWS))
    for data in ("X.npy", "s.npz"):
        run(f"fit svc {data} --target y.npy -o again")
        assert run(f"predict again {data}").out == run("predict m one.npz").out
    np.savez("two.npz", left=ROWS[:, :2], right=ROWS[:, 2:], a=LABELS, b=LABELS)
    assert "two.npz:right  (30 x 2)" in run("fit svc two.npz -o m", 2).err
    assert "two.npz:b  (30)" in run("fit svc two.npz:left -o m", 2).err
    assert "two.npz:b  (30)" in run("fit svc two.npz:lfet -o m", 2).err
    run("fit svc two.npz:left --view right=two.npz:right --target a -o m")
    assert load("m").n_features_in_ == 4


def test_several_sheets_are_listed_and_one_can_be_the_test_set(run):
    workbook("b.xlsx", old=FRAME[:20], new=FRAME[20:][[*"dcba", "kind"]])
    assert "b.xlsx:new" in run("evaluate svc b.xlsx", 2).err
    (result,) = json.loads(run("evaluate svc b.xlsx:old --test b.xlsx:new --metric log_loss --json").out)
    model = Classifier("svc", random_state=0).fit(X[:20], FRAME["kind"][:20])
    chances = model.predict_proba(X[20:])[np.arange(10), CODES[20:]]
    assert result["scores"] == pytest.approx([-np.log(chances).mean()])


def test_libsvm_rows_may_lack_their_last_features(run):
    rows = np.c_[ROWS, np.arange(30) < 9]
    dump_svmlight_file(rows, LABELS, "train", zero_based=False)
    dump_svmlight_file(rows[9:], LABELS[9:], "test", zero_based=False)
    np.testing.assert_allclose(read("train")[0].cells.numbers, np.c_[rows, LABELS])
    run("fit svc train -o m")
    assert run("predict m test").out.split()[1:] == list(map(str, LABELS[9:]))


def test_a_precomputed_libsvm_kernel_trains_and_predicts(run):
    def write(name, rows, serial):
        lines = (
            f"{LABELS[at]} 0:{serial(at)} " + " ".join(f"{to + 1}:{KERNELS[0][at, to]}" for to in range(20))
            for at in rows
        )
        Path(name).write_text("\n".join(lines))

    write("train", range(20), lambda at: at + 1), write("test", range(20, 30), lambda _: "?")
    assert "precomputed kernel" in run("fit askf train -o m").err
    expected = (
        Classifier()
        .fit(Similarity(KERNELS[0][:20, :20]), LABELS[:20])
        .predict(Similarity(KERNELS[0][20:, :20]))
    )
    assert run("predict m test").out.split()[1:] == list(map(str, expected))


def test_a_plugin_adds_a_format(run, install_plugin):
    source = """
        import json
        from typing import ClassVar
        import pandas as pd
        from spanfuse.api import Reader, hookimpl

        class JsonLines(Reader):
            name: ClassVar[str] = "json-lines"
            suffixes: ClassVar[tuple[str, ...]] = (".jsonl",)

            def read(self, file):
                return {"": pd.DataFrame(map(json.loads, file.text().splitlines()))}

        @hookimpl
        def spanfuse_components():
            return [JsonLines]
    """
    install_plugin("lines", source)
    FRAME.to_json("t.jsonl.gz", orient="records", lines=True)
    check_like_clean(read("t.jsonl.gz")[0])
    assert "json-lines" in run("list readers").out


@pytest.mark.parametrize(
    "sentences",
    [
        ["The lion sleeps.", "My lorry needs diesel."],
        ["It has 4 wheels", "A cat sat down", "Rain fell, at last", "We went home early", "No"],
        [f"the {animal} is hungry" for animal in "abcdefghijklmnop"],
    ],
)
def test_one_column_of_sentences_is_not_cut_at_its_spaces(tmp_path, sentences):
    pd.DataFrame({"text": sentences}).to_csv(tmp_path / "t.csv", index=False)
    sheet, _ = read(tmp_path / "t.csv", header=True)
    assert sheet.column("text").tolist() == sentences
