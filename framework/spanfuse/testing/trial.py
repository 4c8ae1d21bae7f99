"""A trial is one call of a component. Its methods `check_*` are the checks, and each kind adds its own."""

import pickle
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context
from spanfuse.contracts.solver import Solver
from spanfuse.data.forms import DenseTable, Proximity, View
from spanfuse.data.views import Views
from spanfuse.errors import ModelFileError
from spanfuse.persistence.model_file import read_model, write_model
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_backend
from spanfuse.tasks.base import HeldOut
from spanfuse.testing.cases import Case, Given, cases, contradicted, reference_backend
from spanfuse.testing.referee import require_consistent
from spanfuse.testing.verdicts import REPEATED, Breach, Snapshot, require, require_same, snapshot

C = TypeVar("C", bound=Component)

SEED = 7


def context(backend: Backend | None = None) -> Context:
    return Context(backend or reference_backend(), SEED, inside_spec=True)


def other_backends() -> list[Backend]:
    """Those that this machine can run. One that merely picks another counts as its pick."""
    found = [load_backend(name).suited(0) for name in installed().names(Backend.kind)]
    usable = {backend.name: backend for backend in found if not backend.absence()}
    return [backend for name, backend in usable.items() if name != reference_backend().name]


@contextmanager
def running_on(backend: Backend) -> Iterator[Context]:
    """Blames an error on the backend, for code that has run on NumPy already."""
    try:
        yield context(backend)
    except Breach:
        raise
    except Exception as error:
        raise Breach(
            f"on the backend {backend.name!r} it raised {type(error).__name__}: {str(error).rstrip('.')}",
            "Compute with backend.xp, and cross over with backend.to_numpy and backend.asarray",
        ) from error


def reloaded(state: object) -> Any:
    """After a trip through a model file."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.spanfuse")
        try:
            write_model(path, {}, [], state)
            return read_model(path)[1]
        except ModelFileError as error:
            raise Breach(
                f"its fitted state does not survive a model file: {str(error).rstrip('.')}",
                "Keep it in the fields of frozen dataclasses, and pass arrays through backend.to_numpy",
            ) from error


@dataclass(frozen=True)
class Trial(ABC, Generic[C]):
    component: C
    given: Given

    method: ClassVar[str]
    """The one that is called."""
    checks: ClassVar[tuple[str, ...]] = ("output", "inputs-unchanged", "global-random-state", "determinism")

    @classmethod
    @abstractmethod
    def all_of(cls, component: C, given: Given) -> Sequence[Self]: ...

    @classmethod
    def checks_of(cls, component: C, given: Given) -> tuple[str, ...]:
        return cls.checks

    @property
    @abstractmethod
    def label(self) -> str:
        """What tells it from the component's other trials."""

    @abstractmethod
    def arguments(self, ctx: Context) -> dict[str, Any]:
        """New ones for each call, by name and in order."""

    @abstractmethod
    def verify(self, result: Any, ctx: Context) -> None:
        """Raise a `Breach` unless the result is what the contract promises."""

    def observe(self, result: Any, backend: Backend) -> Snapshot:
        """The numbers by which two results are compared."""
        return snapshot(result, backend, "the result")

    def call(self, arguments: dict[str, Any]) -> Any:
        # By position, as the framework calls it.
        return getattr(self.component, self.method)(*arguments.values())

    def run(self, ctx: Context) -> Any:
        return self.call(self.arguments(ctx))

    def outcome(self, backend: Backend | None = None) -> Snapshot:
        ctx = context(backend)
        return self.observe(self.run(ctx), ctx.backend)

    def check_output(self) -> None:
        self.verify(self.run(context()), context())
        for problem in self._posed_problems():
            require_consistent(problem, reference_backend())

    def _posed_problems(self) -> list[object]:
        """The first of each type that the component hands to its solvers."""
        posed: dict[type, object] = {}

        def recording(solver: Any) -> Solver:
            def solve(_: Solver, problem: object, *rest: Any, **named: Any) -> Any:
                posed.setdefault(type(problem), problem)
                return solver.solve(problem, *rest, **named)

            recorder: Any = type("Recorder", (type(solver),), {"solve": solve, "__module__": __name__})
            made: Solver = recorder(**dict(solver))
            return made

        solvers = {slot: recording(one) for slot, one in self.component if isinstance(one, Solver)}
        if solvers:
            replace(self, component=self.component.model_copy(update=solvers)).run(context())
        return list(posed.values())

    def check_inputs_unchanged(self) -> None:
        ctx = context()
        arguments = self.arguments(ctx)

        def state() -> Snapshot:
            watched = {"self": dict(self.component), **arguments}
            parts = (snapshot(value, ctx.backend, name) for name, value in watched.items() if name != "ctx")
            return {path: array for part in parts for path, array in part.items()}

        before = state()
        self.observe(self.call(arguments), ctx.backend)
        require_same(
            before, state(), 0, f"after {self.method}", "Work on a copy: others read the same arrays"
        )

    def check_global_random_state(self) -> None:
        # A first call imports libraries, some of which draw as they load.
        self.outcome()
        with _unusual_global_states():
            before = _global_states()
            self.outcome()
            moved = [name for name, state in _global_states().items() if state != before[name]]
        require(not moved, f"it draws from or seeds the global {' and '.join(moved)}", "Draw from ctx.rng()")

    def check_determinism(self) -> None:
        remedy = "Draw only from ctx.rng(), and keep nothing between calls"
        require_same(self.outcome(), self.outcome(), REPEATED, "called again under the same seed", remedy)

    def check_backends(self) -> None:
        expected = self.outcome()
        for backend in other_backends():
            with running_on(backend) as ctx:
                result = self.run(ctx)
                self.verify(result, ctx)
                self.require_alike(expected, self.observe(result, backend), backend)

    def require_alike(self, expected: Snapshot, found: Snapshot, backend: Backend) -> None:
        require_same(
            expected,
            found,
            self.given.tolerance,
            f"on the backend {backend.name!r}",
            "Compute the same on every backend, in the inputs' precision and with draws from ctx.rng()",
        )


