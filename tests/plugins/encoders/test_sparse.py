"""A sparse table gives the model of the dense one, and is never written out where it need not be."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
from scipy import sparse

from samples import swept
from spanfuse import Classifier, Views, load
from spanfuse.api import DataError, SparseTable

RNG = np.random.default_rng(0)
Y = np.arange(80) % 2
COUNTS = RNG.poisson(RNG.lognormal(-1.5, 1, (2, 40))[Y]).astype(float)
COUNTS[:, :3] = [0, 5, 0]
COUNTS[0, 2] = 1e6
QUICK = {"calibrate": False}

FRONTS = [
    [],
    *(
        [{"use": "standardize", "scale": scale}]
        for scale in ("columns", "shared", "ranks", "unit-ranks", "auto")
    ),
    [{"use": "standardize", "robust": False}],
    *([name] for name in ("log", "clr", "tf-idf", "unit-rows", "snv", "quantiles", "pls")),
    ["tf-idf", "standardize", "screen"],
    ["standardize", "unit-rows"],
]


@pytest.fixture
def never_dense(monkeypatch):
    dense = SparseTable.dense

    def guarded(table):
        assert len(table) == 1 or table.shape[1] < 40, "a sparse table was written out"
        return dense(table)

    monkeypatch.setattr(SparseTable, "dense", guarded)


def scores(spec, rows, backend="numpy", new=None):
    model = Classifier(spec, QUICK, backend=backend, random_state=0).fit(rows[:60], Y[:60])
    return model.decision_function((rows if new is None else new)[60:])


@pytest.mark.sweep
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("encoders", FRONTS, ids=str)
def test_encoders_and_kernels_keep_a_table_sparse_and_give_the_dense_result(
    encoders, kernel, backend, never_dense
):
    rows = COUNTS.clip(max=50)
    spec = {"encoders": encoders, "head": {"use": "kernel-ridge", "kernel": kernel}}
    np.testing.assert_allclose(scores(spec, sparse.csr_array(rows), backend), scores(spec, rows), atol=1e-7)


@pytest.mark.parametrize("kernel", ["laplacian", "polynomial", "tanh"])
def test_the_other_kernels_do_too(kernel, backend, never_dense):
    spec = {"encoders": ["standardize"], "head": {"use": "svm", "kernel": kernel, "solver": {"tol": 1e-9}}}
    np.testing.assert_allclose(
        scores(spec, sparse.csr_array(COUNTS), backend), scores(spec, COUNTS), atol=1e-6
    )


@pytest.mark.sweep
@pytest.mark.parametrize("spec", swept(["askf", "svc", "bls", "askf-large", "voaskf", "ahse", "auto"]))
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
def test_a_spec_gives_one_model_and_takes_new_rows_in_either_form(spec, form):
    expected = scores(spec, COUNTS)
    for rows, new in ((form(COUNTS), form(COUNTS)), (form(COUNTS), COUNTS), (COUNTS, form(COUNTS))):
        np.testing.assert_allclose(scores(spec, rows, new=new), expected, atol=0.02)


def test_a_sparse_view_beside_a_dense_one_is_saved_whole(tmp_path, never_dense):
    rng = np.random.default_rng(1)
    x = Views(words=sparse.coo_array(COUNTS.astype(int)), age=Y + rng.normal(size=80))
    model = Classifier().fit(x, Y)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(x), model.predict_proba(x))


def test_gaps_in_a_sparse_table_are_filled_and_infinities_named():
    rows = COUNTS.copy()
    rows[[3, 70], 5] = np.nan
    np.testing.assert_allclose(scores("svc", sparse.csr_array(rows)), scores("svc", rows))
    rows[4, 6] = np.inf
    with pytest.raises(DataError, match="infinity at row 4, column 6"):
        scores("svc", sparse.csr_array(rows))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("spec", ["askf", "svc", {"encoders": ["tf-idf"], "head": "kernel-ridge"}], ids=str)
def test_2000_texts_of_200000_words_fit_in_2_gb(spec):
    script = f"""
        import numpy as np
        from scipy import sparse
        from spanfuse import Classifier

        rng, y = np.random.default_rng(0), np.arange(2500) % 2
        words = (200_000 ** rng.random((2500, 200)) - 1 + 50 * y[:, None]).astype(int) % 200_000
        places = np.arange(2500).repeat(200), words.ravel()
        X = sparse.csr_array((np.ones(words.size), places), (2500, 200_000))
        model = Classifier({spec!r}).fit(X[:2000], y[:2000])
        print(model.score(X[2000:], y[2000:]), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, check=True
    )
    accuracy, peak_kib = map(float, done.stdout.split())
    assert accuracy > 0.95
    assert peak_kib * 1024 < 2e9
