import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

from spanfuse import read
from spanfuse.api import DataError, DataWarning, note, option, spread, warn
from spanfuse.core.notes import collected, shown_by
from spanfuse.errors import options_as_flags

TABLE = pd.DataFrame({"a": np.arange(20) % 7 / 2, "b": np.arange(20) % 3, "kind": ["u", "v"] * 10})


@pytest.mark.parametrize(
    ("given", "flag", "argument"),
    [
        (("skip_lines",), "--skip-lines", "`skip_lines`"),
        (("data",), "DATA", "`data`"),
        (("header", False), "--no-header", "`header=False`"),
        (("cv", "loo"), "--cv loo", "`cv='loo'`"),
        (("views", {"my rna": "FILE"}), "--view 'my rna=FILE'", "`views={'my rna': 'FILE'}`"),
        (("relabel", {"-1": None}), "--relabel=-1=", "`relabel={'-1': None}`"),
    ],
)
def test_an_option_is_a_flag_under_a_command_and_an_argument_in_python(given, flag, argument):
    with options_as_flags():
        assert option(*given) == flag
    assert option(*given) == argument


def test_the_names_of_files_and_columns_are_never_reworded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.rename(columns={"b": "my --seed"}).to_csv("DATA.csv", index=False, sep=";")
    with pytest.raises(DataError, match=r"^DATA\.csv .*'my --seed'"):
        read("DATA.csv", target="nope")
    assert "DATA.csv: semicolons separate the columns (`separator`)" in read("DATA.csv").notes


def test_a_file_named_warning_gives_notes_like_any_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("warning", index=False, sep=";")
    with warnings.catch_warnings(action="error"):
        first = read("warning").notes[0]
    assert (first.level, first) == ("note", "warning: semicolons separate the columns (`separator`)")


def test_each_message_is_kept_and_raised_once_and_survives_pickling():
    def say_twice():
        for _ in range(2):
            note("assumed")
            warn("doubtful")

    with collected() as notes, pytest.warns(DataWarning) as raised:
        say_twice()
    assert notes == ["assumed", "warning: doubtful"]
    assert [(str(one.message), one.filename) for one in raised] == [("doubtful", __file__)]
    copies = pickle.loads(pickle.dumps(notes))
    assert copies == notes
    assert [(one.level, one.text) for one in copies] == [("note", "assumed"), ("warning", "doubtful")]


@pytest.mark.slow
@pytest.mark.filterwarnings("always::spanfuse.errors.DataWarning")
def test_a_job_on_a_cluster_words_options_as_its_caller_does():
    from distributed import Client

    def complain():
        warn(f"give {option('groups')}")
        return option("views")

    shown = []
    with Client(processes=False, n_workers=1, dashboard_address=None):
        with options_as_flags(), shown_by(shown.append):
            assert spread(complain, [()]) == ["--view"]
        with pytest.warns(DataWarning, match="give `groups`"):
            assert spread(complain, [()]) == ["`views`"]
    assert shown == ["warning: give --groups"]
