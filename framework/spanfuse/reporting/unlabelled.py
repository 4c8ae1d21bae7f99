"""The report on a model of factors or of clusters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from spanfuse.estimators.clusterer import Clusterer
from spanfuse.estimators.factors import Factors
from spanfuse.plots import unlabelled as plots
from spanfuse.reporting.block import Block, as_table
from spanfuse.specs.build import load_spec
from spanfuse.specs.writing import as_yaml


def describe_unlabelled(model: Any, X: Any) -> dict[str, Any]:
    """Return what the page's template is filled with. `X` may have rows to draw."""
    check_is_fitted(model)
    spec, is_factors = load_spec(model._settings), isinstance(model, Factors)
    steps = ", then by ".join(
        part.in_prose or f"`{part.name}`" for _, part in spec.parts() if part.name != "features"
    )
    return {
        "blocks": list(_on_factors(model, X) if is_factors else _on_clusters(model, X)),
        "facts": [["task", str(model._task)], ["views", ", ".join(model._model.schema.views)]],
        "settings": as_yaml(spec),
        "methods": f"The {'factors' if is_factors else 'clusters'} were found by {steps}.",
    }


def on_variance(model: Factors) -> Block:
    shares = model.variance_explained()
    caption = (
        "Each factor counts for what it adds to those before it. One with a share in several views is shared."
    )
    totals = shares.sum(axis=1).rename("explained by all the factors").reset_index()
    return Block("Variance explained", caption, plots.variance_explained(model), [as_table(totals)])


def _on_factors(model: Factors, X: Any) -> Iterator[Block]:
    yield on_variance(model)
    if model._model.schema.tables:
        yield Block("Loadings", "The largest in size, for the leading factors.", plots.loadings(model, 6))
    if X is not None:
        yield Block(
            "The samples", "The given rows in the two leading factors.", plots.factor_scores(model, X)
        )


def _on_clusters(model: Clusterer, X: Any) -> Iterator[Block]:
    sizes = pd.Series(model.certainty_).groupby(model.labels_).agg(["size", "mean"])
    table = sizes.set_axis(["training rows", "mean certainty"], axis=1).rename_axis("cluster")
    if X is not None:
        table["given rows"] = np.bincount(model.predict(X), minlength=model.n_clusters_)[table.index]
    lead = f"There are {model.n_clusters_} clusters." if model.n_clusters_ > 1 else "No clusters were found."
    caption = "A row's certainty is its membership in its own cluster."
    yield Block("The clusters", caption, tables=[as_table(table.reset_index())], lead=lead)
    if model.report_.get("candidates"):
        caption = "Stability is the mean adjusted Rand index under resampling. Separation is how many times "
        caption += "less the graph crosses between clusters than in a Gaussian cloud of the same shape."
        yield Block("Their number", caption, tables=[as_table(model.stability().reset_index())])
    if model.n_clusters_ > 1:
        caption = "The adjusted Rand index between the clusters and the rows' assignment from one view alone."
        yield Block("The views' agreement", caption, tables=[as_table(model.agreement().reset_index())])
    if model.n_clusters_ > 1 and model._model.schema.tables and len(markers := model.markers()):
        caption = (
            "Each cluster against the other rows. The columns made the clusters, so they have no p-values."
        )
        yield Block("Markers", caption, plots.markers(model), [as_table(markers)])
