"""Factors of several views, without a target."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.progress import Progress
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.frames import convert_table
from spanfuse.data.intake import ONLY_VIEW, as_views
from spanfuse.data.views import Views, given_data
from spanfuse.errors import SpecError
from spanfuse.estimators.blame import blames_file
from spanfuse.estimators.factor_tables import FactorTables, before_factors, join_others, project
from spanfuse.estimators.linear_parts import find_loadings, name_factors
from spanfuse.estimators.model import Model
from spanfuse.estimators.runner import SpecSource
from spanfuse.estimators.unlabelled import UnlabelledEstimator
from spanfuse.inputs.dataset import Dataset
from spanfuse.specs.build import load_backend
from spanfuse.tasks.base import Target, Task
from spanfuse.tasks.registry import FACTORING


class Factors(TransformerMixin, UnlabelledEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that finds the factors behind one or several views, without a target.

    Parameters
    ----------
    spec : str, path or dict
        "factors" (group factor analysis), "cca", "sparse-cca", "kernel-factors", or any spec without a head.
    overrides : dict, optional
        Settings by path, as in `Classifier`.
    n_components : int, optional
        The number of factors, which is a setting of the spec's last encoder. "factors" otherwise chooses it.
    random_state, backend, verbose
        As in `Classifier`.

    Attributes
    ----------
    n_components_ : int
        The number of factors found.
    report_ : dict
        The resolved spec, and what its parts found.

    Examples
    --------
    >>> from spanfuse import Factors, read
    >>> data = read("wine", views={"chemistry": "1-9", "colour": "10-13"})
    >>> factors = Factors(n_components=2).fit(data.X)
    >>> factors.transform(data.X).shape, factors.variance_explained().shape
    ((178, 2), (2, 2))
    """

    _task: ClassVar[Task] = FACTORING
    _count, _spare_rows = "n_components", 1

    def __init__(
        self,
        spec: SpecSource = "factors",
        overrides: Mapping[str, Any] | None = None,
        *,
        n_components: int | None = None,
        random_state: Any = None,
        backend: str | Mapping[str, Any] = "numpy",
        verbose: bool | Progress | None = None,
    ) -> None:
        super().__init__(spec, overrides, random_state=random_state, backend=backend, verbose=verbose)
        self.n_components = n_components

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the factors of `X`, and return the estimator. `y` is ignored.

        `X` is a table, a matrix, `Views`, or what `read` returned, whose test rows are left out.
        """
        return self._fit_rows(X)

    @blames_file
    def transform(self, X: Any) -> Floats:
        """Each row's factors, from whichever views it has. Rows are placed one by one."""
        return self._scores(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The factors' names, from `factor_1` on."""
        check_is_fitted(self)
        return np.array(name_factors(self.n_components_), dtype=object)

    def variance_explained(self) -> pd.DataFrame:
        """The share of each view's variance that each factor explains in the training rows.

        Returns
        -------
        DataFrame
            With a row for each view and a column for each factor. A factor counts for what it adds to those
            before it, so a row's sum is the view's R². The views are scaled as the last encoder gets them.
        """
        check_is_fitted(self)
        shares = self._tables.shares
        index = pd.Index(list(shares), name="view")
        return pd.DataFrame(list(shares.values()), index, name_factors(self.n_components_))

    def loadings(self) -> pd.DataFrame:
        """How each of your columns goes with each factor.

        Returns
        -------
        DataFrame
            Indexed by `view` and `column`, with a column for each factor. They are the encoder's own: the
            loadings of `group-factors`, or the weights of `cca` and `sparse-cca`. Otherwise they are the
            standardised slopes of each column on the factors. Only tables are listed.
        """
        check_is_fitted(self)
        if (own := find_loadings(self._model)) is not None:
            return own
        if not self._model.schema.tables:
            raise SpecError("Loadings are for the columns of tables, and this model has none.")
        labels = self._model.schema.column_labels()
        slopes = np.hstack(
            [
                one.by_factors.slopes[: self.n_components_]
                / np.where(one.deviations > 0, one.deviations, np.inf)
                for one in self._tables.tables.values()
            ]
        )
        index = pd.MultiIndex.from_tuples(labels, names=["view", "column"])
        return pd.DataFrame(slopes.T * self._tables.deviations, index, name_factors(self.n_components_))

    @blames_file
    def impute(self, X: Any) -> Any:
        """Fill in each absent table from the row's other views, and each unknown cell from its factors.

        Parameters
        ----------
        X
            Rows, as for `transform`. A view may be left out altogether.

        Returns
        -------
        Views, DataFrame or array
            Like `X`, in your own units, with the measured values as they were. Each table of a `Views` is
            a DataFrame, as in `filled["protein"].data`. Filled values stay within the training ranges. A
            gap in a column of text is a category of its own, and stays.
        """
        X = convert_table(X.X if isinstance(X, Dataset) else X)
        factors, schema = self._scores(X), self._model.schema
        x, given, filled = schema.read(X), as_views(X), {}
        components = project(self._tables.axes, before_factors(self._model.fitted, x, load_backend("numpy")))
        for name, table in self._tables.tables.items():
            known, values = (
                schema.tables[name],
                table.fill(x, name, factors, join_others(components, name, len(x))),
            )
            own = given[name] if name in given else None if isinstance(X, Views) else given[ONLY_VIEW]
            filled[name] = _as_frame(known, values, own, x.lacks(name)).set_axis(given.index)
        if isinstance(X, Views) or not filled:
            return Views(dict(given.items()) | filled)
        (frame,) = filled.values()
        return frame if isinstance(X, pd.DataFrame) else frame.to_numpy()

    @property
    def _tables(self) -> FactorTables:
        assert self._model.factors is not None
        return self._model.factors

    def _describe(self, model: Model, x: Views, y: Target, values: NDArray[Any]) -> Model:
        return replace(
            model, factors=FactorTables.measure(model.schema, model.fitted, x, load_backend("numpy"))
        )

    def _target_attributes(self, model: Model) -> dict[str, Any]:
        return {"n_components_": sum(model.fitted.widths.values())}


def _as_frame(known: TableColumns, values: Floats, given: Any, absent: Bools) -> pd.DataFrame:
    """Return cleaned values as the user's columns. An absent row gets the likeliest categories."""
    sources = known.sources()
    numbers = values[:, np.searchsorted(sources, range(known.width)).clip(max=len(sources) - 1)]
    numbers[:, list(known.empty)] = np.nan
    frame = pd.DataFrame(numbers, columns=[known.label(at) for at in range(known.width)])
    for at, categories in known.categories.items():
        names = np.array([one or None for one in categories], dtype=object)
        texts = names[np.where(pd.isna(names), -np.inf, values[:, sources == at]).argmax(axis=1)]
        if given is not None:
            cells = pd.DataFrame(given_data(known.in_order(given))).iloc[:, at]
            texts = np.where(absent, texts, cells)
        frame.isetitem(at, texts)
    return frame
