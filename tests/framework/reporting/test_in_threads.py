import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import pytest

from samples import blobs
from spanfuse import Classifier, report


@pytest.mark.slow
def test_reports_in_threads_leave_the_settings_of_the_process(tmp_path):
    X, y = blobs(60)
    model = Classifier("svc").fit(X[::2], y[::2])

    def write(at):
        report(model, X[1::2], y[1::2]).save(tmp_path / f"{at}.html")

    def read_settings():
        return list(warnings.filters), mpl.rcParams["svg.fonttype"], mpl.rcParams["svg.hashsalt"]

    write(0)
    before = read_settings()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert read_settings() == before
