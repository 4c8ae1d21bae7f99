"""Files of every format open whole: with their sets, curves, refits and the facts of their study."""

import json

import numpy as np
import pandas as pd
import pytest

from samples import ROOT
from spanfuse import Survival, Views, load

FIXTURES = ROOT / "tests" / "fixtures"
pytestmark = pytest.mark.filterwarnings("ignore:New rows lack views")


def study():
    """The rows that the files were fitted on, from numbers that are the same on every machine."""
    a, b = np.sin(np.arange(240.0) ** 2).reshape(2, 60, 2).round(3)
    signal = a[:, 0] + b[:, 0] + np.cos(np.arange(60.0) ** 2).round(3) / 2
    grade = pd.Categorical.from_codes(np.digitize(signal, [-0.5, 0.5]), ["low", "mid", "high"], ordered=True)
    follow_up = {
        "time": np.exp(-signal).round(2),
        "event": np.arange(60) % 4 > 0,
        "stratum": np.arange(60) % 2,
    }
    return Views(a=a, b=b), grade, np.arange(60) // 2, pd.DataFrame(follow_up)


def outputs(model):
    new = study()[0][:8]
    if isinstance(model, Survival):
        return np.c_[model.predict(new), model.predict_survival_function(new, [0.5, 2], strata=[0, 1] * 4)]
    return np.c_[
        model.predict_proba(new), model.predict_set(new, 0.7), model.predict_set(new, 0.7, by_class=True)
    ]


@pytest.mark.parametrize("name", ["grouped", "strata"])
@pytest.mark.parametrize("number", [1, 2])
def test_a_file_predicts_as_it_did_also_once_saved_again(number, name, tmp_path):
    expected = json.loads((FIXTURES / f"format-{number}-study.json").read_text())[name]
    load(FIXTURES / f"format-{number}-{name}.spanfuse").save(tmp_path / "m")
    for model in (load(FIXTURES / f"format-{number}-{name}.spanfuse"), load(tmp_path / "m")):
        np.testing.assert_allclose(outputs(model), expected, atol=1e-7)
        assert len(model.predict(study()[0].only(["a"]))) == 60
        facts = model._model.study
        found = facts.grouped_by, facts.order, facts.strata
        assert found == (
            ("groups", ("low", "mid", "high"), ()) if name == "grouped" else (None, None, ("0", "1"))
        )
