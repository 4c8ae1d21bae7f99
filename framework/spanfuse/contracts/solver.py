"""Problems are data, and a solver solves the types of problem that it declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial, wraps
from typing import Any, ClassVar, Generic, Self, TypeVar

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context
from spanfuse.errors import SpecError

Point = TypeVar("Point")


@dataclass(frozen=True)
class Solution(Generic[Point]):
    """What a solver returns."""

    point: Point
    """The minimiser, of the type that the problem's `objective` takes."""
    iterations: int = 0
    """How many steps the solver took."""
    memo: object = None
    """Whatever else helps the same solver to start from here."""
    optimality: Mapping[str, float] = field(default_factory=dict)
    """How near the optimum the solver knows it is: a duality `gap`, or a `residual` of its conditions."""
    solver: str | None = None
    """The name of another solver, if the problem was handed on to it."""


@dataclass(frozen=True)
class Statement(Generic[Point]):
    """A `cvxpy.Problem`, and how to read the point from it once it is solved."""

    program: Any
    """The `cvxpy.Problem`."""
    read: Callable[[], Point]
    """Gives the point, once the program is solved."""


class Problem(ABC, Generic[Point]):
    """Something to minimise, held as NumPy arrays."""

    @abstractmethod
    def objective(self, point: Point) -> float:
        """The value at a feasible point. This scores solvers, which never score themselves."""

    def on_host(self, backend: Backend) -> Self:
        """All in NumPy, as `objective` and `state` need it. Override it to hold arrays of the backend."""
        return self


class ConvexProblem(Problem[Point]):
    """A problem that can also be stated in cvxpy, so that `clarabel` and `scs` can solve it."""

    @abstractmethod
    def state(self) -> Statement[Point]:
        """The same problem in cvxpy. Import cvxpy in here, not at the top of the module."""


class Solver(Component):
    """Solves the problem types it declares. One that fails raises, and one that stops early warns."""

    kind: ClassVar[str] = "solver"
    solves: ClassVar[tuple[type, ...]]
    """Their subclasses count only if they override nothing: the solver would not see what they change."""
    losses: ClassVar[Collection[str] | None] = None
    """For a solver of `LinearFit`, the names of the only losses that it takes. None stands for any."""
    penalties: ClassVar[Collection[str] | None] = None
    """The same for penalties."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Here, since any component may hand a solver any problem, whatever it declares.
        if callable(solve := vars(cls).get("solve")):
            setattr(cls, "solve", _guarded(solve))  # noqa: B010 (mypy refuses to assign to a method)

    @abstractmethod
    def solve(self, problem: Any, ctx: Context, start: Solution[Any] | None = None) -> Solution[Any]:
        """`start` solved a neighbouring problem with the same constraints."""

    def refusal(self, problem: Any) -> str | None:
        """Say why it cannot take this problem of a type that it solves, such as for its loss, if it cannot.

        `solve` then raises a `SpecError` with that reason.
        """
        return None

    def undeclared(self, loss: str | None, penalties: Iterable[str]) -> str | None:
        """Say which of these names is not among its `losses` or `penalties`, if one is not."""
        for kind, names, own in (("loss", [loss], self.losses), ("penalty", penalties, self.penalties)):
            for name in filter(None, names):
                if own is not None and name not in own:
                    taken = ", ".join(sorted(own)) or "none"
                    return f"{self.name!r} does not take the {kind} {name!r}. It takes: {taken}."
        return None

    def reason_against(self, problem: Any) -> str | None:
        """Say why `solve` would refuse this problem: for its type, its loss or penalties, or by `refusal`."""
        parts = problem.part_names() if hasattr(problem, "part_names") else (None, ())
        return unseen_change(self.solves, type(problem)) or self.undeclared(*parts) or self.refusal(problem)


def defining_class(cls: type, member: str) -> type:
    """Return the class among `cls` and its bases whose definition of a member is the one in force."""
    return next(base for base in cls.__mro__ if member in vars(base))


def can_solve(solves: tuple[type, ...], problem: type) -> bool:
    return issubclass(problem, solves) and not unseen_change(solves, problem)


def unseen_change(solves: tuple[Any, ...], problem: Any) -> str | None:
    """How the problem differs from the one that a solver of these types would solve, if it does."""
    changes = [_change(declared, problem) for declared in solves if issubclass(problem, declared)]
    return changes[0] if changes and all(changes) else None


@cache
def _change(declared: Any, problem: type) -> str | None:
    owner = partial(defining_class, problem)
    open_to_change: frozenset[str] = getattr(declared, "__abstractmethods__", frozenset())
    if "state" in open_to_change and not issubclass(owner("state"), owner("objective")):
        return (
            f"{problem.__name__} overrides objective() but not state(), so the objective of "
            f"{owner('state').__name__} would be minimised. Write the change into state() too."
        )
    fixed = set(dir(declared)) - open_to_change - {"on_host", "_abc_impl"}
    for name in sorted(name for name in fixed if not name.startswith("__")):
        is_code = callable(member := getattr(declared, name)) or hasattr(member, "__get__")
        if is_code and not issubclass(declared, owner(name)):
            return (
                f"{problem.__name__} overrides {name}() of {declared.__name__}, which is the problem that "
                f"would be solved. Use a general solver such as clarabel, or one that lists "
                f"{problem.__name__} in `solves`."
            )
    return None


def _guarded(solve: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(solve)
    def guarded(self: Solver, problem: Any, *arguments: Any, **named: Any) -> Any:
        if reason := self.reason_against(problem):
            raise SpecError(f"The solver {self.name!r} cannot solve this problem: {reason}")
        return solve(self, problem, *arguments, **named)

    return guarded
