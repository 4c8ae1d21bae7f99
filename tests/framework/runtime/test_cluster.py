"""On a real cluster of worker processes on loopback, against the same work done here."""

import json
import os
import signal
import socket
import warnings
from contextlib import contextmanager
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from pretend_gpu import PretendGpu
from samples import blobs, wine
from spanfuse import Classifier, Regressor
from spanfuse.api import DataError, cluster_threads, spread
from spanfuse.estimators import passes

# Dask leaves sockets to the garbage collector.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"),
]

X, Y = blobs(3000, spread=4)
SMALL = {"encoders.enhance.width": 80, "head.sample": 500}


@contextmanager
def started(n_workers, threads):
    import dask

    # Without Dask's own limits, so that ours are what is tested.
    variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "2")
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ": variables}),
        pytest.MonkeyPatch.context() as patch,
    ):
        # For the cluster's whole life: Dask writes them into this process whenever it restarts a worker.
        for name in variables:
            patch.setenv(name, "2")
        with LocalCluster(
            n_workers=n_workers, threads_per_worker=threads, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster:
            yield cluster


@pytest.fixture(scope="module", params=[(2, 1), (1, 3)], ids=["two workers", "three threads"])
def cluster(request):
    with started(*request.param) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def short_jobs(monkeypatch):
    monkeypatch.setattr(passes, "_FEWEST_JOB_ROWS", 400)


def counted_tasks(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.parametrize(
    ("spec", "overrides", "n_jobs"),
    [
        ("askf", {}, 3),
        ("path", {"calibrate": False, "head.rounds": 4, "head.stop": None}, 4),
        ("ahse", {}, 4),
        ("auto", {}, 5),
    ],
)
def test_calibration_folds_and_members_are_spread(cluster, spec, overrides, n_jobs):
    rows, new, y, _ = wine()
    model = Classifier(spec, overrides, random_state=0)
    expected = model.fit(rows, y).predict_proba(new)
    with Client(cluster) as client:
        before = counted_tasks(client)
        np.testing.assert_allclose(model.fit(rows, y).predict_proba(new), expected, atol=1e-7)
        assert counted_tasks(client) - before >= n_jobs


@pytest.mark.parametrize("only_in", [None, os.getpid()], ids=["workers with a device", "workers without"])
def test_a_devices_arrays_travel_as_the_hosts(cluster, only_in):
    rows, new, y, _ = wine()
    backend, stream = PretendGpu(only_in=only_in), da.from_array(X, (370, 4))
    cases = [(spec, {}, (rows, y), new) for spec in ("svc", "ahse", "auto")] + [
        ("bls", SMALL, (stream, Y), X)
    ]
    for spec, overrides, data, unseen in cases:
        expected = Classifier(spec, overrides, random_state=0).fit(*data).predict_proba(unseen)
        with Client(cluster) as client:
            before = counted_tasks(client)
            model = Classifier(spec, overrides, backend=backend, random_state=0).fit(*data)
            assert counted_tasks(client) > before
        np.testing.assert_allclose(model.predict_proba(unseen), expected, atol=0.03)


def test_evaluate_gives_the_local_table(cluster, run):
    Path("mine.yaml").write_text("extends: svc")
    command = "evaluate askf,mine.yaml wine --view a=1-6 --by-view --vary head.C=0.1,1 --cv 3 --json"
    here, there = (
        json.loads(run(command + more).out) for more in ("", f" --scheduler {cluster.scheduler_address}")
    )
    assert [one | {"fit_seconds": 0} for one in there] == [one | {"fit_seconds": 0} for one in here]


def test_tune_gives_the_local_trials(cluster, run):
    Path("mine.yaml").write_text("extends: svc\nhead: {C: 0.1}")
    command = "tune mine.yaml wine --cv 2 --trials 17 --json --study"
    here = json.loads(run(f"{command} here").out)
    run(f"{command} there --trials 7 --scheduler {cluster.scheduler_address}")
    with Client(cluster) as client:
        before = counted_tasks(client)
        assert json.loads(run(f"{command} there").out) == here | {"study": "there"}
        assert counted_tasks(client) - before >= 20


def test_gram_blocks_are_summed_over_arrays_frames_and_folders(cluster, tmp_path, run):
    np.save(tmp_path / "x.npy", X)
    model, frame = Classifier("bls", SMALL, random_state=0), pd.DataFrame(X, columns=list("abcd")).assign(y=Y)
    expected = model.fit(np.load(tmp_path / "x.npy", mmap_mode="r"), Y).predict_proba(X)
    array, parts = da.from_array(X, (370, 3)), dd.from_pandas(frame, npartitions=5)
    np.testing.assert_allclose(model.fit(array, Y).predict_proba(array), expected, atol=1e-7)
    with Client(cluster) as client:
        parts.to_parquet(tmp_path / "rows")
        for data in [
            (array, da.from_array(Y, 1000)),
            (array[array[:, 0] < 1e9], Y),
            (parts, "y"),
            (parts[list("abcd")], parts["y"]),
            (tmp_path / "rows", "y"),
        ]:
            before = counted_tasks(client)
            np.testing.assert_allclose(model.fit(*data).predict_proba(data[0]), expected, atol=1e-7)
            assert counted_tasks(client) - before > 10


def test_a_worker_that_is_killed_part_way_changes_nothing(tmp_path):
    def dying(block, block_id=None):
        """The first read of a block is for the sample, and the second for the sums."""
        if block_id[0] == 5:
            with (tmp_path / "reads").open("a") as file:
                file.write("x")
            if (tmp_path / "reads").read_text() == "xx":
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    array, model = da.from_array(X, (400, 4)), Regressor("bls", SMALL, random_state=0)
    expected = model.fit(array, X[:, 0] ** 2).predict(X)
    with started(2, 1) as cluster, Client(cluster):
        model.fit(array.map_blocks(dying, meta=X[:0]), X[:, 0] ** 2)
    assert (tmp_path / "reads").read_text() == "xxx"
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-6)


def test_a_job_has_one_thread_and_spreads_nothing_further(cluster):
    def look(_):
        import joblib

        return (
            os.getpid(),
            {pool["num_threads"] for pool in threadpool_info()},
            cluster_threads(),
            joblib.effective_n_jobs(-1),
        )

    with Client(cluster) as client:
        seen = spread(look, [(at,) for at in range(6)])
        outside = client.run(lambda: max(pool["num_threads"] for pool in threadpool_info()))
    assert all(pid != os.getpid() and rest == [{1}, 0, 1] for pid, *rest in seen)
    assert set(outside.values()) == {min(2, os.cpu_count())}


def test_a_workers_errors_and_warnings_reach_the_caller(cluster):
    with Client(cluster):
        with pytest.warns(ConvergenceWarning, match="far away"):
            spread(lambda: warnings.warn("far away", ConvergenceWarning, stacklevel=1), [()])
        with pytest.raises(DataError, match=r"row 2,000 as row 0.*NaN.*row 7"):
            Classifier("bls", SMALL).fit(da.from_array(X, 500), np.where(np.arange(3000) == 2007, np.nan, Y))


def test_an_address_without_a_scheduler_is_a_message(run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        command = f"evaluate svc iris --scheduler tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "no Dask scheduler answers" in run(command, 2).err


def test_a_fit_inside_joblibs_task_does_not_wait_for_jobs_of_its_own(cluster):
    search = GridSearchCV(Classifier("svc", random_state=0), {"head__C": [1, 10]}, cv=3, error_score="raise")
    here = search.fit(X[:90], Y[:90]).cv_results_["mean_test_score"]
    with Client(cluster) as client, joblib.parallel_config(backend="dask"):
        assert client.submit(cluster_threads).result() == 0
        there = search.set_params(n_jobs=-1).fit(X[:90], Y[:90]).cv_results_["mean_test_score"]
    np.testing.assert_array_equal(there, here)
