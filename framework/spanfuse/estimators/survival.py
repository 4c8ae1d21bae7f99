"""Survival analysis with any spec."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.notes import warn
from spanfuse.core.progress import Progress
from spanfuse.data.novelty import Novelty
from spanfuse.data.survival_records import as_records, as_strata
from spanfuse.data.targets import as_weights, check_length, warn_if_reordered
from spanfuse.errors import DataError, listed
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.blame import blames_file
from spanfuse.estimators.model import Model
from spanfuse.estimators.runner import SpecSource
from spanfuse.inputs.dataset import Dataset
from spanfuse.specs.separate_fits import fits_by_columns
from spanfuse.tasks.base import Task
from spanfuse.tasks.curves import Curves
from spanfuse.tasks.metrics.concordance import NO_PAIR, concordance
from spanfuse.tasks.metrics.survival import POOLED, Window, find_cases
from spanfuse.tasks.registry import SURVIVAL

_CURVES_AT_ONCE = 1000
RISK_GROUPS = ("low", "middle", "high")


class Survival(SpecEstimator):
    """A scikit-learn estimator of the time to an event, from rows of which some are censored.

    `y` is a DataFrame with the columns `time` and `event`, or scikit-survival's records. For competing
    risks, `cause` takes the place of `event`, with 0 for a censored row. The dates `start` and `end` may take
    the place of `time`. `entry` is the time from which a row was at risk, and `stratum` names its baseline
    hazard. The spec's codebook is ignored.

    It has the attributes of `Classifier`, with `causes_` in the place of `classes_`: the causes in the order
    of the predictions' last axis, or else the one cause `True`.

    Parameters
    ----------
    spec, overrides, random_state, backend, verbose
        As in `Classifier`.
    positive : cause, optional
        Under competing risks, the cause that `score` and the report speak of. By default it is the first.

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

    def __init__(
        self,
        spec: SpecSource = "askf",
        overrides: Mapping[str, Any] | None = None,
        *,
        positive: Any = None,
        random_state: Any = None,
        backend: str | Mapping[str, Any] = "numpy",
        verbose: bool | Progress | None = None,
    ) -> None:
        super().__init__(spec, overrides, random_state=random_state, backend=backend, verbose=verbose)
        self.positive = positive

    @blames_file
    def predict(self, X: Any) -> Floats:
        """Each row's risk: higher for an earlier event. It is a log hazard ratio of the survival curves.

        Under competing risks there is a column for each cause, with the log ratio of that cause's hazard.
        """
        risks = self._decoded(X)
        return risks if self._model.study.causes else risks[:, 0]

    @blames_file
    def predict_survival_function(self, X: Any, times: Any, *, strata: Any = None) -> Floats:
        """Each row's chance of being free of any event after each time.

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
        return self._from_curves(X, strata, Curves.survival, times)

    @blames_file
    def predict_incidence(self, X: Any, times: Any, *, strata: Any = None) -> Floats:
        """Each row's cumulative incidence: its chance of having had the event of each cause by each time.

        Parameters
        ----------
        X, times, strata
            As for `predict_survival_function`, with whose result the causes' chances sum to 1.

        Returns
        -------
        array
            By sample, time and each of `causes_`.
        """
        return self._from_curves(X, strata, Curves.incidence, times)

    @blames_file
    def predict_time(self, X: Any, quantile: float = 0.5, *, strata: Any = None) -> Floats:
        """The time by which each row has had an event with a given chance: by default, the median time.

        Parameters
        ----------
        X, strata
            As for `predict_survival_function`.
        quantile : float
            The chance, between 0 and 1.

        Returns
        -------
        array
            A time for each row. It is infinite if the curve does not fall that far within the follow-up.
        """
        if not (isinstance(quantile, Real) and 0 < quantile < 1):
            raise DataError(f"The quantile must lie between 0 and 1, as 0.5 does; got {quantile!r}.")
        return self._from_curves(X, strata, lambda curves, _: curves.quantile(quantile), ())

    @blames_file
    def predict_risk_group(self, X: Any) -> Any:
        """Each row's group, "low", "middle" or "high", as an ordered Categorical.

        The limits are `risk_cuts_`, which part the training rows' out-of-fold risks into thirds. Another
        cohort's groups may therefore be of any sizes.
        """
        check_is_fitted(self)
        if (cuts := self.risk_cuts_) is None:
            raise DataError(
                "Risk groups are for one kind of event. A model from format 1 must be fitted again."
            )
        return pd.Categorical.from_codes(np.searchsorted(cuts, self.predict(X)), RISK_GROUPS, ordered=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: the share of comparable pairs in which the earlier event has the higher risk.

        Under competing risks, it is Wolbers' C of the positive cause's incidence at the horizon.
        """
        warn_if_reordered(y, X)
        risk, truth, study, is_case = self.predict(X), as_records(y), self._model.study, None
        known, weight = (
            self._model.test_target(truth, len(risk)).followed,
            as_weights(sample_weight, len(risk)),
        )
        if study.causes:
            horizon = Window.of(truth, study.horizon, cause=study.positive).horizon
            is_case = find_cases(truth, study.positive)
            strata = truth["stratum"] if study.strata else None
            risk = self.predict_incidence(X, horizon, strata=strata)[:, 0, study.causes.index(study.positive)]
        if np.isnan(found := concordance(risk, known, weight, is_case=is_case)):
            raise DataError(f"Harrell's C is not defined here: {NO_PAIR}.")
        return found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _target_attributes(self, model: Model) -> dict[str, Any]:
        return {
            "causes_": np.array(model.study.causes or [True]),
            "risk_cuts_": model.fitted.calibration.risk_cuts,
        }

    def _from_curves(
        self, X: Any, strata: Any, read: Callable[[Curves, Floats], Floats], times: Any
    ) -> Floats:
        """Make each row's curves, and return what `read` finds in them at these times."""
        check_is_fitted(self)
        times = np.asarray(pd.to_numeric(np.ravel(times), errors="coerce"), np.float64)
        if not (times >= 0).all():
            raise DataError("The times of a survival curve must be numbers, and not negative.")
        if not self._model.is_calibrated and self._settings["calibrate"]:
            warn("These survival curves are not calibrated: no event could be set aside.")
        novelty = Novelty(self._model.schema)
        routes = [
            (rows, fitted, backend.to_numpy(fitted.decoded(x, backend)) / fitted.temperature)
            for rows, fitted, x, backend in self._routes(X, novelty)
        ]
        novelty.warn()
        trust, found = novelty.trust(), []
        own = self._strata(X.strata if strata is None and isinstance(X, Dataset) else strata, len(trust))
        for rows, fitted, risks in routes:
            hazards = [hazard for _, fit in fits_by_columns(fitted) if (hazard := fit.calibration.hazard)]
            if times.max(initial=0) > (end := max(one.end for one in hazards)):
                warn(f"No row was followed beyond {end:g}. The curves stay level after that.")
            for some in np.array_split(np.arange(len(rows)), -(-len(rows) // _CURVES_AT_ONCE)):
                at = rows[some]
                found.append(
                    read(
                        Curves(hazards, risks[some] * trust[at, None], None if own is None else own[at]),
                        times,
                    )
                )
        return np.concatenate(found)[np.argsort(np.concatenate([rows for rows, _, _ in routes]))]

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
