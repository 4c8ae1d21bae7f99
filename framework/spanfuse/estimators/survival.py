"""Survival analysis with any spec."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.notes import warn
from spanfuse.data.follow_up import as_records, as_strata
from spanfuse.data.novelty import Novelty
from spanfuse.data.targets import as_weights, check_length, warn_if_reordered
from spanfuse.errors import DataError, listed
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.blame import blames_file
from spanfuse.inputs.dataset import Dataset
from spanfuse.tasks.base import Task
from spanfuse.tasks.metrics.concordance import NO_PAIR, concordance
from spanfuse.tasks.metrics.survival import POOLED
from spanfuse.tasks.registry import SURVIVAL
from spanfuse.tasks.risk_sets import FollowUp


class Survival(SpecEstimator):
    """A scikit-learn estimator of the time to an event, from rows of which some are censored.

    `y` is a DataFrame with the columns `time` and `event`, and perhaps `stratum`, or scikit-survival's
    records. Competing risks and late entry are not handled. The spec's codebook is ignored.

    It has the attributes of `Classifier`, less `classes_`.

    Parameters
    ----------
    spec, overrides, random_state, backend, verbose
        As in `Classifier`.

    Examples
    --------
    >>> import numpy as np
    >>> from spanfuse import Survival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> lifetime = rng.exponential(np.exp(-2 * X[:, 0]))
    >>> y = {"time": lifetime.clip(max=2), "event": lifetime < 2}
    >>> Survival("askf").fit(X, y).predict_survival_function(X[:5], [0.5, 1]).shape
    (5, 2)
    """

    _task: ClassVar[Task] = SURVIVAL

    @blames_file
    def predict(self, X: Any) -> Floats:
        """Each row's risk: higher for an earlier event. It is a log hazard ratio of the survival curves."""
        return self._decoded(X)[:, 0]

    @blames_file
    def predict_survival_function(self, X: Any, times: Any, *, strata: Any = None) -> Floats:
        """Each row's chance of being free of the event after each time.

        Parameters
        ----------
        X
            Rows, as for `predict`.
        times : number or array
            In the unit of `y`. After the last event of the training rows, the curves stay level.
        strata : array or label, optional
            If the fit had strata, each row's stratum or one for all rows. Rows that `read` gave bring their
            own. "pooled" asks for the baseline of all strata together.

        Returns
        -------
        array
            A row for each sample, and a column for each time.
        """
        check_is_fitted(self)
        times = np.asarray(pd.to_numeric(np.ravel(times), errors="coerce"), np.float64)
        if not (times >= 0).all():
            raise DataError("The times of a survival curve must be numbers, and not negative.")
        if self._model.fitted.calibration.temperature is None and self._settings["calibrate"]:
            warn("These survival curves are not calibrated: no event could be set aside.")
        novelty = Novelty(self._model.schema)
        found = [
            (
                rows,
                fitted.calibration.hazard,
                backend.to_numpy(fitted.decoded(x, backend))[:, 0] / fitted.temperature,
            )
            for rows, fitted, x, backend in self._routes(X, novelty)
        ]
        novelty.warn()
        trust = novelty.trust()
        strata = X.strata if strata is None and isinstance(X, Dataset) else strata
        own, curves = self._strata(strata, len(trust)), np.empty((len(trust), len(times)))
        for rows, hazard, risk in found:
            assert hazard is not None
            if times.max(initial=0) > hazard.end:
                warn(f"No row was followed beyond {hazard.end:g}. The curves stay level after that.")
            curves[rows] = hazard.survival(risk * trust[rows], times, None if own is None else own[rows])
        return curves

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: the share of comparable pairs in which the earlier event has the higher risk."""
        warn_if_reordered(y, X)
        risk, truth = self.predict(X), as_records(y)
        check_length(truth, len(risk), "y")
        if np.isnan(found := concordance(risk, FollowUp.of(truth), as_weights(sample_weight, len(risk)))):
            raise DataError(f"Harrell's C is not defined here: {NO_PAIR}.")
        return found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _strata(self, given: Any, n_rows: int) -> Ints | None:
        known = self._model.study.strata
        if given is None and known:
            raise DataError(
                f"This model has a baseline hazard for each of the strata {listed(known)}. Pass each row's "
                f"as `strata`, or strata={POOLED!r} for the baseline of all strata together."
            )
        if given is None or (isinstance(given, str) and given == POOLED and POOLED not in known):
            return None
        names = as_strata(np.ravel(given) if np.ndim(given) else [given] * n_rows)
        check_length(names, n_rows, "strata")
        if ((found := pd.Index(known).get_indexer(names)) < 0).any():
            unknown = listed(set(names[found < 0].tolist()))
            warn(
                f"The model has no stratum {unknown}, so those rows get the baseline of all strata together."
            )
        return np.asarray(found)
