"""The `Task`, which knows what a kind of outcome needs, and the `Target`, which holds one for some rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Device, Floats, Ints
from spanfuse.core.memory import require_memory
from spanfuse.data.giveaways import Outcome
from spanfuse.data.targets import check_length
from spanfuse.data.views import Views
from spanfuse.tasks.calibration import Calibration, ScoreClip
from spanfuse.tasks.code import Code
from spanfuse.tasks.metrics.assessor import Assessor
from spanfuse.tasks.risk_sets import FollowUp

Offsets = Literal["none", "fitted", "shrunk"]
"""Whether calibration shifts each class's scores: not at all, fully, or as far as chance cannot explain."""


@dataclass(frozen=True)
class Target:
    """What is to be learned, with everything else that is known of each training row."""

    values: Floats
    """One row a sample: its class's code word, or its regression targets, neither centred nor scaled.
    In survival, its martingale residual under a model without features."""
    labels: Ints | None
    """Classes as 0, 1, ..., or None if the task has no classes."""
    code: Code | None
    """The code that `values` are written in, or None if the task has no classes."""
    weight: Floats
    """Sample times class weight, always positive."""
    held_out: "HeldOut | None" = None
    """Validation rows, if some part asked for them and enough rows were given."""
    groups: Ints | None = None
    """A number for each row's group, if the rows have groups."""
    times: Ints | None = None
    """The rank of each row's time."""
    taken_from: Ints | None = None
    """What `positions` gives, once rows have been left out."""
    follow_up: FollowUp | None = None
    """The times and events, in survival."""
    cell_weight: Floats | None = None
    """With several labels, a further factor for each row and label, from `class_weight`."""
    sites: Ints | None = None
    """A number for each row's site, such as its hospital or study. A split may part its rows."""
    task: "Task" = field(kw_only=True)
    """It equals its name, such as "classification", "regression" or "survival"."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def followed(self) -> FollowUp:
        """`follow_up`, for code that runs only in survival."""
        assert self.follow_up is not None
        return self.follow_up

    @property
    def has_late_entry(self) -> bool:
        """Whether some rows were not at risk from time 0."""
        return self.follow_up is not None and self.follow_up.entry is not None

    @property
    def encoding(self) -> Floats:
        """The matrix that takes decoded scores to the columns of `values`."""
        return np.eye(self.values.shape[1]) if self.code is None else self.code.encoding

    def decode(self, scores: Floats, backend: Device) -> Floats:
        """Turn scores for the columns of `values` into class scores. Other predictions stay as they are."""
        if self.code is None:
            return scores
        return backend.to_numpy(self.code.decode(backend.asarray(scores), backend))

    def positions(self) -> Ints:
        """Return where each row stood among those that the user gave to `fit`."""
        return np.arange(len(self)) if self.taken_from is None else self.taken_from

    def take(self, rows: Ints) -> "Target":
        """Return the targets of the rows at these positions."""

        def taken(values: Any) -> Any:
            return None if values is None else values[rows]

        return replace(
            self,
            values=self.task.take_values(self, rows),
            follow_up=self.follow_up and self.follow_up.take(rows),
            labels=taken(self.labels),
            weight=self.weight[rows],
            groups=taken(self.groups),
            times=taken(self.times),
            sites=taken(self.sites),
            cell_weight=taken(self.cell_weight),
            taken_from=self.positions()[rows],
        )

    def centre_within_sites(self, values: Floats) -> Floats:
        """Subtract from each of these rows the weighted mean of its site or, without sites, of all rows."""
        sites = np.zeros(len(self), np.intp) if self.sites is None else self.sites
        members = (np.unique(sites)[:, None] == sites).astype(values.dtype)
        shares = members * self.weight / (members @ self.weight)[:, None]
        return np.asarray(values - members.T @ (shares.astype(values.dtype) @ values))

    def blank(self) -> "Target":
        """Return only the task and the number of rows, for work that is the same under any targets."""
        return Target(np.zeros((len(self), 0)), None, None, np.ones(len(self)), task=self.task)

    def recoded(self, code: Code | None) -> "Target":
        """Return the same classes under another code. With None, the target stays as it is."""
        if code is None:
            return self
        width = code.matrix.shape[1]
        # Heads hold about a dozen arrays of the targets' shape.
        require_memory(
            12 * len(self) * width,
            f"A code of {width:,} columns on {len(self):,} rows",
            "Use a shorter code.",
        )
        held_out = self.held_out and HeldOut(self.held_out.x, self.held_out.y.recoded(code))
        return replace(self, values=code.matrix[self.labels], code=code, held_out=held_out)

    def one_hot(self) -> "Target":
        """Return the same classes with a column for each. A target without classes stays as it is."""
        return self.recoded(self.code and Code(np.eye(len(self.code.matrix))))


@dataclass(frozen=True)
class HeldOut:
    """Validation rows that nothing is fitted on. `x` has been through the same encoders as the rest."""

    x: Views
    """The rows."""
    y: Target
    """Their targets."""


class ParsedTarget(NamedTuple):
    """A user's `y`, checked and ready for a fit."""

    target: Target
    values: NDArray[Any]
    """As `Task.read` gives them."""
    classes: NDArray[Any] | None = None
    """The user's labels, sorted."""
    learned: Ints | None = None
    """The positions of the classes that have any weight, which are those that `target` numbers."""


