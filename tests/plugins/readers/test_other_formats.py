"""Formats that are read by their library or refused by name, and what their files declare."""

import gzip
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from scipy import io, sparse

from samples import write_anndata
from spanfuse import read
from spanfuse.api import DataError

N = 12
IDS, LEVELS = [f"S{at}" for at in range(N)], ["low", "mid", "high"]
X = pd.DataFrame(np.random.default_rng(0).poisson(1, (N, 4)) / 2, IDS, list("ABCD"))
Y = LEVELS * 4
ORDERED = X.assign(grade=pd.Categorical(Y, LEVELS, ordered=True))


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(data, order=None):
    np.testing.assert_array_equal(data.X, X)
    assert (data.y.tolist(), data.order) == (Y, order and tuple(order))


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
def test_matrix_market_is_its_matrix(form):
    io.mmwrite("m.mtx", form(X.to_numpy().T))
    Path("m.txt.gz").write_bytes(gzip.compress(Path("m.mtx").read_bytes()))
    Path("y.txt").write_text("\n".join(Y))
    check(read("m.txt.gz:T", target="y.txt"))


def test_a_file_may_be_compressed_by_zstandard():
    Path("t.csv.zst").write_bytes(pa.compress(X.assign(y=Y).to_csv().encode(), "zstd", asbytes=True))
    check(read("t.csv.zst"))


@pytest.mark.parametrize("version", [5, 8])
def test_a_sas_transport_file(version):
    pyreadstat.write_xport(X.assign(GRADE=Y), "f.xpt", file_format_version=version)
    check(read("f.xpt"))


@pytest.mark.parametrize("name", ["f.parquet", "f.feather"])
def test_arrows_formats_keep_the_order_of_the_target(name):
    getattr(ORDERED, f"to_{name[2:]}")(name)
    check(read(name), LEVELS)
    assert read(name, order=LEVELS[::-1]).order == ("high", "mid", "low")
    assert read(name, relabel={"mid": "high"}).order == ("low", "high")
    assert read(name, relabel={"low": "high"}).order is None


@pytest.mark.parametrize(("name", "measure"), [("f.dta", None), ("f.sav", "ordinal"), ("f.sav", "nominal")])
def test_codes_order_their_labels_unless_they_are_nominal(name, measure):
    options = {"variable_measure": {"grade": measure}} if measure else {}
    labels = {"grade": dict(enumerate(LEVELS, 1))}
    write = getattr(pyreadstat, f"write_{name[2:]}")
    write(X.assign(grade=np.arange(N) % 3 + 1), name, variable_value_labels=labels, **options)
    check(read(name), None if measure == "nominal" else LEVELS)
    write(X.assign(grade=np.arange(N) % 2 + 1), name, variable_value_labels=labels, **options)
    assert read(name).order == (("low", "mid") if measure == "ordinal" else None)


def write_grades(group):
    group.attrs.update({"encoding-type": "categorical", "ordered": True})
    group.update({"categories": LEVELS, "codes": np.arange(N) % 3})


def test_anndata_without_x_and_with_parts_of_unknown_kinds():
    with h5py.File("f.h5ad", "w") as file:
        write_anndata(file, X)
        file.move("X", "obsm/pca")
        for name in ("X", "raw", "layers/none"):
            file.create_dataset(name, data=h5py.Empty("f4")).attrs["encoding-type"] = "null"
        for name in ("obs/chains", "layers/ragged"):
            file.create_group(name).attrs["encoding-type"] = "awkward-array"
        write_grades(file.create_group("obs/grade"))
        file["obs"].attrs["column-order"] = ["grade", "chains"]
    check(data := read("f.h5ad:obsm.pca", target="grade"), LEVELS)
    assert "the column 'chains' is left out" in data.notes[0]
    assert "layers.ragged is left out" in data.notes[1]


def test_anndata_whose_names_are_stored_apart():
    with h5py.File("f.h5ad", "w") as file:
        for name, index, columns in (("obs", IDS, ["", "a/grade"]), ("var", list(X), [""])):
            file.update({f"{name}/columns": columns, f"{name}/column_0": index})
            file[name].attrs.update({"encoding-type": "dataframe", "encoding-version": "0.3.0"})
            file[name].attrs.update({"df:index": 0, "df:shape": [len(index), len(columns)]})
        write_grades(file.create_group("obs/column_1"))
        file.update({"X": 2 * X.to_numpy(), "layers/keys": ["counts"], "layers/item_0": X.to_numpy()})
        file["layers"].attrs.update({"encoding-type": "dict", "encoding-version": "0.2.0"})
    check(data := read("f.h5ad:layers.counts", target="a/grade"), LEVELS)
    assert (list(data.X), list(data.ids)) == (list(X), IDS)


