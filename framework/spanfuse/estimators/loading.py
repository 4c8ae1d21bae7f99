"""Open a saved estimator."""

import os
from pathlib import Path

from spanfuse.errors import ModelFileError, SpecError
from spanfuse.estimators.classifier import Classifier
from spanfuse.estimators.hardware import usable_backend
from spanfuse.estimators.regressor import Regressor
from spanfuse.estimators.survival import Survival
from spanfuse.persistence.model_file import read_model

ESTIMATORS: dict[str, type[Classifier | Regressor | Survival]] = {
    one._task: one for one in (Classifier, Regressor, Survival)
}


def load(path: str | os.PathLike[str]) -> Classifier | Regressor | Survival:
    """Open a file written by `save`. No code is read from it.

    Parameters
    ----------
    path : path

    Returns
    -------
    Classifier, Regressor or Survival
        Its `spec` is the resolved one. It keeps its backend if this machine has that, and otherwise gets
        `numpy`.
    """
    settings, state = read_model(Path(path))
    try:
        cls = ESTIMATORS[state["model"].task]
        params = state["params"]
        try:
            usable_backend(params["backend"])
        except SpecError:
            params["backend"] = "numpy"
        return cls(settings, **params)._adopt(state["model"], settings)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} does not hold a whole model ({error}). Save it again.") from error