class UnitTargets(NamedTuple):
    """Targets for least squares, in which every column counts alike whatever its unit or code."""

    values: Floats
    """An indicator for each class, or the standardised quantities."""
    to_scores: Floats
    """A prediction of `values`, times this matrix and plus `centre`, is a score for `Target.values`."""
    centre: Floats


class Part(NamedTuple):
    """A piece of a target, such as one label or one cause, to which a spec is fitted apart."""

    rows: Ints
    """The positions of the rows for which it is known."""
    target: Target
    """Of those rows."""
    mixer: Floats
    """The matrix that takes its calibrated scores to the columns of the whole target's."""

    @classmethod
    def of(cls, whole: Target, rows: Ints, target: Target, mixer: Floats) -> "Part":
        """Give `target`, which has these rows' outcomes and weights, all else that is known of them."""
        known = {"groups": whole.groups, "times": whole.times, "sites": whole.sites}
        own: dict[str, Any] = {name: one[rows] for name, one in known.items() if one is not None}
        return cls(rows, replace(target, taken_from=whole.positions()[rows], **own), mixer)


class Task(str, ABC):
    """A kind of outcome. It equals its name, and answers everything that differs from one kind to another.

    The `scores` that its methods take are decoded: one column for each class, each quantity, or the risk.
    What a task does not override treats `Target.values` as quantities.
    """

    has_target: ClassVar[bool] = True
    has_classes: ClassVar[bool] = False
    has_events: ClassVar[bool] = False
    assessor: ClassVar[type[Assessor]]
    """What holds its metrics and its baseline, and gathers predictions for them."""
    default_loss: ClassVar[str]
    """The name of the loss that a head minimises unless it is given another."""
    fixed_settings: ClassVar[Mapping[str, Any]] = {"codebook": None, "threshold": None}
    """The settings of a spec that have no use here, with the values that switch them off."""
    one_fold_from: ClassVar[int] = 1800
    """From this many rows, one fold tells a fit's settings apart."""

    @property
    def family(self) -> "Task":
        """The task that heads see, and whose estimator learns this one."""
        return self

    def is_done_by(self, part: Any) -> bool:
        """Tell whether a component can take part in this task, whatever the parts inside it can."""
        return self in part.tasks

    # The target.

    def recognises(self, y: Any) -> bool:
        """Tell whether a `y` that is given for this task's family is of this kind."""
        return False

    @abstractmethod
    def read(self, y: Any) -> NDArray[Any]:
        """Check a user's `y`, and return it as one array with an entry for each row."""

    @abstractmethod
    def target(self, values: NDArray[Any], classes: NDArray[Any] | None = None) -> Target:
        """Make a `Target` with equal weights of what `read` returned. `classes` fixes their numbering."""

    def parse(
        self, y: Any, weight: Floats, classes: NDArray[Any] | None = None, class_weight: Any = None
    ) -> ParsedTarget:
        """Check a user's `y` for a fit, and refuse one from which nothing can be learned.

        With `classes`, `y` is only some of the rows, and need not have them all.
        """
        values = self.read(y)
        check_length(values[:, 0] if values.ndim == 2 else values, len(weight), "y")
        return ParsedTarget(replace(self.target(values), weight=weight), values)

    def divide(self, y: Target) -> list[Part]:
        """Return the parts to which a spec is fitted apart, or none if a head can learn `y` as it is."""
        return []

    def combine(
        self, y: Target, parts: list[Part], unseen_scores: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        """Return the matrix and the bias that take the parts' scores, side by side, to the final ones.

        `unseen_scores()` has each part's scores of the rows that it had not seen, and NaN for the others.
        """
        return np.eye(y.values.shape[1]), np.zeros(y.values.shape[1])

    def find_classes(self, *labels: Any) -> NDArray[Any] | None:
        """Return the classes among several sets of labels, if the task has classes."""
        return None

    def outcomes(self, values: NDArray[Any]) -> list[Outcome]:
        """Split what `read` returned into the columns that a feature might give away."""
        return [Outcome("the target", cells, self.has_classes) for cells in values.reshape(len(values), -1).T]

    def take_values(self, y: Target, rows: Ints) -> Floats:
        """Return `y.values` for these rows alone."""
        return y.values[rows]

    def loss_targets(self, y: Target) -> Floats:
        """Return what a `Loss` gets as its targets."""
        return y.values

    def value_scale(self, y: Target) -> tuple[Floats, Floats]:
        """Return the centre and the unit of each column of `y.values`. A constant column has the unit 0."""
        return measure_spread(y.values)

    def unit_targets(self, y: Target) -> UnitTargets:
        """Return targets for a least-squares method. A quantity that varies only by rounding becomes 0."""
        centre, deviation = measure_spread(y.values)
        values = (y.values - centre) / np.where(deviation > 0, deviation, np.inf)
        return UnitTargets(values, np.diag(deviation), centre)

    # Splits.

    def strata(self, y: Target) -> Ints:
        """Return a number for each row. Folds share out each number evenly, and always train on each."""
        return np.zeros(len(y), np.intp)

    def can_validate(self, y: Target, rows: Ints | Bools) -> bool:
        """Tell whether these rows can show one model to be better than another."""
        return True

    # Validation.

    def fit_temperature(self, scores: Floats, y: Target) -> float:
        """Return what the scores are best divided by."""
        return 1.0

    @abstractmethod
    def loss(self, scores: Floats, y: Target) -> float:
        """Return the mean loss of the scores as they stand: cross-entropy, 1 - R2, or Cox's for an event."""

    def validation_loss(self, scores: Floats, y: Target, price: float | None = None) -> float:
        """Return the loss at the best temperature, with a model's `price` taken off its log-likelihood.

        A model with a price also answers for its overconfidence, so the temperature may only sharpen it.
        """
        temperature = min(self.fit_temperature(scores, y), np.inf if price is None else 1.0)
        return self.add_price(self.loss(scores / temperature, y), price or 0.0, y)

    @abstractmethod
    def add_price(self, loss: float, price: float, y: Target) -> float:
        """Return what a `loss` on these rows becomes if `price` is taken off the log-likelihood."""

    @abstractmethod
    def residuals(self, scores: Floats, y: Target) -> Floats:
        """Return errors, a row for each sample, whose weighted mean square sum is a Brier score or 1 - R2.

        Being quadratic, that loss can be minimised exactly over blends of models.
        """

    @abstractmethod
    def score(self, scores: Floats, y: Target) -> float:
        """Return the accuracy, R2 or Harrell's C."""

    # Calibration.

    @abstractmethod
    def calibrate(self, scores: Floats, y: Target, offsets: Offsets = "none") -> Calibration:
        """Fit a `Calibration` to the scores of rows that the model has not seen."""

    def recalibrate(self, scores: Floats, y: Target) -> Calibration:
        """Fit a `Calibration` to another cohort, whose outcomes may be at another level."""
        return self.calibrate(scores, y, "fitted")

    def complete(
        self, calibration: Calibration, training_scores: Callable[[], Floats], y: Target, is_exact: bool
    ) -> Calibration:
        """Add from the training rows whatever predicting needs, and unseen rows have not given."""
        return calibration

    def weighs_classes(self, y: Target) -> bool:
        """Tell whether the rows' weights favour some class."""
        return False

    @abstractmethod
    def score_clip(self, y: Target) -> ScoreClip:
        """Return the limits on calibrated scores that these training rows justify."""

    def evening_factor(self, training_scores: Callable[[], Floats]) -> float:
        """Return the factor that makes a model's scores fit to be averaged with any other model's."""
        return 1.0


def measure_spread(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of each column's known values.

    The deviation is 0 if they vary only by rounding.
    """
    known = ~np.isnan(values)
    first = values[known.argmax(axis=0), np.arange(values.shape[1])]
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    unit = np.ldexp(0.5, np.frexp(np.fmax.reduce(np.abs(values)))[1])
    offsets, known = values / unit - first / unit, known | ~known.any(axis=0)
    deviation = offsets.std(axis=0, where=known)
    return first + unit * offsets.mean(axis=0, where=known), unit * deviation * (
        deviation > 4 * np.finfo(float).eps
    )
