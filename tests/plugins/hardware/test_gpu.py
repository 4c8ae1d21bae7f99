"""The cuda backend. The tests run on a pretended GPU, and on a real one too if there is one."""

import gc

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import pretend_gpu
import pretrained_samples as made
from samples import (
    CROSSOVERS,
    NEURAL_SPECS,
    SPECS,
    UNLABELLED_SPECS,
    blobs,
    briefly,
    digits,
    swept,
    wave,
    wine,
)
from spanfuse import (
    Classifier,
    Clusterer,
    Dissimilarity,
    Factors,
    Regressor,
    Similarity,
    Views,
    load,
    robustness,
)
from spanfuse.api import Backend, SpecError, TooLargeError
from spanfuse.estimators import hardware
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.testing import check_component
from spanfuse_plugins.hardware import torch_backend
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend
from spanfuse_plugins.hardware.torch_backend import CudaBackend

has_gpu = torch.cuda.is_available()
with_gpu = pytest.mark.skipif(not has_gpu, reason="no GPU")
without_gpu = pytest.mark.skipif(has_gpu, reason="needs a machine without a GPU")


@pytest.fixture
def pretend(install_plugin):
    pretend_gpu.TRANSFERS.clear()
    return install_plugin("pretend", "from pretend_gpu import spanfuse_components")


@pytest.fixture(params=["pretend", pytest.param("cuda", marks=with_gpu)])
def device(request, pretend):
    return request.param


@pytest.mark.parametrize("slip", [np.asarray, lambda a: a + np.ones(3), lambda a: a @ torch.ones(3).double()])
def test_the_pretend_gpu_catches_stray_transfers(slip):
    with pytest.raises(pretend_gpu.StrayTransferError):
        slip(pretend_gpu.PretendGpu().asarray(np.ones(3)) * 2)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "spec", swept([*SPECS, *NEURAL_SPECS, *CROSSOVERS, "auto"], ["askf", "ahse", "wbsnn"])
)
def test_every_spec_gives_the_cpus_model_on_a_device(spec, device):
    X, new, y, _ = wine()
    overrides = briefly(spec, 5) | {"hold_out_from": 0, "calibrate": True}
    # Folds are solved roughly, and on a device by another solver, so a near tie may go either way.
    overrides |= {"head.C": 1} if spec in ("askf", "askf-ecoc") else {}
    ours, cpus = (
        Classifier(spec, overrides, backend=one, random_state=0).fit(X, y) for one in (device, "numpy")
    )
    np.testing.assert_allclose(ours.predict_proba(new), cpus.predict_proba(new), atol=0.03)
    np.testing.assert_allclose(ours.explain(new).scores, cpus.explain(new).scores, atol=0.03)
    rows, heights = wave(60)
    ours, cpus = (
        Regressor(spec, briefly(spec, 5), backend=one, random_state=0).fit(rows, heights)
        for one in (device, "numpy")
    )
    np.testing.assert_allclose(ours.predict(rows), cpus.predict(rows), rtol=0.01)


@pytest.mark.parametrize("spec", UNLABELLED_SPECS)
def test_factors_and_clusters_are_the_cpus_on_a_device(spec, device):
    X = wine()[0]
    X = Views(a=X[:, :7], b=np.where(np.arange(len(X))[:, None] % 5, np.exp(X[:, 7:12]), np.nan))
    make, method = (Clusterer, "memberships") if spec == "fused-graph" else (Factors, "transform")
    ours, cpus = (
        getattr(make(spec, backend=one, random_state=0).fit(X), method)(X) for one in (device, "numpy")
    )
    np.testing.assert_allclose(np.abs(ours), np.abs(cpus), atol=0.01)


