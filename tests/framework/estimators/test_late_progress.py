"""The line of progress that appears unasked."""

import io
import sys

import pytest

from samples import blobs
from spanfuse import Classifier, evaluate
from spanfuse.core import progress

X, Y = blobs(60)


def shown(monkeypatch, job, patience=0, is_terminal=True):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", screen)
        patch.setattr(progress, "_PATIENCE", patience)
        patch.setattr(progress, "_PAUSE", 0)
        job()
    return screen.getvalue()


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda: Classifier().fit(X, Y), "search, folds 2/3"),
        (lambda: evaluate("svc", X, Y), "svc 4/5"),
        (lambda: Classifier("svc").fit(X, Y).importance(X, Y), "importance 20/20"),
    ],
)
def test_long_work_shows_one_line_and_wipes_it(job, words, monkeypatch):
    text = shown(monkeypatch, job)
    assert words in text
    assert "\n" not in text
    assert text.split("\r")[-2].isspace()


def test_quick_work_logs_and_those_who_said_no_get_nothing(monkeypatch):
    assert not shown(monkeypatch, lambda: Classifier().fit(X, Y), patience=1000)
    assert not shown(monkeypatch, lambda: Classifier().fit(X, Y), is_terminal=False)
    assert not shown(monkeypatch, lambda: evaluate("askf", X, Y, verbose=False))
