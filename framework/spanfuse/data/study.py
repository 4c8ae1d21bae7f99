"""The facts of a study. They are settled once, by `read` or by `fit`, and saved with the model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.fitted import Fitted
from spanfuse.core.notes import warn
from spanfuse.data.giveaways import Outcome
from spanfuse.data.leaks import MOST_OUTCOMES, find_leaks
from spanfuse.data.refusals import refuse_certain_leaks, refuse_intervals
from spanfuse.data.sketch import Sketch
from spanfuse.data.survival_records import has_causes, list_causes
from spanfuse.data.targets import declared_order, encode_labels
from spanfuse.data.views import Views
from spanfuse.errors import DataError, LeakWarning, choices

_REFERENCE = re.compile(
    r"(healthy )?(controls?|ctrl?|ctl)|healthy|normal|benign|neg(ative)?|-|no|none|false|absent|placebo|"
    r"untreated|unaffected|wild ?type|wt|(no|non|not) .+"
)


@dataclass(frozen=True)
class Study(Fitted):
    """What every tool must know of the data, besides its values."""

    grouped_by: Literal["groups", "ids", "copies"] | None = None
    """Why some rows belong together: the user gave groups, ids repeat, or rows are copies of each other."""
    is_in_time: bool = False
    is_weighted: bool = False
    sites: tuple[str, ...] = ()
    """The names of the training rows' sites."""
    targets: tuple[str, ...] = ()
    """The names of the columns of `y`, if it had any."""
    order: tuple[Any, ...] | None = None
    """The labels from the lowest, if the classes were given an order."""
    positive: Any = None
    """Of two classes, the one that is to be detected. Of several causes, the one that is scored."""
    strata: tuple[str, ...] = ()
    """Their names, in survival."""
    causes: tuple[Any, ...] = ()
    """Under competing risks, the kinds of event."""
    has_late_entry: bool = False
    """In survival, whether some rows were at risk only from a time after 0."""
    horizon: float | None = None
    """In survival, the time up to which predictions are scored, if the user chose it."""
    clinical: str | None = None
    """The view of the clinical baseline, if the user chose it."""
    leaks: tuple[str, ...] | None = None
    """Warnings of columns that may give the target away. None until they have been looked for."""
    sketch: Sketch | None = None
    """In a fitted model, what tells its training rows from new ones."""

    def report(self) -> Mapping[str, Any]:
        found = {"positive": self.positive, "leaks": list(self.leaks or ()) or None}
        return {key: value for key, value in found.items() if value is not None}

    def named_by(self, y: Any) -> Self:
        """Take the targets' names and the classes' order from `y`, as the user gave it."""
        names = list(getattr(y, "columns", [getattr(y, "name", None)]))
        targets = tuple(names) if all(isinstance(name, str) and name for name in names) else ()
        return replace(self, targets=targets or self.targets, order=declared_order(y) or self.order)

    def in_order(self, y: Any) -> Any:
        """Put a frame of the study's several targets in their order. Any other `y` is returned as it is."""
        is_permuted = isinstance(y, pd.DataFrame) and set(y.columns) == set(self.targets)
        return y[list(self.targets)] if is_permuted else y

    def settle(self, x: Views, y: NDArray[Any], outcomes: Sequence[Outcome], groups: Any, times: Any) -> Self:
        """Complete these facts from the rows, and warn of leaks unless that has been done."""
        leaks, is_one_label = self.leaks, len(outcomes) == 1 and outcomes[0].is_categorical
        if leaks is None:
            refuse_intervals(y, groups)
            leaks = tuple(dict.fromkeys(self._find_leaks(x, outcomes, groups, y.dtype.names or ())))
            for message in leaks:
                warn(message, LeakWarning)
        study = (
            self if has_causes(y) else self.with_positive(self.positive, y if is_one_label else np.zeros(0))
        )
        return replace(
            study.with_names_in(y),
            grouped_by=None if groups is None else self.grouped_by or "groups",
            is_in_time=times is not None,
            leaks=leaks,
        )

    def _find_leaks(
        self, x: Views, outcomes: Sequence[Outcome], groups: Any, fields: Sequence[str]
    ) -> Iterator[str]:
        """Check together the outcomes that are known for the same rows, on those rows."""
        for _, alike in groupby(outcomes[:MOST_OUTCOMES], lambda one: pd.isna(one.cells).tobytes()):
            rows = np.flatnonzero(pd.notna((own := list(alike))[0].cells))
            known, own = x if len(rows) == len(x) else x.take(rows), [one.take(rows) for one in own]
            units = None if groups is None else np.asarray(groups)[rows]
            if len(rows):
                refuse_certain_leaks(known, own, units, self.targets or fields)
                yield from find_leaks(known, own, units)

    def with_names_in(self, y: NDArray[Any]) -> Self:
        """Take the strata and the causes from survival records, in the order in which a fit numbers them."""
        strata = tuple(np.unique(y["stratum"]).tolist()) if "stratum" in (y.dtype.names or ()) else ()
        causes = list_causes(y)
        positive = (
            _positive_class(causes, self.positive or causes[0], None, "cause") if causes else self.positive
        )
        is_late = "entry" in (y.dtype.names or ()) and bool(y["entry"].any())
        return replace(self, strata=strata, causes=causes, positive=positive, has_late_entry=is_late)

    def with_positive(self, wanted: Any, labels: NDArray[Any]) -> Self:
        """Check the positive class against the labels or, if none is wanted, choose it."""
        classes = encode_labels(pd.unique(labels), is_whole=False)[0].tolist()
        if len(classes) == 2:
            return replace(self, positive=_positive_class(classes, wanted, self.order))
        if wanted is not None:
            raise DataError(
                f"`positive` names one of two classes, and the target has {len(classes) or 'none'}."
            )
        return self


def _positive_class(
    classes: Sequence[Any], wanted: Any, order: Sequence[Any] | None, noun: str = "class"
) -> Any:
    """By default it is the later of the two, unless only that one is a word such as "control"."""
    if wanted is not None:
        # The command line gives every label as text.
        found = [
            one for one in classes if one == wanted or str(wanted) in (str(one), str(one).removesuffix(".0"))
        ]
        if not found:
            raise DataError(
                f"`positive`: there is no {noun} {wanted!r}. {choices(wanted, map(str, classes))}"
            )
        return found[0]
    if order is not None and set(classes) <= set(order):
        return max(classes, key=list(order).index)
    first, second = (re.sub(r"(?<=\w)[\W_]+(?=\w)", " ", str(one).strip().lower()) for one in classes)
    is_reversed = (
        _REFERENCE.fullmatch(second) and not _REFERENCE.fullmatch(first)
    ) or second == f"non{first}"
    return classes[0 if is_reversed else 1]
