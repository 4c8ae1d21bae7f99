"""Learn from small, wide or many-viewed data by building subspaces and fusing them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanfuse.data.pairwise import Dissimilarity, Similarity
    from spanfuse.data.sequences import Sequences
    from spanfuse.data.views import Views
    from spanfuse.errors import SpanfuseError
    from spanfuse.estimators.classifier import Classifier
    from spanfuse.estimators.clusterer import Clusterer
    from spanfuse.estimators.factors import Factors
    from spanfuse.estimators.loading import load
    from spanfuse.estimators.regressor import Regressor
    from spanfuse.estimators.survival import Survival
    from spanfuse.evaluation.cohort import describe_cohort
    from spanfuse.evaluation.evaluating import evaluate
    from spanfuse.evaluation.stability import stable_features
    from spanfuse.experiments.running import run_experiment
    from spanfuse.exploring.page import explore
    from spanfuse.io.reading import read
    from spanfuse.reporting.report import report
    from spanfuse.tuning.tuning import tune

__all__ = [
    "Classifier",
    "Clusterer",
    "Dissimilarity",
    "Factors",
    "Regressor",
    "Sequences",
    "Similarity",
    "SpanfuseError",
    "Survival",
    "Views",
    "describe_cohort",
    "evaluate",
    "explore",
    "load",
    "read",
    "report",
    "run_experiment",
    "stable_features",
    "tune",
]

# Imported on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "Classifier": "estimators.classifier",
    "Clusterer": "estimators.clusterer",
    "Dissimilarity": "data.pairwise",
    "Factors": "estimators.factors",
    "Regressor": "estimators.regressor",
    "Sequences": "data.sequences",
    "Similarity": "data.pairwise",
    "SpanfuseError": "errors",
    "Survival": "estimators.survival",
    "Views": "data.views",
    "load": "estimators.loading",
    "describe_cohort": "evaluation.cohort",
    "evaluate": "evaluation.evaluating",
    "explore": "exploring.page",
    "read": "io.reading",
    "report": "reporting.report",
    "run_experiment": "experiments.running",
    "stable_features": "evaluation.stability",
    "tune": "tuning.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("spanfuse")
    if name not in _HOMES:
        raise AttributeError(f"module 'spanfuse' has no attribute {name!r}")
    return getattr(import_module(f"spanfuse.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