@pytest.mark.parametrize("key", ["status", "Status"])
def test_a_geo_characteristic_is_apart_from_geos_own_field(key):
    rows = [
        ["!Series_title", "A study"],
        ["!Sample_status", *["Public in 2010", "Public in 2012"] * 6],
        ["!Sample_characteristics_ch1", *(f"{key}: {label}" for label in Y)],
        ["!series_matrix_table_begin"],
        ["ID_REF", *IDS],
        *([name, *map(str, X[name])] for name in X),
        ["!series_matrix_table_end"],
    ]
    Path("f.txt").write_text(" \n".join(map("\t".join, rows)))
    check(data := read("f.txt", target="status", groups="Sample_status"))
    assert list(data.ids) == IDS
    assert data.groups[1] == "Public in 2012"


def test_every_line_below_arffs_header_is_a_row():
    names = ["@data", "@attribute", *(f"@{name}" for name in IDS[2:])]
    kinds = ["user string", "x real", "x real", *(f"{name} real" for name in X), "y {low,mid,high}"]
    rows = X.set_axis(names).assign(y=Y)
    rows.insert(0, "x", 1)
    rows.insert(0, "second", 2)
    header = "".join(f"@attribute {kind}\n" for kind in kinds)
    Path("f.arff").write_text(f"@relation r\n{header}@DATA\n{rows.to_csv(header=False)}")
    check(data := read("f.arff", id="user", drop="x"))
    assert list(data.ids) == names


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"##fileformat=VCFv4.2\n#CHROM\tPOS\n1\t5\n1\t9\n", "VCF.*read_vcf"),
        ("a.txt", b">one\nACGTACGTACGTAC\n>two\nACGT\n", "FASTA"),
        ("a.txt", b"@one\nACGT\n+\nFFFF\n", "FASTQ"),
        ("a.txt", b'<?xml version="1.0"?>\n<mzML>\n</mzML>', "mzML.*pyteomics"),
        ("a.xls", b"<html><table><tr><td>1</td></tr></table></html>", "HTML.*read_html"),
        ("a.txt", X.to_json(orient="records", indent=1).encode(), "JSON file"),
        ("a.txt", X.to_json(orient="records", lines=True).encode(), "lines=True"),
        ("a.dat", pickle.dumps([1, 2]), "pickle, which can run any code"),
        ("a.h5", b"\x89HDF\r\n\x1a\n", "HDF5.*read_10x_h5"),
        ("a.loom", b"\x89HDF\r\n\x1a\n", "read_loom"),
        ("a.rds", b"\x0b\x0e\x0a\x0c", "qread"),
        ("a.zarr/.zgroup", b"{}", "Zarr.*read_zarr"),
        ("a/matrix.mtx.gz", b"", "read_10x_mtx"),
        ("a.xpt", b"**COMPRESSED** ", "CPORT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_without_a_reader_is_refused_by_name(name, content, message):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        read(name.partition("/")[0])


def test_a_pickled_array_is_not_called_damaged():
    np.save("a.npy", np.array(Y, dtype=object))
    with pytest.raises(DataError, match="pickled array"):
        read("a.npy")


@pytest.mark.parametrize("first", [">50K", "<5", "@home", "[mg]", "{x}", "CDF"])
def test_a_table_that_begins_like_such_a_format_is_a_table(first):
    X.rename(columns={"A": first}).assign(y=Y).to_csv("t.csv", index=False)
    check(read("t.csv"))


def test_a_frames_column_named_t_goes_before_turning_it(tmp_path):
    X.rename(columns={"A": "T"}).assign(y=Y).to_parquet(path := tmp_path / "t.parquet")
    np.testing.assert_array_equal(read(f"{path}:B,C", target=f"{path}:T", task="regression").y, X["A"])


def test_percentages_among_a_frames_texts_are_read_with_a_note(tmp_path):
    X.assign(A=[f"{at}%" for at in range(N)], y=Y).to_parquet(path := tmp_path / "t.parquet")
    data = read(path)
    np.testing.assert_allclose(data.X["A"], np.arange(N) / 100)
    assert f"{path}: a percentage is a fraction, so 5% is 0.05" in data.notes


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_a_signature_shows_the_format_under_any_name(write, tmp_path):
    write(X.assign(y=Y), path := tmp_path / "table.bin")
    np.testing.assert_array_equal(read(path).X, X)


def test_a_format_with_features_in_rows_says_so_under_its_name(tmp_path):
    X.T.to_csv(path := tmp_path / "data_rna.txt", sep="\t", index_label="Hugo_Symbol")
    pd.Series(Y, IDS, name="y").to_csv(target := tmp_path / "y.csv")
    assert read(path, target=f"{target}:y").notes[0].startswith(f"{path}: its 4 rows are features")
