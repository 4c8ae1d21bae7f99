"""Clusters of rows, from any mix of views."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.notes import warn
from spanfuse.core.progress import Progress
from spanfuse.data.absence import absent_rows
from spanfuse.data.batches import associate, find_batches
from spanfuse.data.intake import as_views
from spanfuse.data.streams import is_stream
from spanfuse.data.targets import as_groups, warn_if_reordered
from spanfuse.data.views import Views, given_data
from spanfuse.errors import DataError, SpecError
from spanfuse.estimators.blame import blames_file
from spanfuse.estimators.cluster_tables import ClusterTables
from spanfuse.estimators.model import Model
from spanfuse.estimators.runner import SpecSource
from spanfuse.estimators.unlabelled import UnlabelledEstimator
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.frame_attrs import carried_sites
from spanfuse.specs.build import load_backend
from spanfuse.tasks.base import Target, Task
from spanfuse.tasks.registry import CLUSTERING

_LEAST_SHARE, _CHANCE = 0.25, 0.001


class Clusterer(ClusterMixin, UnlabelledEstimator):  # type: ignore[misc]
    """A scikit-learn clusterer of tables, similarities and sequences, some of which rows may lack.

    Parameters
    ----------
    spec : str, path or dict
        "fused-graph", or any spec whose head does clustering.
    overrides : dict, optional
        Settings by path, as in `Classifier`.
    n_clusters : int, optional
        Without it, "fused-graph" chooses the number. It takes 1, and warns, if the data shows no clusters.
    random_state, backend, verbose
        As in `Classifier`.

    Attributes
    ----------
    labels_ : array
        Each training row's cluster, from 0.
    certainty_ : array
        Each training row's membership in that cluster, up to 1.
    n_clusters_ : int
        The number of clusters found.
    report_ : dict
        The resolved spec, and what its parts found.

    Examples
    --------
    >>> from spanfuse import Clusterer, read
    >>> data = read("wine", views={"chemistry": "1-9", "colour": "10-13"})
    >>> Clusterer(random_state=0).fit(data.X).n_clusters_
    3
    """

    _task: ClassVar[Task] = CLUSTERING
    _count, _spare_rows = "n_clusters", 0

    def __init__(
        self,
        spec: SpecSource = "fused-graph",
        overrides: Mapping[str, Any] | None = None,
        *,
        n_clusters: int | None = None,
        random_state: Any = None,
        backend: str | Mapping[str, Any] = "numpy",
        verbose: bool | Progress | None = None,
    ) -> None:
        super().__init__(spec, overrides, random_state=random_state, backend=backend, verbose=verbose)
        self.n_clusters = n_clusters

    def fit(self, X: Any, y: Any = None, sites: Any = None) -> Self:
        """Find the clusters, and warn if they follow a site, a batch, or the views that rows lack.

        Parameters
        ----------
        X : array, DataFrame, Views, Similarity, Dissimilarity or Sequences
            Or what `read` returned, which brings its own sites, and whose test rows are left out.
        y
            Ignored.
        sites : array, optional
            Each row's hospital, study or batch. Only the warning uses it.

        Returns
        -------
        self
        """
        suspects = _list_suspects(X, sites)
        self._fit_rows(X)
        labels = pd.Series(self.labels_).astype(str)
        for what, values in suspects.items():
            grouping = pd.Series(np.asarray(values)).astype("category")
            # Both ways, since clusters may split each site, or gather several.
            share, p_value = max(associate(labels, grouping), associate(grouping, labels))
            if share >= _LEAST_SHARE and p_value < _CHANCE:
                warn(
                    f"The clusters follow {what}: the one accounts for {share:.0%} of the other. They may "
                    "show how the samples were measured, and not how they differ."
                )
        return self

    def fit_predict(self, X: Any, y: Any = None, sites: Any = None) -> Ints:
        """Fit, and return each row's cluster. Under a fixed split, the test rows are assigned as new ones."""
        self.fit(X, y, sites)
        return np.asarray(
            self.predict(X) if isinstance(X, Dataset) and X.is_test is not None else self.labels_
        )

    @blames_file
    def predict(self, X: Any) -> Ints:
        """Each row's cluster, from whichever views it has. The training rows get their `labels_`."""
        return np.asarray(self._scores(X).argmax(axis=1))

    @blames_file
    def memberships(self, X: Any) -> Floats:
        """Each row's membership in each cluster. They add up to 1, and are not calibrated probabilities."""
        return self._scores(X)

    def agreement(self) -> pd.Series:
        """How far each view bears the clusters out.

        Returns
        -------
        Series
            By view, the adjusted Rand index between the clusters and the rows' assignment from that view
            alone: 1 if they are the same, and near 0 if the view has nothing to do with them. With one
            cluster it is NaN.
        """
        check_is_fitted(self)
        found = pd.Series(self._tables.agreement, name="agreement").rename_axis("view")
        return found if self.n_clusters_ > 1 else found * np.nan

    def markers(self, top: int | None = 10) -> pd.DataFrame:
        """The columns that set each cluster apart. They have no p-values, since they made the clusters.

        Parameters
        ----------
        top : int or None
            How many columns to list for each cluster. None lists all.

        Returns
        -------
        DataFrame
            With the `cluster`, `view` and `column`, the `mean` in the cluster and `elsewhere`, and the
            `effect`, which is Cohen's d between the two. The largest effects in size come first.
        """
        check_is_fitted(self)
        if not self._model.schema.tables:
            raise SpecError("Markers are columns of tables, and this model has none.")
        if top is not None and top < 1:
            raise DataError(f"top must be at least 1, or None; got {top!r}.")
        labels = self._model.schema.column_labels()
        contrasts = np.concatenate(list(self._tables.contrasts.values()), axis=2)
        rows = [
            (cluster, *labels[at], *contrasts[:, cluster, at])
            for cluster, effects in enumerate(contrasts[2])
            for at in np.argsort(-np.abs(effects), kind="stable")[:top]
            if not np.isnan(effects[at])
        ]
        return pd.DataFrame(rows, columns=["cluster", "view", "column", "mean", "elsewhere", "effect"])

    def stability(self) -> pd.DataFrame:
        """The evidence by which the number of clusters was chosen.

        Returns
        -------
        DataFrame
            By `n_clusters`: the `stability`, which is the mean adjusted Rand index under resampling; the
            `separation`, which is how many times less the graph crosses between the clusters than in a
            Gaussian cloud of the same shape; and whether that `is_significant`.
        """
        check_is_fitted(self)
        if not self.report_.get("candidates"):
            raise SpecError(
                "This model compared no numbers of clusters: it was given one, or had too few rows."
            )
        return pd.DataFrame(self.report_["candidates"]).set_index("n_clusters")

    @property
    def _tables(self) -> ClusterTables:
        assert self._model.clusters is not None
        return self._model.clusters

    def _describe(self, model: Model, x: Views, y: Target, values: NDArray[Any]) -> Model:
        tables = ClusterTables.measure(model.schema, model.fitted, x, load_backend("numpy"))
        return replace(model, clusters=tables)

    def _target_attributes(self, model: Model) -> dict[str, Any]:
        if model.clusters is None:
            return {}
        shares = model.clusters.memberships
        return {
            "labels_": shares.argmax(axis=1),
            "certainty_": shares.max(axis=1),
            "n_clusters_": shares.shape[1],
        }


def _list_suspects(X: Any, sites: Any) -> dict[str, Any]:
    """Return, under their names in prose, the groupings of the training rows that are no subtypes."""
    if isinstance(X, Dataset):
        sites = X.extras(X.training_rows).get("sites") if sites is None else sites
        X = X.training_views
    if is_stream(X):
        return {} if sites is None else {"the site": as_groups(sites, len(sites), "sites")}
    x, sites = as_views(X), carried_sites(X) if sites is None else sites
    warn_if_reordered(None, x, sites=sites)
    batches = (find_batches(given_data(view)) for _, view in x.items())
    found: dict[str, Any] = {f"the column {name!r}": one for own in batches for name, one in own.items()}
    found |= {f"the absence of the view {name!r}": absent_rows(view) for name, view in x.items()}
    return found | ({} if sites is None else {"the site": as_groups(sites, len(x), "sites")})
