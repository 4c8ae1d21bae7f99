"""Whether a model was trained on some rows, judged by its sketch of the training rows.

Calling seen rows new would pass training scores off as held-out, so any doubt gives `UNKNOWN`.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from spanfuse.core.arrays import Bools, Ints
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import take_optional
from spanfuse.data.sketch import Sketch
from spanfuse.data.survival_records import list_causes
from spanfuse.data.views import Views
from spanfuse.errors import DataError
from spanfuse.estimators.model import Model
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.implied_groups import row_ids
from spanfuse.tasks.metrics.survival import find_cases

# This share of the rows may match by chance, and cannot move a score. A split vouches for a few more.
_CHANCE_SHARE, _CHANCE_SHARE_IN_SPLIT = 0.005, 0.05
# If one view matches this share of the rows, they are training rows whose other views have been changed.
_TELLING_SHARE = 0.25
LACKS_DESIGN = (
    "The model was fitted with groups, times or strata, which folds must keep. Give those of these rows too."
)


class Provenance(Enum):
    TRAINING = auto()
    """The training rows, and no others."""
    OVERLAPPING = auto()
    NEW = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Origin:
    """What a model can tell of some rows."""

    provenance: Provenance
    doubt: str = ""
    """Why it is unknown, or why new rows may not be independent of the training rows, as a clause."""
    places: Ints | None = None
    """If all the rows are training rows, each one's place in the sketch."""


def find_origin(model: Model, views: Views, groups: Any = None, is_split_off: bool = False) -> Origin:
    """Compare rows with the sketch. `groups` has each row's group or, if the fit was given none, its id.

    `is_split_off` says that these are the test rows of a split whose other side is the training rows.
    """
    if (sketch := model.study.sketch) is None:
        return Origin(Provenance.UNKNOWN, "the model has no sketch of its training rows")
    matches = _match_rows(model, sketch, views)
    is_seen, is_all = matches.places >= 0, len(views) == sketch.n_rows and sketch.is_whole
    if is_seen.all():
        return Origin(Provenance.TRAINING if is_all else Provenance.OVERLAPPING, places=matches.places)
    if is_all and matches.has_same_counts:
        return Origin(Provenance.TRAINING)
    if is_seen.mean() > (_CHANCE_SHARE_IN_SPLIT if is_split_off else _CHANCE_SHARE):
        return Origin(Provenance.OVERLAPPING)
    if not is_split_off and np.mean(matches.is_judged & ~matches.is_new) > _CHANCE_SHARE:
        return Origin(Provenance.UNKNOWN, "some equal training rows, as rows of coarse columns may by chance")
    if not is_split_off and matches.is_judged.mean() < 0.5:
        return Origin(Provenance.UNKNOWN, "they have gaps or objects that keep them from being compared")
    if not sketch.is_whole:
        return Origin(Provenance.UNKNOWN, "the model has also learned from rows that it cannot recognise")
    if model.study.grouped_by != "groups":
        groups = row_ids(views) if groups is None else groups
    is_known = groups is not None and sketch.knows_names(groups)
    if model.study.grouped_by in ("groups", "ids"):
        if groups is None:
            return Origin(Provenance.UNKNOWN, "the training rows had groups, and theirs are not given")
        if is_known:
            return Origin(Provenance.UNKNOWN, "some of their groups have the names of training groups")
    return Origin(Provenance.NEW, "some have the ids of training rows" * is_known)


def named_as_in(model: Model, views: Views) -> Views:
    """Give a lone view the model's name for it, and check that the model can read the views."""
    if len(model.schema.views) == len(views.keys()) == 1 and views.keys()[0] not in model.schema.unread:
        views = Views(dict.fromkeys(model.schema.views, views[views.keys()[0]]))
    model.schema.read(views[:1])
    return views


def places_of(model: Model, views: Views) -> Ints | None:
    """Return the rows' places in the sketch, if the model can read them and all are training rows."""
    try:
        return find_origin(model, named_as_in(model, views)).places
    except DataError:
        return None


