"""What `Factors` and `Clusterer` share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Floats
from spanfuse.core.notes import warn
from spanfuse.data.novelty import Novelty
from spanfuse.data.study import Study
from spanfuse.errors import DataError, SpecError, counted, option
from spanfuse.estimators.runner import SpecRunner
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.frame_attrs import carried_reading
from spanfuse.specs.build import load_spec
from spanfuse.specs.spec import Spec
from spanfuse.tasks.registry import REGRESSION


class UnlabelledEstimator(SpecRunner):
    _count: ClassVar[str]
    """The argument that gives the number of factors or clusters, and the setting that it stands for."""
    _spare_rows: ClassVar[int]
    """By how much the rows must outnumber those."""

    def _fit_rows(self, X: Any) -> Self:
        if not isinstance(X, Dataset):
            return self._fit(X, None, study=Study(), reading=carried_reading(X))
        last = X.reading.columns[-1:]
        if X.task == REGRESSION and last and last == list(X.study.targets) != ["target"]:
            warn(
                f"The last column, {last[0]!r}, was read as a target, and so is no feature. To use it, read "
                f"the file with {option('task', str(self._task))}."
            )
        self._fit(X.training_views, None, study=Study(), reading=X.reading)
        self._model = replace(self._model, n_rows=len(X.training_rows))
        return self

    def _find_count(self, spec: Spec) -> tuple[str, Any] | None:
        """Return the path and the value of the last part's setting for the number of factors or clusters."""
        parts = [(path, part) for path, part in spec.parts() if self._count in type(part).model_fields]
        return (f"{parts[-1][0]}.{self._count}", getattr(parts[-1][1], self._count)) if parts else None

    def _all_overrides(self) -> Mapping[str, Any] | None:
        if (count := getattr(self, self._count)) is None:
            return self.overrides
        (spec := load_spec(self.spec, self.overrides)).check_task(self._task)
        if (found := self._find_count(spec)) is None:
            raise SpecError(f"{self._count} is given, and no part of this spec has that setting.")
        return {**(self.overrides or {}), found[0]: int(count) if isinstance(count, np.integer) else count}

    def _check_rows(self, spec: Spec, n_rows: int) -> None:
        found = self._find_count(spec)
        if found and isinstance(found[1], int) and found[1] + self._spare_rows > n_rows:
            raise DataError(
                f"{self._count}={found[1]} needs at least {found[1] + self._spare_rows} rows, and X has "
                f"{counted(n_rows, 'sample')}."
            )

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        # A row is placed by the views that it has, if the last part that sees them is made for that.
        takes_absence = any(part.handles_absence for _, part in load_spec(self._settings).parts())
        schema = self._model.schema
        novelty = Novelty(replace(schema, absent={tuple(schema.views): 1}) if takes_absence else schema)
        scores = self._routed(
            X, lambda fitted, x, backend: backend.to_numpy(fitted.decoded(x, backend)), novelty
        )
        novelty.warn()
        return scores
