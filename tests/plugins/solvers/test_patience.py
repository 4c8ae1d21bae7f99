import numpy as np
import pytest

from spanfuse.api import Context, SpecError
from spanfuse.problems import Examples, Training
from spanfuse.specs.build import load_backend
from spanfuse_plugins.solvers.neural.lightning import Lightning


@pytest.mark.parametrize("settings", [{"patience": 1}, {"validation": True}])
def test_early_stopping_without_validation_rows_is_refused(settings):
    rows = Examples(np.ones((4, 1)), np.ones((4, 1)), np.ones(4))
    problem = Training(lambda arrays, x, xp: x @ arrays["w"], {"w": np.zeros((1, 1))}, {}, "squared", rows)
    with pytest.raises(SpecError, match="hold_out_from: 0"):
        Lightning(**settings).solve(problem, Context(load_backend("numpy")))
