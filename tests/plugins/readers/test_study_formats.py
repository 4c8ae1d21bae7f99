"""The formats of omics and statistics, from files that are written here."""

import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat
from scipy.spatial.distance import cdist, squareform

from samples import write_anndata
from spanfuse import Classifier, read
from spanfuse.api import DataError, MissingExtraError

N = 12
RNG = np.random.default_rng(0)
IDS, Y = [f"S{at}" for at in range(N)], ["a", "b"] * (N // 2)
X = pd.DataFrame(RNG.integers(0, 50, (N, 4)) / 4, IDS, ["g1", "g2", "007", "NA"])
D = cdist(X, X).round(4)
AGES = [40, 41] * 5 + [50]


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.Series(Y, IDS, name="dx")[::-1].to_csv("y.csv", index_label="sample")


def check(data):
    assert (list(data.X), list(data.X.index), data.y.tolist()) == (list(X), IDS, Y)
    np.testing.assert_array_equal(data.X, X)


def lines(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def write_labels(obs):
    obs.attrs["column-order"] = ["dx", "batch", "donor"]
    obs.update({"dx/categories": ["a", "b"], "dx/codes": np.arange(N) % 2, "batch": np.arange(N) // 4})
    obs["donor"] = [f"donor {at}" for at in range(N)]
    obs["dx"].attrs["encoding-type"] = "categorical"


@pytest.mark.parametrize("kind", ["dense", "csr_matrix", "csc_matrix"])
def test_anndata_gives_x_as_features_and_obs_for_the_roles(kind):
    with h5py.File("f.h5ad", "w") as file:
        write_anndata(file, X, kind)
        write_labels(file["obs"])
        file["layers/twice"] = 2 * X.to_numpy()
    data = read("f.h5ad", target="dx", groups="batch")
    check(data)
    assert data.groups.tolist() == list("000011112222")
    check(read("f.h5ad", target="y.csv"))
    check(read("f.h5ad", like=Classifier("knn").fit(data)))
    np.testing.assert_array_equal(read("f.h5ad:layers.twice", target="dx").X, 2 * X)
    assert read("f.h5ad", target="dx", id="donor").ids[1] == "donor 1"
    with pytest.raises(DataError, match="its annotations: 'dx', 'batch'"):
        read("f.h5ad")


def in_memory(table, **columns):
    obs, var = pd.DataFrame(columns, table.index), pd.DataFrame(index=table.columns)
    return SimpleNamespace(
        X=sparse.csr_matrix(table.to_numpy()), obs=obs, var=var, obsm={}, layers={}, raw=None
    )


def test_mudata_gives_a_view_for_each_modality():
    with h5py.File("f.h5mu", "w") as file:
        write_anndata(file, X)
        del file["X"]
        write_labels(file["obs"])
        write_anndata(file.create_group("mod/rna"), X[::-1])
        write_anndata(file.create_group("mod/atac"), X[3:] + 1)
        file["mod"].attrs["mod-order"] = ["rna", "atac"]
    held = in_memory(X, dx=Y)
    held.mod = {"rna": in_memory(X[::-1]), "atac": in_memory(X[3:] + 1)}
    for source in ("f.h5mu", held):
        with pytest.raises(DataError, match="allow_absent"):
            read(source, target="dx")
        data = read(source, target="dx", allow_absent=True)
        assert (data.X.keys(), data.y.tolist()) == (["rna", "atac"], Y)
        np.testing.assert_array_equal(data.X["rna"].data, X)
        np.testing.assert_array_equal(data.X["atac"].data, (X[3:] + 1).reindex(IDS))


def test_an_anndata_object_is_data_or_a_view():
    check(read(in_memory(X, dx=Y), target="dx"))
    data = read("y.csv", views={"rna": in_memory(X)})
    np.testing.assert_array_equal(data.X, X[::-1])


def test_gct():
    rows = [[name, "text", *X[name]] for name in X]
    Path("old.gct").write_text(lines(["#1.2"], [4, N], ["Name", "Description", *IDS], *rows))
    check(read("old.gct", target="y.csv"))
    top = ["#1.3"], [4, N, 1, 1], ["id", "symbol", *IDS], ["dx", "na", *Y]
    Path("new.gct").write_text(lines(*top, *rows))
    check(read("new.gct", target="dx"))
    Path("new.gct").write_text(lines(*top, *rows[1:]))
    with pytest.raises(DataError, match="declares 4 features and 12 samples, but has 3"):
        read("new.gct", target="dx")


def test_geo_finds_each_characteristic_by_its_key():
    pairs = [[f'"dx: {label}"', '"sex: f"'][:: 1 if at % 3 else -1] for at, label in enumerate(Y)]
    top = lines(
        ["!Series_title", '"A study"'],
        *(["!Sample_characteristics_ch1", *row] for row in zip(*pairs, strict=True)),
        ["!series_matrix_table_begin"],
        ['"ID_REF"', *(f'"{name}"' for name in IDS)],
    )
    Path("f.txt").write_text(
        top + lines(*([f'"{name}"', *X[name]] for name in X), ["!series_matrix_table_end"])
    )
    check(read("f.txt", target="dx"))
    Path("f.txt").write_text(top + "!series_matrix_table_end\n")
    with pytest.raises(DataError, match="its table is empty"):
        read("f.txt", target="dx")
    X.add_prefix("g").to_csv("x.csv")
    assert read("x.csv", target="f.txt:samples:dx").y.tolist() == Y


def test_cbioportal():
    top = ["#Sample", "Age", "Dx"], ["#Sample", "Age", "Dx"], ["#STRING", "NUMBER", "STRING"], ["#1", 1, 1]
    rows = [[name, "[Not Available]" if at == 1 else at / 2, Y[at]] for at, name in enumerate(IDS)]
    unknown = [[f"T{at}", 1, "NA"] for at in range(6)]
    Path("data_clinical.txt").write_text(lines(*top, ["SAMPLE_ID", "AGE", "DX"], *rows, *unknown))
    data = read("data_clinical.txt", id="SAMPLE_ID")
    assert data.y.tolist() == Y
    np.testing.assert_array_equal(data.X["AGE"][:3], [0, np.nan, 1])
    genes = [[name, at, *X[name]] for at, name in enumerate(X)]
    Path("data_mrna.txt").write_text(lines(["Hugo_Symbol", "Entrez_Gene_Id", *IDS], *genes))
    for key in ("", ":T"):
        check(read(f"data_mrna.txt{key}", target="y.csv"))


def test_biom_in_its_three_forms():
    import biom

    table = biom.Table(X.T.to_numpy(), list(X), IDS, [{"taxonomy": ["k__B"]}] * 4, [{"dx": one} for one in Y])
    Path("json.biom").write_text(table.to_json("test"))
    with h5py.File("hdf5.biom", "w") as file:
        table.to_hdf5(file, "test")
    for name in ("json.biom", "hdf5.biom"):
        check(read(name, target="dx"))
    Path("otus.txt").write_text(table.to_tsv("taxonomy", "taxonomy", ";".join))
    check(read("otus.txt", target="y.csv"))


def test_r_files():
    import rdata

    frame = X.set_axis(list("abcd"), axis=1).assign(dx=pd.Categorical(Y))
    frame.index = frame.index.astype(object)
    rdata.write_rds("f.rds", frame)
    rdata.write_rda("f.RData", {"study": frame, "weights": np.ones(3)})
    for name in ("f.rds", "f.RData", "f.RData:study"):
        data = read(name)
        assert (list(data.X.index), data.y.tolist()) == (IDS, Y)
        np.testing.assert_array_equal(data.X, X)


def write_rds(name, values, attributes):
    import rdata
    from rdata.conversion import convert_python_to_r_data as converted
    from rdata.conversion.to_r import build_r_list

    stored = converted(values)
    symbol = rdata.conversion.ConverterFromPythonToR().convert_to_r_sym
    stored.object.attributes = build_r_list(
        [(symbol(key), converted(one).object) for key, one in attributes.items()]
    )
    stored.object.info.attributes, stored.object.info.object = True, "class" in attributes
    rdata.unparser.unparse_file(name, stored)


def test_an_r_dist_and_a_matrix_with_names():
    write_rds("d.rds", squareform(D), {"Labels": np.array(IDS), "class": np.array(["dist"])})
    check_distances("d.rds")
    names = [np.array(list(X)), np.array(IDS)]
    write_rds("x.rds", X.to_numpy().ravel(), {"dim": np.array([4, N]), "dimnames": names})
    check(read("x.rds", target="y.csv"))


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_spss_and_stata_give_labels_for_codes(ending):
    import pyreadstat

    frame = pd.DataFrame({"age": [99, *AGES], "dx": np.arange(N) % 2 + 1})
    labels = {"dx": {1: "a", 2: "b"}, "age": {99: "refused"}}
    missing = {"missing_ranges": {"age": [99]}} if ending == "sav" else {}
    getattr(pyreadstat, f"write_{ending}")(frame, f"f.{ending}", variable_value_labels=labels, **missing)
    data = read(f"f.{ending}")
    assert data.y.tolist() == Y
    np.testing.assert_array_equal(data.X["age"], [np.nan if missing else 99, *AGES])
    assert any("99 is 'refused'" in note for note in data.notes) != bool(missing)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    Path("f.rds").write_bytes(b"X\n")
    with pytest.raises(MissingExtraError, match=r"spanfuse\[formats\]"):
        read("f.rds")


def check_distances(name):
    data = read(name, target="y.csv")
    assert (data.X.form, data.X.row_labels(), data.X.matrix.columns) == (
        "dissimilarity",
        IDS[::-1],
        tuple(IDS),
    )
    np.testing.assert_array_equal(data.X.matrix.values, D)


@pytest.mark.parametrize("blank", ["\t", "  "])
@pytest.mark.parametrize(
    "part", [lambda at: slice(None), slice, lambda at: slice(at + 1), lambda at: slice(at + 1, None)]
)
def test_phylip_squares_and_triangles(part, blank):
    # PHYLIP breaks a row after seven values.
    rows = [
        name
        + "".join(("\n" if at == 7 else "") + blank + str(one) for at, one in enumerate(D[row, part(row)]))
        for row, name in enumerate(IDS)
    ]
    Path("d.txt").write_text("\n".join([f"{blank}{N}", *rows, ""]))
    check_distances("d.txt")
    Path("d.dist").write_text("\n".join([str(N), *rows[:-1], ""]))
    with pytest.raises(DataError, match="declares 12 samples"):
        read("d.dist", target="y.csv")


def test_mothurs_pairs():
    pairs = [[IDS[one], IDS[other], D[one, other]] for one in range(N) for other in range(one + 1, N)]
    Path("d.dist").write_text(lines(*pairs))
    check_distances("d.dist")
    Path("d.dist").write_text(lines(*pairs[:-1]))
    with pytest.raises(DataError, match="no distance between 'S10' and 'S11'"):
        read("d.dist", target="y.csv")


@pytest.mark.parametrize("key", ["", ":views"])
@pytest.mark.parametrize("lay", [np.asarray, np.transpose])
def test_a_matlab_cell_is_a_view_for_each_item(key, lay):
    cell = np.empty(2, object)
    cell[0], cell[1] = lay(X.to_numpy()), lay(X.to_numpy()[:, :3])
    savemat("f.mat", {"views": cell, "gnd": np.arange(N)[:, None] % 2})
    data = read(f"f.mat{key}")
    assert (data.X.keys(), data.y.tolist()) == (["views1", "views2"], [0, 1] * 6)
    for found in data, read(views={"views": "f.mat:views"}, like=Classifier("knn").fit(data)):
        np.testing.assert_array_equal(found.X["views2"].data, X.iloc[:, :3])