KERNELS = ["tanh", "laplacian", "polynomial", "linear"]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("spec", "overrides"),
    [
        ("askf", {"encoders.1.kernels": KERNELS}),
        ("askf", {"encoders.1.normalize": "cosine"}),
        ("askf-large", {"encoders.1.kernels": KERNELS, "encoders.1.landmarks": 20}),
        ("svc", {"head.kernel": "tanh"}),
        ("svc", {"head": {"use": "kernel-ridge", "weights": "evidence"}}),
        pytest.param("auto", {}, marks=pytest.mark.slow),
    ],
)
def test_every_kernel_and_form_runs_on_a_device(spec, overrides, device):
    X, y = blobs(spread=1)
    views = Views(table=X, far=Dissimilarity(cdist(X, X, "cityblock")), near=Similarity(X @ X.T))
    model = Classifier(spec, overrides | {"calibrate": False}, backend=device).fit(views[:60], y[:60])
    assert model.score(views[60:], y[60:]) > 0.9


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("spec", "overrides"),
    [
        ("ahse-image", {"encoders.patches.filters": 8}),
        ("askf-large", {"encoders.1.landmarks": 60, "encoders.1.precision": "single"}),
        ("bls", {"encoders": ["pad", "pca", "polynomial", "random-fourier"]}),
        ("bls", {"encoders": ["quantiles", "screen", "metric"], "head": "trees"}),
        (
            "bls",
            {
                "encoders.enhance.width": 50,
                "encoders.sparse-map.width": 10,
                "encoders.enhance.precision": "single",
            },
        ),
    ],
)
def test_the_other_encoders_run_on_a_device(spec, overrides, device):
    X, new, y, _ = digits(150)
    ours, cpus = (
        Classifier(spec, overrides | {"calibrate": False}, backend=one, random_state=0).fit(X, y)
        for one in (device, "numpy")
    )
    assert np.mean(ours.predict(new) == cpus.predict(new)) > 0.95


def test_partial_fit_runs_on_a_device(device):
    X, y = blobs(200)
    small = {"encoders.enhance.width": 30}
    ours, cpus = (Classifier("bls", small, backend=one, random_state=0) for one in (device, "numpy"))
    for rows in np.split(np.arange(200), [40, 50, 190]):
        ours.partial_fit(X[rows], y[rows])
        cpus.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(ours.decision_function(X), cpus.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(("spec", "most"), [("askf-hinge", 6), ("svc", 2), ("askf-large", 6)])
def test_no_solver_moves_a_kernel_in_its_loop(spec, most, pretend):
    X, _, y, _ = digits(300)
    model = Classifier(
        spec, {"calibrate": False, "codebook": "one-vs-rest", "head.C": 10}, backend="pretend"
    ).fit(X, y)
    assert model.report_["iterations"] >= 50
    assert sum(size for size in pretend_gpu.TRANSFERS if size > 30_000) <= most * 300**2


def test_the_defaults_kernels_and_solver_stay_on_the_device(pretend, monkeypatch):
    X, y = blobs(450, n_columns=20, spread=6)
    settings = {"head.C": 5, "calibrate": False}
    expected = Classifier("askf", settings).fit(X, y).decision_function(X)
    monkeypatch.delattr(NumpyBackend, "manhattan")
    monkeypatch.delattr(Backend, "manhattan")
    model = Classifier("askf", settings, backend="pretend").fit(X, y)
    assert model.report_["iterations"] >= 3
    # For each of the two kernels: its projection down, and its features down and up.
    assert sum(size for size in pretend_gpu.TRANSFERS if size > 30_000) <= 6 * 450**2
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)


def test_every_backend_has_the_same_manhattan_distances(device):
    left, right, weights = (np.random.default_rng(0).random(shape) for shape in ((7, 5), (4, 5), 5))
    backend, expected = load_backend(device), cdist(left, right, "cityblock", w=weights)
    for way in (type(backend).manhattan, Backend.manhattan):
        found = way(backend, backend.asarray(left), backend.asarray(right), weights)
        np.testing.assert_allclose(backend.to_numpy(found), expected)


def test_the_nodes_never_leave_the_device(pretend):
    X, y = blobs(6000)
    overrides = {"encoders.enhance.width": 300, "head.ridge": 0.01, "calibrate": False}
    Classifier("bls", overrides, backend="pretend").fit(X, y)
    assert sum(pretend_gpu.TRANSFERS) < 6000 * 300 / 3


