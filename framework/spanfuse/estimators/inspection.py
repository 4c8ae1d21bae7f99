"""What a fitted estimator says about its rows, its columns and its kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from sklearn.utils.validation import check_is_fitted

from spanfuse.contracts.backend import Backend
from spanfuse.core.arrays import Array, Floats
from spanfuse.core.progress import Progress
from spanfuse.data.frames import convert_table
from spanfuse.data.intake import as_views
from spanfuse.data.targets import warn_if_reordered
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpecError
from spanfuse.estimators import linear_parts
from spanfuse.estimators.contributions import measure_contributions
from spanfuse.estimators.formula import Formula, write_formula
from spanfuse.estimators.model import Model
from spanfuse.estimators.perturbation import permutation_importance
from spanfuse.estimators.used_columns import fill_unused
from spanfuse.inputs.dataset import Dataset

_MOST_ROWS = 1000


class Inspection:
    _model: Model
    _rowwise: Callable[[Any, Callable[[Views, Backend], Array]], Floats]
    _check_columns: Callable[[Any], None]
    _decoded: Callable[[Any], Floats]
    _progress: Callable[[], Progress]

    def embed(self, X: Any) -> Floats:
        """The rows in the few directions that the model uses. Each row is placed on its own.

        Parameters
        ----------
        X
            Rows, as for `predict`.

        Returns
        -------
        array
            For k classes, k - 1 columns: the centred logits in an orthonormal basis, whose column j sets
            class j + 1 against the classes before it. Otherwise the predictions, as columns.
        """
        scores, model = self._decoded(X), self._model
        if model.learned is None:
            return scores
        return contrasts(scores[:, model.learned] / model.fitted.temperature)

    def coefficients(self) -> pd.DataFrame:
        """A linear head's weights, for the columns as its encoders leave them: usually standardised.

        They pass back through linear encoders that mix the columns, such as `pls` and `pca`.

        Returns
        -------
        DataFrame
            Indexed by `view` and `column`, with a column for each class or target. Two classes have one
            column, named for the positive one: the weights of its score less those of the other's. In
            survival they are the log hazard ratios of the model's curves.
        """
        check_is_fitted(self)
        return linear_parts.coefficients(self._model)

    def loadings(self) -> pd.DataFrame:
        """The loadings of the model's factors, if an encoder such as that of `block-pls` found any.

        Returns
        -------
        DataFrame
            Indexed by `view` and `column`, with a column for each factor, as for `Factors`.
        """
        check_is_fitted(self)
        if (found := linear_parts.find_loadings(self._model)) is None:
            raise SpecError(
                "This model has no one set of factors of your columns. `group-factors`, `cca` and "
                "`sparse-cca` give those. `importance` works for any model."
            )
        return found

    def effects(self) -> pd.DataFrame:
        """An unpenalised fit's `odds_ratio`, `hazard_ratio` or `coefficient` for each `view` and `column`.

        Returns
        -------
        DataFrame
            With Wald's 95% interval from `low` to `high`, and the `p_value`. An effect is `per` unit of its
            column or, for a category, against the commonest. It is NaN if the rows do not determine it.
        """
        check_is_fitted(self)
        if self._model.effects is None:
            raise SpecError(
                "Intervals hold only for an unpenalised linear, logistic or Cox model, such as {'head': "
                "{'use': 'convex', 'penalties': []}}: of one target or two classes, on under 200 columns "
                "and more rows, and without weights or groups. An evaluation's `associations` work for any "
                "model's score."
            )
        return self._model.effects.to_frame()

    def contributions(self, X: Any) -> pd.DataFrame:
        """What each column adds to each row's score, compared with an average value in its place.

        For a signature or a linear model, a row's contributions add up to its score less an average row's.

        Parameters
        ----------
        X
            Rows, as for `predict`.

        Returns
        -------
        DataFrame
            Indexed by `row`, `view` and `column`, with the columns of `coefficients`: log odds, log hazard
            ratios or the target's units. Of very wide tables, the less promising columns of a view are taken
            together, as "(others)". Only tables are listed.
        """
        X = self._checked_rows(X)
        return measure_contributions(self._model, self._model.schema.read(X), as_views(X).index)

    def formula(self) -> Formula:
        """A signature's points, and how they become its predictions.

        Returns
        -------
        Formula
            It prints as tables, and `to_frame()` has them for a spreadsheet.
        """
        check_is_fitted(self)
        return write_formula(self._model)

    def importance(
        self, X: Any, y: Any = None, by: str = "column", *, repeats: int = 5, random_state: int = 0
    ) -> pd.DataFrame:
        """How much worse the predictions get when a column, or a view, is shuffled among the rows.

        Parameters
        ----------
        X, y
            Rows that the model was not fitted on, or what `read` returned. At most 1,000 are used.
        by : "column" or "view"
            What is shuffled. A matrix or a view of texts is shuffled whole either way.
        repeats : int
            How many shuffles of each.
        random_state : int
            Seeds them.

        Returns
        -------
        DataFrame
            From the most important: the `view`, the `column`, the `importance` and its `std` over the
            shuffles. The importance is the rise in log loss, the fall in R², or the rise in Cox's loss for
            each event. In a very wide table the least promising columns are shuffled in blocks, and share
            their block's figure equally. `block` is its size.
        """
        check_is_fitted(self)
        if by not in ("column", "view") or repeats < 2:
            raise DataError(
                f"importance takes by='column' or 'view', and at least 2 repeats; got {by!r} and {repeats}."
            )
        if isinstance(X, Dataset):
            X = X.with_targets_of(self._model.study)
            rows = np.arange(len(X.ids)) if X.is_test is None else np.flatnonzero(X.is_test)
            X, y = X.X if X.is_test is None else X.rows(rows), None if X.y is None else X.y[rows]
        if y is None:
            raise DataError("importance needs the rows' targets.")
        X = convert_table(X)
        self._check_columns(X)
        warn_if_reordered(y, X)
        x, rng = self._model.schema.read(X), np.random.default_rng(random_state)
        truth, rows = self._model.test_target(y, len(x)), np.sort(rng.permutation(len(x))[:_MOST_ROWS])
        if lack := truth.task.assessor(truth.task.read(y), self._model.study).lack:
            raise DataError(f"Nothing in y tells good predictions from bad ones: {lack}.")
        x, truth = x.take(rows), truth.take(rows)
        return permutation_importance(self._model, x, truth, by == "view", repeats, rng, self._progress())

    def fused_kernel(self, X: Any, other: Any = None) -> Floats:
        """The kernel that an ASKF model learned, between the rows of `X` and `other` (by default, `X`).

        Against the training rows and times `duals()`, it gives the raw scores of `explain`, less the bias.
        """
        check_is_fitted(self)
        fitted, form = linear_parts.kernel_form(self._model)
        if form.kernel_weights is None:
            raise SpecError("This model has a kernel for each column of its code, and not one for all.")
        features = [
            self._rowwise(rows, lambda x, backend: fitted.encode(x, backend).table(backend).dense())
            for rows in ([X] if other is None else [X, other])
        ]
        return features[0] * form.kernel_weights @ features[-1].T

    def learned_spectrum(self) -> pd.DataFrame:
        """An ASKF model's eigenvalues as shares of all, with their `view`, `before` and `after` learning."""
        check_is_fitted(self)
        spectra = linear_parts.kernel_form(self._model)[0].scorer.report()["spectrum"]
        return pd.concat(
            [pd.DataFrame({"view": view, **own}) for view, own in spectra.items()], ignore_index=True
        )

    def duals(self) -> pd.DataFrame:
        """An ASKF model's dual variables times their targets' signs, with a column for each raw score.

        The index has the training rows' positions in the `X` of `fit`. Support vectors are those not all 0.
        """
        check_is_fitted(self)
        form = linear_parts.kernel_form(self._model)[1]
        return pd.DataFrame(form.duals, pd.Index(form.rows, name="row"), copy=True)

    def _checked_rows(self, X: Any) -> Any:
        """Return new rows with any unused columns filled in, for work that reads them all at once."""
        check_is_fitted(self)
        X = fill_unused(self._model, convert_table(X.X if isinstance(X, Dataset) else X))[0]
        self._check_columns(X)
        return X


def contrasts(logits: Floats) -> Floats:
    return np.asarray(logits @ -helmert(logits.shape[1]).T)
