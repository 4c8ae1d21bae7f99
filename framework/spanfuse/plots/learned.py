"""What a model learned, as its fitted parts draw it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.core.fitted import Fitted, Section
from spanfuse.data.study import Study
from spanfuse.errors import NothingToPlotError
from spanfuse.estimators.model import Model
from spanfuse.robustness.trial import checked_model
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.separate_fits import fits_by_columns


@dataclass(frozen=True)
class Offered:
    """A section, with the reports of all the parts that give it, by member."""

    section: Section
    reports: dict[str, Mapping[str, Any]]

    def drawn(self, **options: Any) -> Plot:
        canvas = Canvas()
        if self.section.draw is not None:
            self.section.draw(canvas, self.reports, **options)
        return canvas.figure


def name_output(study: Study, at: int) -> str:
    """Return the name of one of a model's several targets or causes."""
    return (
        f"cause {study.causes[at]}"
        if study.causes
        else study.targets[at]
        if study.targets
        else f"target {at}"
    )


def named_fits(state: Model) -> dict[str, FittedSpec]:
    """Return the model's fits by the targets or the cause that each has learned. A lone fit has no name."""
    return {
        "" if isinstance(own, slice) else ", ".join(name_output(state.study, at) for at in own): fit
        for own, fit in fits_by_columns(state.fitted)
    }


def offered_sections(model: Any) -> list[Offered]:
    found: dict[str, Offered] = {}
    for member, part in _parts(named_fits(checked_model(model)._model), ""):
        for section in part.sections():
            found.setdefault(section.title, Offered(section, {})).reports.setdefault(member, part.report())
    return list(found.values())


def _parts(value: object, member: str) -> Iterator[tuple[str, Fitted]]:
    """Every fitted part. One that is held under a name belongs to the member of that name."""
    if isinstance(value, Fitted) and is_dataclass(value):
        yield member, value
        for field in fields(value):
            yield from _parts(getattr(value, field.name), member)
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else (("", one) for one in value):
            if isinstance(item, Fitted):
                yield from _parts(item, ", ".join(filter(None, (member, str(key)))))


def _named(model: Any, name: str, **options: Any) -> Plot:
    for one in offered_sections(model):
        if one.section.name == name:
            return one.drawn(**options)
    raise NothingToPlotError(f"No part of this model has the plot {name!r}. `report` shows all that it has.")


def spectrum(model: Any) -> Plot:
    """Each view's eigenvalues before and after learning.

    Parameters
    ----------
    model : estimator
        Fitted. It has an ASKF head.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _named(model, "spectrum")


def sizes(model: Any) -> Plot:
    """A signature's score on inner folds by its number of columns, beside its teacher's.

    Parameters
    ----------
    model : Classifier, Regressor or Survival
        Fitted. It has the head `signature`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _named(model, "sizes")


def priorities(model: Any, most: int = 20) -> Plot:
    """The leading columns and their importance.

    Parameters
    ----------
    model : estimator
        Fitted. It has the encoder `feature-priority`.
    most : int
        How many columns to show.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _named(model, "priorities", most=most)


def rounds(model: Any) -> Plot:
    """The columns seen and the loss, by round.

    Parameters
    ----------
    model : estimator
        Fitted. It has the head `series`, `parallel` or `boost`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _named(model, "rounds")


def burnt_columns(model: Any) -> Plot:
    """The columns of each code that were kept and pruned.

    Parameters
    ----------
    model : Classifier
        Fitted. It has the head `parallel`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _named(model, "burnt_columns")


def anchors(model: Any) -> Plot:
    """The training rows behind each subset of terms.

    Parameters
    ----------
    model : estimator
        Fitted. It has the head `orbit`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _named(model, "anchors")


def training_curve(model: Any) -> Plot:
    """The loss by epoch.

    Parameters
    ----------
    model : estimator
        Fitted. It has a neural head.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _named(model, "training_curve")
