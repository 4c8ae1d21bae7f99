"""The table that `predict` writes."""

from typing import Any

from spanfuse.errors import DataError
from spanfuse.estimators.classifier import Classifier
from spanfuse.estimators.regressor import Regressor


def prediction_table(
    model: Classifier | Regressor, X: Any, ids: Any, id_name: str, with_probabilities: bool
) -> list[tuple[Any, ...]]:
    """A header, and then the rows in the order given."""
    if with_probabilities and not isinstance(model, Classifier):
        raise DataError("--probabilities needs classes, and this model does regression.")
    columns = [] if ids is None else [[id_name, *ids]]
    predicted = model.predict(X).reshape(len(X), -1).T
    for at, values in enumerate(predicted):
        columns.append(["prediction" if len(predicted) == 1 else f"prediction_{at}", *values])
    if with_probabilities:
        pairs = zip(model.classes_, model.predict_proba(X).T.tolist(), strict=True)
        columns += [[f"probability_{label}", *values] for label, values in pairs]
    return list(zip(*columns, strict=True))
