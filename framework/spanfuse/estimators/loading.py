"""Open a saved estimator."""

import os
from pathlib import Path
from typing import Any

from spanfuse.core.fitted import held
from spanfuse.data.cleaning import TableColumns
from spanfuse.errors import ModelFileError, SpecError
from spanfuse.estimators.classifier import Classifier
from spanfuse.estimators.clusterer import Clusterer
from spanfuse.estimators.factors import Factors
from spanfuse.estimators.hardware import usable_backend
from spanfuse.estimators.model import Model
from spanfuse.estimators.regressor import Regressor
from spanfuse.estimators.survival import Survival
from spanfuse.persistence.model_file import check_sizes, read_model

ESTIMATORS: dict[str, Any] = {one._task: one for one in (Classifier, Regressor, Survival, Factors, Clusterer)}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by `save`. No code is read from it.

    Parameters
    ----------
    path : path

    Returns
    -------
    Classifier, Regressor, Survival, Factors or Clusterer
        Its `spec` is the resolved one. It keeps its backend if this machine has that, and otherwise gets
        `numpy`.
    """
    settings, state = read_model(Path(path))
    try:
        model, params = state["model"], state["params"]
        _check_whole(Path(path), model, settings)
        try:
            usable_backend(params["backend"])
        except SpecError:
            params["backend"] = "numpy"
        estimator = ESTIMATORS[model.task.family](settings, **params)._adopt(model, settings)
    except Exception as error:  # the parts' reports fail on malformed state in any way
        raise ModelFileError(f"{path} does not hold a whole model ({error}). Save it again.") from error
    estimator._file = os.fspath(path)
    return estimator


def _check_whole(path: Path, model: object, settings: object) -> None:
    if not (isinstance(model, Model) and isinstance(settings, dict)):
        raise TypeError("it lacks the fitted state or the spec")
    # A resolved spec names no other file.
    if "extends" in settings or not {"head", "calibrate"} <= settings.keys():
        raise ValueError("its spec is not written out")
    widths = [table.width for table in held(model.schema, TableColumns)]
    check_sizes(path, [model.n_features, *widths, *model.fitted.widths.values()])
