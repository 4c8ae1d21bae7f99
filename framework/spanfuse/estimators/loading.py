"""Open a saved estimator."""

import os
from pathlib import Path

from spanfuse.errors import ModelFileError
from spanfuse.estimators.classifier import Classifier
from spanfuse.estimators.regressor import Regressor
from spanfuse.files.model_file import read_model


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Open a file written by `save`. No code is read from it, and its `spec` is the resolved one."""
    settings, state = read_model(Path(path))
    try:
        cls = Regressor if state["model"].classes is None else Classifier
        return cls(settings, **state["params"])._adopt(state["model"], settings)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} does not hold a whole model ({error}). Save it again.") from error
