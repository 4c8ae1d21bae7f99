"""Warning filters and other libraries' logs are left as they were found."""

import logging
import warnings
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest

from samples import blobs
from spanfuse import Classifier, tune
from spanfuse.api import silence_logs, silence_warnings


@pytest.mark.parametrize("other", [lambda: silence_warnings("one"), warnings.catch_warnings])
def test_blocks_may_overlap_as_those_of_two_threads_do(other):
    before, first, second = list(warnings.filters), silence_warnings("one"), other()
    first.__enter__()
    second.__enter__()
    warnings.warn("one is silenced", stacklevel=1)
    with pytest.raises(UserWarning, match="two"):
        warnings.warn("two is not", stacklevel=1)
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert warnings.filters == before


def test_only_this_threads_logs_are_dropped(caplog):
    log = logging.getLogger("library").warning
    with silence_logs("library"), ThreadPoolExecutor(1) as pool:
        log("ours")
        pool.submit(log, "theirs").result()
    log("later")
    assert caplog.messages == ["theirs", "later"]


def test_conic_fits_in_threads_leave_the_filters():
    def fit(_):
        Classifier("svc", {"head.solver": "clarabel", "head.C": 1}).fit(*blobs(30))

    fit(0)
    before = list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fit, range(12)))
    assert warnings.filters == before


def test_tuning_is_silent_and_leaves_optunas_verbosity(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("optuna"), "propagate", True)
    with caplog.at_level(logging.INFO, "optuna"):
        tune("svc", *blobs(40), trials=2)
        assert optuna.logging.get_verbosity() == logging.INFO
    assert not caplog.messages
