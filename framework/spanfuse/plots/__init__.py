"""The plots of `spanfuse explain`. Each takes a fitted model, and returns a Matplotlib figure."""

from spanfuse.plots.absence import absent_views
from spanfuse.plots.learned import anchors, burnt_columns, priorities, rounds, sizes, spectrum, training_curve
from spanfuse.plots.prediction import terms
from spanfuse.plots.tested import confusion, robustness
from spanfuse.plots.unlabelled import factor_scores, imputation, loadings, markers, variance_explained

__all__ = [
    "absent_views",
    "anchors",
    "burnt_columns",
    "confusion",
    "factor_scores",
    "imputation",
    "loadings",
    "markers",
    "priorities",
    "robustness",
    "rounds",
    "sizes",
    "spectrum",
    "terms",
    "training_curve",
    "variance_explained",
]
