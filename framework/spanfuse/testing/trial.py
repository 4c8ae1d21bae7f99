"""The base of the trials. Each kind has one, with examples to call a component on and checks to make."""

import copy
import pickle
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args
from unittest.mock import patch

import numpy as np

from spanfuse.api import Backend, Component, Context, DenseTable, HeldOut, Proximity, Solver, View, Views
from spanfuse.core.fitted import held
from spanfuse.persistence.model_file import read_model, write_model
from spanfuse.runtime.registry import UNPACKAGED, Plugin, component_entry, installed
from spanfuse.specs.build import load_backend
from spanfuse.testing.assertions import (
    REORDERED,
    REPEATED,
    Snapshot,
    forbid_changes,
    forbid_errors,
    require,
    require_same,
    snapshot,
)
from spanfuse.testing.cases import Case, Given, make_cases, make_context
from spanfuse.testing.referee import require_consistent

C = TypeVar("C", bound=Component)

_TRIALS: dict[object, type["Trial[Any]"]] = {}
"""By the base class of each kind."""


def find_trial(component: Component) -> type["Trial[Any]"] | None:
    """Return the trial of the component's kind. A plugin keeps it in a module `trials` beside the kind."""
    bases = [base for base in type(component).__mro__ if "kind" in vars(base)]
    for package in (getattr(sys.modules.get(base.__module__), "__package__", "") for base in bases):
        if package and find_spec(f"{package}.trials"):
            import_module(f"{package}.trials")
    return next((_TRIALS[base] for base in bases if base in _TRIALS), None)


def save_and_load(state: object) -> Any:
    """Return the fitted state after a trip through a model file."""
    remedy = "Keep it in the fields of frozen dataclasses, and pass arrays through backend.to_numpy"
    # The state may hold the component, which need not be registered.
    entries = [component_entry(type(one), Plugin("", UNPACKAGED)) for one in held(state, Component)]
    with (
        TemporaryDirectory() as folder,
        patch.dict(installed().entries, {(one.kind, one.name): one for one in entries}),
        forbid_errors("saving and loading its fitted state", remedy),
    ):
        write_model(Path(folder, "model.spanfuse"), {}, [], state)
        return read_model(Path(folder, "model.spanfuse"))[1]


@dataclass(frozen=True)
class Trial(ABC, Generic[C]):
    """A component and one example to call it on. Each method `check_*` is a check.

    Defining a subclass of `Trial[MyKind]` makes it the trial of every component of that kind.
    """

    component: C
    """What is checked."""
    given: Given
    """The options that the kit was called with."""
    example: Any
    """One of the `examples`."""
    ctx: Context = field(default_factory=make_context)
    """The context to hand to the component. The check `backends` varies its backend."""

    checks: ClassVar[tuple[str, ...]] = ("output", "inputs-unchanged", "global-random-state", "determinism")
    """The names of the checks, in order. The check `save-and-load` is the method `check_save_and_load`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _TRIALS.update({kind: cls for base in vars(cls).get("__orig_bases__", ()) for kind in get_args(base)})

    @classmethod
    @abstractmethod
    def examples(cls, component: C, given: Given) -> Iterable[tuple[str, Any]]:
        """Yield the words that name an example in a failure, and the example: by default, the arguments."""

    @abstractmethod
    def call(self, *arguments: Any, **named: Any) -> Any:
        """Call the component, and return its result. The `arguments` arrive by name."""

    def verify(self, result: Any) -> None:
        """Fail, through `require`, unless the result is what the contract promises."""

    @classmethod
    def checks_of(cls, component: C, given: Given) -> tuple[str, ...]:
        """Return the checks that apply to this component. By default these are `checks`."""
        return cls.checks

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of `call` by name, as copies, so that one call cannot spoil the next."""
        return copy.deepcopy(dict(self.example))

    def observe(self, result: Any) -> Snapshot:
        """Return the arrays by which two results are compared."""
        return snapshot(result, self.ctx.backend, "the result")

    def run(self) -> Any:
        """Return the result of a new call."""
        return self.call(**self.arguments())

    def outcome(self) -> Snapshot:
        """Return the arrays in the result of a new call."""
        return self.observe(self.run())

    def check_output(self) -> None:
        """Verify the result, and the first problem of each type that the component hands to a solver."""
        posed: dict[type, object] = {}

        def record(solver: Any) -> Any:
            def solve(_: Solver, problem: object, *rest: Any, **named: Any) -> Any:
                posed.setdefault(type(problem), problem)
                return solver.solve(problem, *rest, **named)

            return type("Recorder", (type(solver),), {"solve": solve, "__module__": __name__})(**dict(solver))

        self.verify(self.run())
        if solvers := {slot: record(one) for slot, one in self.component if isinstance(one, Solver)}:
            replace(self, component=self.component.model_copy(update=solvers)).run()
        for problem in posed.values():
            require_consistent(problem)

    def check_inputs_unchanged(self) -> None:
        """Require that a call changes neither its arguments nor the component."""
        arguments = self.arguments()
        with forbid_changes({"self": dict(self.component), **arguments}, self.ctx.backend, "after the call"):
            self.observe(self.call(**arguments))

    def check_global_random_state(self) -> None:
        """Require that a call leaves the global generators of Python, NumPy and torch alone."""
        # A first call imports libraries, some of which draw as they load.
        self.outcome()
        generators = _list_global_generators()
        with ExitStack() as restoring:
            for get_state, set_state, draw in generators.values():
                restoring.callback(set_state, get_state())
                # Without a draw in between, code that seeds it would leave it just as its last call did.
                draw(1)
            before = {name: pickle.dumps(get()) for name, (get, *_) in generators.items()}
            self.outcome()
            moved = [name for name, (get, *_) in generators.items() if pickle.dumps(get()) != before[name]]
        require(not moved, f"it draws from or seeds the global {' and '.join(moved)}", "Draw from ctx.rng()")

    def check_determinism(self) -> None:
        """Require the same result under the same seed."""
        remedy = "Draw only from ctx.rng(), and keep nothing between calls"
        require_same(self.outcome(), self.outcome(), REPEATED, "called again under the same seed", remedy)

    def check_save_and_load(self) -> None:
        """Require that the result survives a model file."""
        result = self.run()
        before, after = self.observe(result), self.observe(save_and_load(result))
        remedy = "Keep all state in the dataclass's fields: nothing else is saved"
        require_same(before, after, REORDERED, "after saving and loading", remedy)

    def check_backends(self) -> None:
        """Require NumPy's result on every backend that this machine can run."""
        # One that merely picks another counts as its pick.
        found = [load_backend(name).suited(0) for name in installed().names(Backend.kind)]
        others = {one.name: one for one in found if not one.absence() and one.name != self.ctx.backend.name}
        reference, remedy = self.run(), "Compute with backend.xp, and cross over with to_numpy and asarray"
        expected = self.observe(reference)
        for name, backend in others.items():
            with forbid_errors(f"on the backend {name!r} it", remedy):
                replace(self, ctx=replace(self.ctx, backend=backend))._match_numpy(reference, expected)

    def _match_numpy(self, reference: Any, expected: Snapshot) -> None:
        """Require that a call on this backend gives what NumPy's `reference` gave."""
        self.verify(result := self.run())
        self._require_alike(expected, self.observe(result), self.given.tolerance)

    def _require_alike(self, expected: Snapshot, found: Snapshot, tolerance: float) -> None:
        remedy = "Compute the same on every backend, in the inputs' precision and with draws from ctx.rng()"
        require_same(expected, found, tolerance, f"on the backend {self.ctx.backend.name!r}", remedy)


