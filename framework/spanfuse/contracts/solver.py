"""Problems are data, and a solver solves the types of problem that it declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context

Point = TypeVar("Point")


@dataclass(frozen=True)
class Solution(Generic[Point]):
    point: Point
    iterations: int = 0
    memo: object = None
    """Whatever else helps the same solver to start from here."""


@dataclass(frozen=True)
class Statement(Generic[Point]):
    """A `cvxpy.Problem`, and how to read the point from it once it is solved."""

    program: Any
    read: Callable[[], Point]


class Problem(ABC, Generic[Point]):
    """Something to minimise, held as NumPy arrays."""

    @abstractmethod
    def objective(self, point: Point) -> float:
        """The value at a feasible point. This scores solvers, which never score themselves."""

    def on_host(self, backend: Backend) -> Self:
        """All in NumPy, as `objective` and `state` need it. Override it to hold arrays of the backend."""
        return self


class ConvexProblem(Problem[Point]):
    @abstractmethod
    def state(self) -> Statement[Point]:
        """The same problem in cvxpy. Import cvxpy in here, not at the top of the module."""


class Solver(Component):
    """Solves the problem types it declares. One that fails raises, and one that stops early warns."""

    kind: ClassVar[str] = "solver"
    solves: ClassVar[tuple[type, ...]]

    @abstractmethod
    def solve(self, problem: Any, ctx: Context, start: Solution[Any] | None = None) -> Solution[Any]:
        """`start` solved a neighbouring problem with the same constraints."""
