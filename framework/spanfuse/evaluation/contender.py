"""What `evaluate` needs of a model that it compares."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from spanfuse.core.arrays import Ints
from spanfuse.core.progress import Progress
from spanfuse.data.frames import by_position
from spanfuse.data.views import SomeViews, Views
from spanfuse.inputs.dataset import Dataset
from spanfuse.specs.writing import written
from spanfuse.tasks.base import Task


@dataclass(frozen=True)
class Contender:
    """A named model. As it is here, it is one that is fitted already. Subclasses fit one in each fold."""

    name: str
    source: Any = None
    """The estimator or the spec, as it was given."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    varied: Mapping[str, Any] = field(default_factory=dict)
    """The overrides in which it differs from the other runs of its spec."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The further arguments of a spec's estimator."""
    views: Sequence[str] | None = None
    """The views that it is given, if not all."""
    columns: Sequence[int] | None = None
    """The columns of a lone table that it is given, if not all."""

    @property
    def title(self) -> str:
        return " ".join([self.name, *(f"{path}={written(value)}" for path, value in self.varied.items())])

    @property
    def own_task(self) -> Task | None:
        """The task without a target that it is made for, if it is."""
        return None

    def settings(self) -> dict[str, Any]:
        """Describe the model in JSON's types."""
        return {"estimator": repr(self.source)}

    def check(self, data: Dataset) -> None:
        """Raise a `SpecError` if the model cannot learn this task from these views."""

    def fit(self, data: Dataset, rows: Ints, seed: int, progress: Progress, calibrate: bool) -> Any:
        """Return a model that is fitted on these rows. It needs probabilities only if told to `calibrate`."""
        return self.source

    def select(self, X: Views) -> Views:
        """Return the part of the features that the model is given."""
        if self.columns is not None:
            return Views({name: by_position(X[name].data)[:, self.columns] for name in X.forms})
        return X if self.views is None else SomeViews({name: X[name] for name in self.views})
