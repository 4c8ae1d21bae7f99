"""The settings of a component that minimises a loss and penalties."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from spanfuse.api import Component, Loss, Penalty, Solver, Task, slot
from spanfuse.problems import LinearFit
from spanfuse_plugins.objectives.cox import Cox
from spanfuse_plugins.objectives.losses import Logistic, Squared
from spanfuse_plugins.solvers.proximal.solver import Proximal


def choose_loss(given: Loss | None, task: Task) -> Loss:
    """Return the loss that a component was given, or else the task's own."""
    return given or next(cls() for cls in (Logistic, Squared, Cox) if cls.name == task.default_loss)


class StatedObjective(Component):
    """A component that hands its solver a `LinearFit` of its loss and penalties."""

    loss: Loss | None = None
    """By default `logistic` for classes, `squared` in regression, and `cox` in survival."""
    penalties: list[Penalty] = slot(["l2"])
    """They are added up."""
    solver: Solver = slot("auto")
    """By default, the fastest that solves exactly this objective."""

    @model_validator(mode="after")
    def _can_be_solved(self) -> Self:
        LinearFit.check_parts(self.loss, self.penalties)
        lack = self.solver.refusal(self) if isinstance(self.solver, Proximal) else None
        if cause := lack or self.solver.undeclared(
            self.loss.name if self.loss else None, [one.name for one in self.penalties]
        ):
            raise ValueError(f"the solver {cause}")
        return self

    def problems(self) -> Mapping[str, type]:
        return {"solver": LinearFit}

    def formula(self) -> str:
        usual = f"{Logistic().formula()}\n    in regression: {Squared().formula()}"
        usual += f"\n    in survival: {Cox().formula()}" * ("survival" in self.tasks)
        lines = [
            "Minimise over the weights W and the bias b, with the outputs f = Z W + b:",
            f"    the weighted mean over the rows of {_written(self.loss) if self.loss else usual}",
        ]
        for one in self.penalties:
            share = "" if one.share == 1 else f"{one.share:g} x "
            strength = f"{share}auto" if one.strength == "auto" else f"{one.strength:g}"
            views = f", on {', '.join(one.views)}" if one.views else ""
            lines.append(f"  + {strength} x {_written(one)}{views}")
        return "\n".join(lines)


def _written(part: Loss | Penalty) -> str:
    """An inherited formula would be that of another expression."""
    try:
        base: Any = Loss if isinstance(part, Loss) else Penalty
        return str(part.formula() if part.offers("formula") else base.formula(part))
    except Exception:  # its expression needs the data
        return f"{part.name}: {part.summary()}"