def test_a_full_device_names_the_settings_to_lower(pretend):
    model = Classifier("bls", backend={"use": "pretend", "most_values": 10_000})
    with pytest.raises(
        TooLargeError, match=r"out of device memory.*`encoders\.2\.width`.*`head\.solver\.chunk`"
    ):
        model.fit(*blobs())
    with pytest.raises(TooLargeError, match="out of device memory"):
        Classifier("bls").fit(*blobs()).set_params(backend=model.backend).predict(blobs()[0])


@with_gpu
def test_a_full_card_is_a_clear_error_and_can_be_used_again():
    X, y = blobs(5000)
    model = Classifier("bls", {"calibrate": False}, backend="cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e7 / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(TooLargeError, match="out of device memory"):
            model.fit(X, y)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert model.fit(X, y).score(X, y) > 0.9


@with_gpu
def test_the_cuda_backend_conforms():
    check_component(CudaBackend())


@with_gpu
def test_a_pretrained_model_gives_the_cpus_vectors(tmp_path, monkeypatch):
    cases = [
        (made.text_model, made.reviews()[0]),
        (made.image_model, [tmp_path / name for name in made.shapes(tmp_path, 4)[0]]),
        (made.audio_model, [tmp_path / name for name in made.sounds(tmp_path, 4)[0]]),
    ]
    for make, cells in cases:
        folder, found = make(tmp_path / make.__name__), []
        for backend in ("cuda", "numpy"):
            monkeypatch.setenv("SPANFUSE_CACHE", str(tmp_path / backend))
            found.append(made.embed(folder, [str(cell) for cell in cells], backend))
        np.testing.assert_allclose(*found, atol=1e-5)


@with_gpu
@pytest.mark.parametrize("spec", ["askf", "bls", "mlp"])
def test_a_model_from_a_card_is_saved_and_attacked_like_the_cpus(spec, tmp_path):
    X, new, y, truth = wine()
    model = Classifier(spec, briefly(spec, 5), backend="cuda", random_state=0).fit(X, y)
    model.save(tmp_path / "m")
    cpus = load(tmp_path / "m").set_params(backend="numpy")
    np.testing.assert_allclose(model.predict_proba(new), cpus.predict_proba(new), atol=1e-4)
    np.testing.assert_allclose(*(robustness.pgd(one, new, truth, [0.1]) for one in (model, cpus)), atol=0.05)


@without_gpu
def test_an_absent_device_is_a_clear_error(run):
    with pytest.raises(SpecError, match=r"'cuda' cannot run here: PyTorch.*'auto'"):
        Classifier(backend="cuda").fit(*blobs())
    assert "'cuda' cannot run here" in run("evaluate svc iris --backend cuda", 2).err
    found = dict(
        line.split(maxsplit=1) for line in run("list").out.partition("hardware found\n")[2].splitlines()
    )
    assert found["cuda"].startswith("absent")
    assert "CPU cores" in found["numpy"]


@without_gpu
def test_a_model_from_a_gpu_opens_on_a_cpu(pretend, tmp_path):
    X, y = blobs()
    model = Classifier(backend="pretend").fit(X, y)
    expected = model.decision_function(X)
    model.set_params(backend="cuda").save(tmp_path / "m")
    assert load(tmp_path / "m").backend == "numpy"
    np.testing.assert_allclose(load(tmp_path / "m").decision_function(X), expected)


@pytest.mark.parametrize(
    ("spec", "shape", "gains"),
    [
        ("askf", (500, 20), False),
        ("askf", (5000, 20), True),
        ("askf-large", (100_000, 20), True),
        ("ahse", (171, 5748), False),
        ("ahse", (60_000, 784), True),
        ("wbsnn", (60_000, 30), False),
        ("auto", (500, 20), False),
        ({"head": {"use": "select", "members": {"a": {"extends": "askf"}}}}, (5000, 20), True),
        (
            {"head": {"use": "select", "members": {"a": {"extends": "askf", "when": {"max_rows": 99}}}}},
            (5000, 20),
            False,
        ),
    ],
)
def test_auto_takes_a_gpu_only_if_it_is_there_and_gains(spec, shape, gains, monkeypatch):
    work = load_spec(spec).work(*shape)
    monkeypatch.setattr(CudaBackend, "absence", lambda _: None)
    assert load_backend("auto").suited(work).name == ("cuda" if gains else "numpy")
    monkeypatch.setattr(CudaBackend, "absence", lambda _: "none")
    assert load_backend("auto").suited(work).name == "numpy"


@pytest.mark.parametrize(
    ("spec", "shape", "gains"),
    [
        ("askf", (5000, 20), False),
        ("ahse", (60_000, 784), True),
        # Its kernel members, which would be the most work, are for fewer rows.
        (
            {"extends": "auto", "head": {"members": {"landmarks": None, "scaled-landmarks": None}}},
            (60_000, 20),
            True,
        ),
    ],
)
def test_a_card_that_is_slow_in_double_precision_gets_only_other_work(spec, shape, gains, monkeypatch):
    monkeypatch.setattr(CudaBackend, "absence", lambda _: None)
    monkeypatch.setattr(hardware, "_seconds_in_double", lambda backend: {"numpy": 1, "cuda": 2}[backend.name])
    assert hardware.backend_for_fit("auto", load_spec(spec), *shape).name == ("cuda" if gains else "numpy")
    assert hardware.backend_for_fit("cuda", load_spec(spec), *shape).name == "cuda"
    monkeypatch.setattr(hardware, "_seconds_in_double", lambda backend: {"numpy": 2, "cuda": 1}[backend.name])
    assert hardware.backend_for_fit("auto", load_spec(spec), *shape).name == "cuda"


def test_the_trial_in_double_precision_runs_on_the_device_and_waits_for_it():
    pretend_gpu.TRANSFERS.clear()
    assert hardware._seconds_in_double.__wrapped__(pretend_gpu.PretendGpu()) > 0
    assert pretend_gpu.TRANSFERS == [1500**2, 1500, 1500, 1500]


def test_the_report_names_the_backend_that_auto_took():
    eager = Classifier(backend={"use": "auto", "gpu_from": 1}).fit(*blobs())
    assert eager.report_["backend"] == ("cuda" if has_gpu else "numpy")


def test_a_card_that_torch_has_no_kernels_for_is_passed_over(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert load_backend("auto").suited(1e13).name == "numpy"
    assert "no kernel image" in CudaBackend().absence()


def test_a_map_learned_in_single_precision_takes_new_rows_in_double():
    X, y = blobs()
    spec = {
        "encoders": [{"use": "nystrom", "landmarks": 20, "precision": "single"}, "sparse-map"],
        "head": "ridge",
    }
    found = [Classifier(spec, backend=one, random_state=0).fit(X, y).predict(X) for one in ("numpy", "torch")]
    assert np.array_equal(*found)


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["askf", "svc", "bls"])
def test_a_models_arrays_go_up_once_and_leave_with_it(spec, pretend):
    X, new, y, _ = digits(100)
    model = Classifier(spec, {"calibrate": False}, random_state=0).fit(X, y)
    expected, before = model.decision_function(new[:1]), set(hardware._UPLOADED)
    model.set_params(backend="pretend").decision_function(new[1:2])
    first = sum(pretend_gpu.TRANSFERS)
    np.testing.assert_allclose(model.decision_function(new[:1]), expected, atol=1e-5)
    assert sum(pretend_gpu.TRANSFERS) - first < first / 5
    del model
    gc.collect()
    assert set(hardware._UPLOADED) <= before


def test_svc_takes_the_same_steps_on_a_device(device):
    X, y = blobs()
    ours, cpus = (Classifier("svc", {"calibrate": False}, backend=one).fit(X, y) for one in (device, "numpy"))
    np.testing.assert_allclose(ours.decision_function(X), cpus.decision_function(X), atol=1e-8)


def test_a_matrix_too_large_for_the_devices_eigensolver_goes_to_the_host(monkeypatch):
    monkeypatch.setattr(torch_backend, "_MOST_EIGH_ROWS", 3)
    monkeypatch.setattr(torch_backend.TorchBackend, "eigh", None)
    backend, matrix = pretend_gpu.PretendGpu(), np.cov(blobs()[0].T)
    values, vectors = backend.eigh(backend.asarray(matrix))
    np.testing.assert_allclose(backend.to_numpy(vectors * values @ vectors.T), matrix)
