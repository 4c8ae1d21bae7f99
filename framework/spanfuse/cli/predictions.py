"""The table that `predict` writes."""

from typing import Any

from spanfuse.cli.data.new_rows import NewRows
from spanfuse.errors import DataError
from spanfuse.estimators.classifier import Classifier
from spanfuse.estimators.regressor import Regressor


def prediction_table(
    model: Classifier | Regressor, new: NewRows, with_probabilities: bool
) -> list[tuple[Any, ...]]:
    """A header, and then the rows in the order given."""
    if with_probabilities and not isinstance(model, Classifier):
        raise DataError("--probabilities needs classes, and this model does regression.")
    columns = [] if new.ids is None else [[new.id_name, *new.ids]]
    predicted = model.predict(new.X).reshape(len(new.X), -1).T
    for at, values in enumerate(predicted):
        columns.append(["prediction" if len(predicted) == 1 else f"prediction_{at}", *values])
    if with_probabilities:
        pairs = zip(model.classes_, model.predict_proba(new.X).T.tolist(), strict=True)
        columns += [[f"probability_{label}", *values] for label, values in pairs]
    return list(zip(*columns, strict=True))