class RowTrial(Trial[C]):
    """A trial whose examples are rows and targets: the caller's, or the kit's own for each task."""

    example: Case

    checks = (*Trial.checks, "held-out")

    @classmethod
    def examples(cls, component: C, given: Given) -> Iterable[tuple[str, Case]]:
        return make_cases(component, given).items()

    def arguments(self) -> dict[str, Any]:
        """Return copies of the training rows as `x`, and of their targets as `y`."""
        return dict(zip("xy", self.example.copy_training(self.ctx.backend), strict=True))

    def vary(self, **changes: Any) -> Self:
        """Return this trial with some fields of its example changed."""
        return replace(self, example=replace(self.example, **changes))

    def check_held_out(self) -> None:
        """Require that nothing is fitted on the validation rows."""
        # They arrive whenever any other part of the spec asks for them.
        trial, case = self.vary(holds_out=True), self.example
        if any(part.needs_held_out() for _, part in self.component.walk()):
            trial._require_only_validation()
            return
        some = np.arange(len(case.held_out.y) + 1) % len(case.y)
        misled = trial.vary(held_out=HeldOut(case.x.take(some), case.lie.take(some)))
        remedy = "Fit nothing on them. To choose among candidates by them, make needs_held_out() true"
        require_same(trial.outcome(), misled.outcome(), REPEATED, "with other rows in y.held_out", remedy)

    def _require_only_validation(self) -> None:
        """Move the held-out rows by a hair. A choice among candidates stands, and an estimate moves too."""
        x, y = self.example.held_out.x, self.example.held_out.y
        y = replace(y, values=y.values * (1 + 1e-6) + 1e-6, weight=y.weight * (1 + 1e-6))
        moved = self.vary(held_out=HeldOut(Views({name: _nudge(view) for name, view in x.items()}), y))
        remedy = "Use y.held_out only to choose among candidates that were fitted without it"
        require_same(self.outcome(), moved.outcome(), 1e-10, "with those rows moved by a millionth", remedy)


def _nudge(view: View) -> View:
    if isinstance(view, DenseTable | Proximity):
        return replace(view, values=view.values * (1 + 1e-6) + 1e-6)
    return view


def _list_global_generators() -> dict[str, tuple[Any, Any, Any]]:
    """Return, by name, the functions that get a generator's state, set it, and draw some numbers."""
    found: dict[str, tuple[Any, Any, Any]] = {
        "random": (random.getstate, random.setstate, random.randbytes),
        "numpy.random": (np.random.get_state, np.random.set_state, np.random.rand),
    }
    if torch := sys.modules.get("torch"):
        # A tensor's pickle holds its address, and a list's only its values.
        set_state = lambda state: torch.set_rng_state(torch.ByteTensor(state))  # noqa: E731
        found["torch.random"] = lambda: torch.get_rng_state().tolist(), set_state, torch.rand
    return found
