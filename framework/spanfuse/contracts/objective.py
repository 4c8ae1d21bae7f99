"""The parts of an objective: a loss, and penalties. Each needs only its cvxpy expression."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from spanfuse.contracts.component import Component, OneOrMore
from spanfuse.contracts.solver import defining_class
from spanfuse.core.arrays import Array, Floats, Ints
from spanfuse.data.forms import Facts
from spanfuse.errors import SpecError, choices
from spanfuse.tasks.base import Target

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False)
class Design:
    """The design matrix of a linear model, or those of its columns that a penalty applies to."""

    rows: Floats
    """Z, with a row for each sample."""
    weight: Floats
    """One for each sample, summing to 1."""
    facts: Facts
    """As a table's. `view` is always there."""
    memo: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)
    """For what penalties and solvers derive from the design, and need again along a path."""

    def remember(self, key: object, derive: Callable[[], Derived]) -> Derived:
        """Return `derive()`, which is called only the first time that this key is asked for."""
        if key not in self.memo:
            self.memo[key] = derive()
        found: Derived = self.memo[key]
        return found

    def part(self, views: Sequence[str] | None) -> tuple[Ints | slice, "Design"]:
        """Return the positions of these views' columns, and their design."""
        if views is None:
            return slice(None), self
        return self.remember(("views", *views), lambda: self._cut(views))

    def _cut(self, views: Sequence[str]) -> tuple[Ints | slice, "Design"]:
        known = self.facts["view"]
        for name in sorted(set(views) - set(known)):
            valid = choices(name, dict.fromkeys(map(str, known)))
            raise SpecError(f"A penalty names the view {name!r}, which the head does not get. {valid}")
        at = np.flatnonzero(np.isin(known, views))
        columns = slice(at[0], at[-1] + 1) if at[-1] - at[0] < len(at) else at
        facts = {name: fact[columns] for name, fact in self.facts.items()}
        return columns, Design(self.rows[:, columns], self.weight, facts)


class ObjectivePart(Component):
    """A loss or a penalty."""

    def offers(self, method: str) -> bool:
        """Whether it has this optional method. One inherited from above its `expression` does not count."""
        return _is_written_for_expression(type(self), method)


@cache
def _is_written_for_expression(cls: type, method: str) -> bool:
    return issubclass(defining_class(cls, method), defining_class(cls, "expression"))


class Loss(ObjectivePart):
    """How far a model's outputs are from the targets. Both have a row for each sample.

    Only `expression` is required. `gradient` or `prox` admits the fast solver, and `value` the neural heads.

    Examples
    --------
    >>> class Exponential(Loss):
    ...     name = "exponential"
    ...     tasks = frozenset({"classification"})
    ...
    ...     def expression(self, outputs, targets):
    ...         return cp.exp(-cp.multiply(targets, outputs))
    """

    kind: ClassVar[str] = "loss"
    link: ClassVar[Literal["identity", "log"]] = "identity"
    """Under `log`, the prediction is the exponential of the output."""

    @abstractmethod
    def expression(self, outputs: Any, targets: Floats) -> Any:
        """In cvxpy, and convex in `outputs`: the loss of each entry, or of each row."""

    def value(self, outputs: Array, targets: Array, xp: Any) -> Array:
        """The same for arrays, computed through the array namespace `xp`, which may be torch's."""
        raise NotImplementedError

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        """For a differentiable loss, its derivative by each output."""
        raise NotImplementedError

    def prox(self, outputs: Floats, targets: Floats, step: float) -> Floats:
        """For a loss with kinks, the u that minimises `step * loss(u) + |u - outputs|^2 / 2`."""
        raise NotImplementedError

    @property
    def takes_signs(self) -> bool:
        """Whether its targets are always +1 and -1, as they are if it is for classification only."""
        return self.tasks == {"classification"}

    @property
    def compares_rows(self) -> bool:
        """Whether it sets rows' risks against each other, as it does if it is for survival only."""
        return self.tasks == {"survival"}

    @property
    def is_unit_free(self) -> bool:
        """Whether it gives the same fit in any unit and offset of a target, which heads may then rescale."""
        return False

    def scaled_to(self, targets: Floats, weight: Floats) -> Self:
        """This loss with a number for each setting that follows the spread of the training targets."""
        return self

    def n_outputs(self, targets: Floats) -> int:
        """One for each column of the targets, but in survival one in all."""
        return 1 if self.compares_rows else targets.shape[1]

    def targets(self, y: Target) -> Floats:
        """What it is given as `targets`: the signs of the code, or else `y.values` in their own units.

        In survival it is four columns: the time, 1 for an event, the row's weight and its stratum. Under
        late entry, a fifth has the time of entry.
        """
        return y.task.loss_targets(y)

    def formula(self) -> str:
        """The loss of the output f for the target y, for people to read."""
        import cvxpy as cp

        return str(self.expression(cp.Variable((2, 1), "f"), cp.Parameter((2, 1), "y")))

    def evaluated(self, outputs: Floats, targets: Floats) -> Floats:
        """From `value` if it has that, and otherwise from the expression."""
        if self.offers("value"):
            return np.asarray(self.value(outputs, targets, np))
        import cvxpy as cp

        return np.asarray(self.expression(cp.Constant(outputs), targets).value)

    def mean_over(self, predictions: Floats, targets: Floats, weight: Floats) -> float:
        """Return the weighted mean loss of a regression's predictions, which a search judges them by."""
        outputs = np.log(predictions.clip(min=1e-300)) if self.link == "log" else predictions
        losses = self.scaled_to(targets, weight).evaluated(outputs, targets)
        return float(np.average(losses, axis=0, weights=weight).sum())