@dataclass(frozen=True)
class RowTrial(Trial[C]):
    """A call on rows and their targets."""

    case: Case

    checks = (*Trial.checks, "held-out")

    @classmethod
    def all_of(cls, component: C, given: Given) -> Sequence[Self]:
        return [cls(component, given, case) for case in cases(component, given)]

    @property
    def label(self) -> str:
        return self.case.label

    def holding_out(self, held_out: HeldOut) -> Self:
        return replace(self, case=replace(self.case, held_out=held_out, holds_out=True))

    def check_held_out(self) -> None:
        if any(part.needs_held_out() for _, part in self.component.walk()):
            self.require_only_validation()
            return
        # Held-out rows arrive whenever any other part of the spec asks for them.
        case, some = self.case, np.arange(len(self.case.held_out.y) + 1) % len(self.case.y)
        require_same(
            self.holding_out(case.held_out).outcome(),
            self.holding_out(HeldOut(case.x.take(some), contradicted(case.y.take(some)))).outcome(),
            REPEATED,
            "with other rows in y.held_out",
            "Fit nothing on them. To choose among candidates by them, make needs_held_out() true",
        )

    def require_only_validation(self) -> None:
        """A choice among candidates stands when the held-out rows move by a hair. An estimate moves too."""
        held_out = self.case.held_out
        x = Views({name: _nudged(view) for name, view in held_out.x.items()})
        y = replace(held_out.y, weight=held_out.y.weight * (1 + 1e-6))
        if y.labels is None:
            y = replace(y, values=y.values * (1 + 1e-6) + 1e-6)
        require_same(
            self.holding_out(held_out).outcome(),
            self.holding_out(HeldOut(x, y)).outcome(),
            1e-10,
            "with the held-out rows moved by a millionth",
            "Use y.held_out only to choose among candidates that were fitted without it",
        )


def _nudged(view: View) -> View:
    if isinstance(view, DenseTable | Proximity):
        return replace(view, values=view.values * (1 + 1e-6) + 1e-6)
    return view


def _global_states() -> dict[str, bytes]:
    states = {"random": random.getstate(), "numpy.random": np.random.get_state()}  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        states["torch.random"] = torch.get_rng_state().numpy()
    return {name: pickle.dumps(state) for name, state in states.items()}


@contextmanager
def _unusual_global_states() -> Iterator[None]:
    """Without a draw in between, code that seeds them would leave them just as its last call did."""
    states, torch = (random.getstate(), np.random.get_state()), sys.modules.get("torch")  # noqa: NPY002
    torch_state = torch.get_rng_state() if torch else None
    random.random()
    np.random.random()  # noqa: NPY002
    if torch:
        torch.rand(1)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)
