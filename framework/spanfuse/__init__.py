"""Learn from small, wide or many-viewed data by building subspaces and fusing them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanfuse.data.pairwise import Dissimilarity, Similarity
    from spanfuse.data.views import Views
    from spanfuse.errors import SpanfuseError
    from spanfuse.estimators.classifier import Classifier
    from spanfuse.estimators.loading import load
    from spanfuse.estimators.regressor import Regressor

__all__ = ["Classifier", "Dissimilarity", "Regressor", "Similarity", "SpanfuseError", "Views", "load"]

# Imported on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "Classifier": "estimators.classifier",
    "Dissimilarity": "data.pairwise",
    "Regressor": "estimators.regressor",
    "Similarity": "data.pairwise",
    "SpanfuseError": "errors",
    "Views": "data.views",
    "load": "estimators.loading",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("spanfuse")
    if name not in _HOMES:
        raise AttributeError(f"module 'spanfuse' has no attribute {name!r}")
    return getattr(import_module(f"spanfuse.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