class Penalty(ObjectivePart):
    """A cost on a linear model's weights, which have a row for each column of the design.

    Only `expression` is required. `gradient` or `prox` admits the fast solver. None of them includes the
    strength.

    Examples
    --------
    >>> class Largest(Penalty):
    ...     name = "largest"
    ...
    ...     def expression(self, weights, design):
    ...         return cp.max(cp.abs(weights))
    """

    kind: ClassVar[str] = "penalty"
    acts_only: ClassVar[dict[str, Any]] = {
        "share": ("if `strength` is `auto`", lambda self, _: self.strength == "auto"),
    }

    strength: NonNegativeFloat | Literal["auto"] = "auto"
    """The factor on it, beside the mean loss. `auto` is chosen along a path, on inner folds."""
    share: PositiveFloat = 1.0
    """With `auto`, a factor on its strength all along the path. It balances several penalties."""
    views: OneOrMore[str] | None = None
    """The views whose weights it applies to; by default, all."""

    @abstractmethod
    def expression(self, weights: Any, design: Design) -> Any:
        """In cvxpy: one number, convex in `weights`."""

    def value(self, weights: Floats, design: Design) -> float:
        """The same for an array. It only saves time."""
        raise NotImplementedError

    def gradient(self, weights: Floats, design: Design) -> Floats:
        """For a differentiable penalty, its derivative by each weight."""
        raise NotImplementedError

    def prox(self, weights: Floats, design: Design, step: float) -> Floats:
        """For a penalty with kinks, the u that minimises `step * penalty(u) + |u - weights|^2 / 2`."""
        raise NotImplementedError

    def dual_norm(self, gradient: Floats, design: Design) -> float:
        """For a norm, the least strength at which this gradient leaves all weights 0: a path's start."""
        raise NotImplementedError

    def formula(self) -> str:
        """The penalty on the weights W, for people to read."""
        import cvxpy as cp

        return str(self.expression(cp.Variable((6, 2), "W"), toy_design()))

    def evaluated(self, weights: Floats, design: Design) -> float:
        """From `value` if it has that, and otherwise from the expression."""
        if self.offers("value"):
            return float(self.value(weights, design))
        import cvxpy as cp

        return float(np.sum(self.expression(cp.Constant(weights), design).value))


def toy_design() -> Design:
    """Twelve rows of two views, for looking at an expression without data."""
    rng = np.random.default_rng(0)
    facts = {"view": np.repeat(["a", "b"], [4, 2]), "name": np.array([f"x{at}" for at in range(6)])}
    return Design(rng.standard_normal((12, 6)), rng.dirichlet(np.full(12, 20.0)), facts)