def with_study_of(model: Model, data: Dataset, places: Ints | None = None) -> Dataset:
    """Give these rows the facts of the model's study, as far as those hold for them.

    Training rows, whose `places` in the sketch are known, get back their groups, times and sites.
    """
    known, own, y = model.study, data.study, data.y
    data = with_gap_meanings(model, data)
    classes = set(y.tolist()) if known.order or known.positive is not None else set()
    if known.order and classes <= set(known.order):
        own = replace(own, order=own.order or known.order)
    if (len(classes) == 2 and known.positive in classes) or known.positive in list_causes(y):
        own = replace(own, positive=known.positive)
    if known.horizon:
        first = y["time"][find_cases(y, own.positive)].min(initial=np.inf)
        if first <= known.horizon < y["time"].max():
            own = replace(own, horizon=own.horizon or known.horizon)
    if y.ndim > 1 and y.shape[1] == len(known.targets):
        own = replace(own, targets=own.targets or known.targets)
    data = replace(data, study=own)
    if data.sites is None and places is not None and known.sketch and known.sketch.sites is not None:
        data = replace(data, sites=np.array(known.sites, object)[known.sketch.sites[places]])
    if known.sketch is None or places is None or not lacks_design(model, data):
        return data
    groups, times = (take_optional(one, places) for one in (known.sketch.groups, known.sketch.times))
    if groups is not None and (data.groups is None or own.grouped_by == "copies"):
        data = replace(data, groups=groups, study=replace(own, grouped_by="groups"))
    return data if times is None else replace(data, times=np.unique(times, return_inverse=True)[1])


def with_gap_meanings(model: Model, data: Dataset) -> Dataset:
    """Give the gaps in these rows the meanings that the model remembers, so that its refits have them too."""
    return replace(data, views=model.schema.with_gap_meanings(data.views))


def check_columns_are_whole(model: Model, data: Dataset) -> None:
    """Refuse to refit on training rows that have been cut to the columns which the model selected on them."""
    if data.views.shape[1] == model.n_features or not model.schema.is_narrowed:
        return
    try:
        origin = find_origin(model, named_as_in(model, data.views), data.groups)
    except DataError:
        return
    if origin.provenance is not Provenance.NEW:
        raise DataError(
            f"The model selected its columns from {model.n_features:,}, and these rows have "
            f"{data.views.shape[1]:,}. Folds must repeat that selection among the very same columns, or "
            "their scores are flattered. Give them all."
        )


def lacks_design(model: Model, data: Dataset) -> bool:
    """Whether folds of these rows would ignore groups, times or strata that the model was fitted with."""
    study = model.study
    has_groups = data.groups is not None and data.study.grouped_by != "copies"
    lacks_groups = study.grouped_by in ("groups", "ids") and not has_groups
    lacks_strata = bool(study.strata) and "stratum" not in (data.y.dtype.names or ())
    return data.is_test is None and (
        lacks_groups or lacks_strata or (study.is_in_time and data.times is None)
    )


class _Matches(NamedTuple):
    places: Ints
    """Each row's place in the sketch, or -1."""
    is_new: Bools
    is_judged: Bools
    """Whether any of the row's views could be compared."""
    has_same_counts: bool
    """Whether each distinct row occurs as often as in the sketch, by which coarse rows are known too."""


def _match_rows(model: Model, sketch: Sketch, views: Views) -> _Matches:
    x, n_rows = model.schema.unconverted(model.schema.tables).read(views), len(views)
    places, sure_places = np.full(n_rows, -1), np.full(n_rows, -1)
    is_new, is_judged = np.zeros(n_rows, bool), np.zeros(n_rows, bool)
    same_counts = []
    for name, known in sketch.views.items():
        if name not in views or (found := known.find(x[name])) is None:
            continue
        has_view = ~x.lacks(name)
        is_found = has_view & (found >= 0)
        differs = has_view & ~is_found & ~_has_new_gaps(model.schema.tables.get(name), x[name])
        is_new, is_judged = is_new | differs, is_judged | differs | is_found
        same_counts.append(
            found.min() >= 0 and np.array_equal(np.sort(known.hashes[found]), np.sort(known.hashes))
        )
        if known.tells_apart:
            places = np.where(is_found & (places < 0), found, places)
            if is_found.mean() > _TELLING_SHARE:
                sure_places = np.where(is_found & (sure_places < 0), found, sure_places)
    places = np.where(is_new, sure_places, places)
    return _Matches(places, is_new, is_judged, bool(same_counts) and all(same_counts))


def _has_new_gaps(known: TableColumns | None, table: Any) -> Any:
    """Whether each row has a gap where no training row had one, as if a training row had lost a value."""
    if known is None or table.gaps is None:
        return np.False_
    return table.gaps[:, ~np.isin(known.sources(), list(known.n_gaps))].any(axis=1)
