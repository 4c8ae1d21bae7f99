"""Find the checks that apply to a component, run them, and word their failures."""

import inspect
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import SkipTest

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component
from spanfuse.contracts.encoder import Encoder, Kernel
from spanfuse.contracts.evolution import Aligner, Pruner, Ranker, Reweighter, Schedule, Stopper
from spanfuse.contracts.head import Codebook, Head
from spanfuse.contracts.objective import Loss, Penalty
from spanfuse.contracts.orbits import Interpolator, Sampler, Shift
from spanfuse.contracts.reader import Reader
from spanfuse.contracts.solver import Problem, Solver
from spanfuse.errors import DataError, choices, listed
from spanfuse.testing import settings
from spanfuse.testing.backends import BackendTrial
from spanfuse.testing.cases import Given
from spanfuse.testing.codebooks import CodebookTrial
from spanfuse.testing.encoders import EncoderTrial, KernelTrial
from spanfuse.testing.evolution import (
    AlignerTrial,
    PrunerTrial,
    RankerTrial,
    ReweighterTrial,
    ScheduleTrial,
    StopperTrial,
)
from spanfuse.testing.heads import HeadTrial
from spanfuse.testing.objectives import LossTrial, PenaltyTrial
from spanfuse.testing.orbits import InterpolatorTrial, SamplerTrial, ShiftTrial
from spanfuse.testing.readers import ReaderTrial
from spanfuse.testing.solvers import SolverTrial
from spanfuse.testing.trial import Trial
from spanfuse.testing.verdicts import Breach

if TYPE_CHECKING:
    import pytest

_TRIALS: dict[type[Component], type[Trial[Any]]] = {
    Encoder: EncoderTrial,
    Kernel: KernelTrial,
    Codebook: CodebookTrial,
    Head: HeadTrial,
    Solver: SolverTrial,
    Backend: BackendTrial,
    Ranker: RankerTrial,
    Schedule: ScheduleTrial,
    Aligner: AlignerTrial,
    Reweighter: ReweighterTrial,
    Stopper: StopperTrial,
    Pruner: PrunerTrial,
    Shift: ShiftTrial,
    Sampler: SamplerTrial,
    Interpolator: InterpolatorTrial,
    Reader: ReaderTrial,
    Loss: LossTrial,
    Penalty: PenaltyTrial,
}


def check_component(
    component: Component | type[Component],
    *,
    x: Any = None,
    y: Any = None,
    problems: Sequence[Problem[Any]] = (),
    files: Sequence[str | Path] = (),
    tolerance: float = 1e-3,
    skip: Collection[str] = (),
) -> None:
    """Check that a component keeps the contract of its kind. It need not be installed or registered.

    Parameters
    ----------
    component : Component or its class
        A class is checked with its default settings.
    x, y : optional
        Rows and targets, as for an estimator's `fit`, in place of the kit's own. Floats in `y` are
        quantities, and anything else is classes.
    problems : sequence of Problem
        For a solver. The kit has its own of each type in `spanfuse.problems`.
    files : sequence of paths
        For a reader: files in its format.
    tolerance : float
        The relative difference allowed between backends, and from a solver's optimum.
    skip : collection of str
        The names of checks to leave out.

    Raises
    ------
    AssertionError
        At the first check that fails, with its name, the cause and the remedy.
    unittest.SkipTest
        For a backend that this machine cannot run.
    """
    instance = _instance(component)
    for check in _checks([instance], Given(x, y, problems, files, tolerance), skip)[0]:
        check(instance)


def parametrize_with_checks(
    components: Iterable[Component | type[Component]],
    *,
    x: Any = None,
    y: Any = None,
    problems: Sequence[Problem[Any]] = (),
    files: Sequence[str | Path] = (),
    tolerance: float = 1e-3,
    skip: Collection[str] = (),
) -> "pytest.MarkDecorator":
    """A pytest decorator that makes a test of each check of each component.

    Parameters
    ----------
    components : iterable
        Components or their classes.
    x, y, problems, files, tolerance, skip
        As in `check_component`.

    Returns
    -------
    pytest.MarkDecorator

    Examples
    --------
    >>> @parametrize_with_checks([Squash, Squash(width=1)])  # doctest: +SKIP
    ... def test_conformance(component, check):
    ...     check(component)
    """
    import pytest

    instances = [_instance(component) for component in components]
    by_component = _checks(instances, Given(x, y, problems, files, tolerance), skip)
    return pytest.mark.parametrize(
        ("component", "check"),
        [
            pytest.param(instance, check, id=f"{type(instance).__name__}-{check.name}")
            for instance, checks in zip(instances, by_component, strict=True)
            for check in checks
        ],
    )


@dataclass(frozen=True)
class Check:
    name: str
    given: Given

    def __call__(self, component: Component) -> None:
        if self.name in settings.CHECKS:
            with self._worded(component):
                settings.CHECKS[self.name](component)
            return
        cls = _trial_of(component)
        assert cls is not None
        with self._worded(component, passed_on=(DataError, SkipTest)):
            trials = cls.all_of(component, self.given)
        for trial in trials:
            with self._worded(component, f" {trial.label}"):
                getattr(trial, f"check_{self.name.replace('-', '_')}")()

    @contextmanager
    def _worded(
        self, component: Component, where: str = "", passed_on: tuple[type[Exception], ...] = ()
    ) -> Iterator[None]:
        """The errors that are `passed_on` are about the data or the machine, not about the component."""
        name = getattr(type(component), "name", type(component).__name__)
        failure = (
            f"The {getattr(component, 'kind', 'component')} {name!r} fails the check {self.name!r}{where}"
        )
        try:
            yield
        except passed_on:
            raise
        except Breach as breach:
            raise AssertionError(f"{failure}: {breach}") from breach.__cause__
        except Exception as error:
            raise AssertionError(
                f"{failure}: it raised {type(error).__name__}: {str(error).rstrip('.')}. Mend that where the "
                "traceback above points or, if it needs other data, pass x= and y=, problems= or files=."
            ) from error


def _instance(component: object) -> Component:
    if isinstance(component, Component):
        return component
    if not (isinstance(component, type) and issubclass(component, Component)):
        raise TypeError(f"Expected a Component or its class, and got {component!r:.80}.")
    if inspect.isabstract(component):
        raise AssertionError(
            f"{component.__name__} fails the check 'declarations': it lacks "
            f"{listed(sorted(component.__abstractmethods__))}. Implement every abstract method of its kind."
        )
    if required := [setting for setting, field in component.model_fields.items() if field.is_required()]:
        raise TypeError(f"{component.__name__} has no default for {listed(required)}. Pass an instance.")
    return component()


def _trial_of(component: Component) -> type[Trial[Any]] | None:
    return next((trial for kind, trial in _TRIALS.items() if isinstance(component, kind)), None)


def _checks(components: Sequence[Component], given: Given, skip: Collection[str]) -> list[list[Check]]:
    """For each component, those that apply to it."""
    if given.x is None and given.y is not None:
        raise TypeError("y= needs the rows that it belongs to, as x=.")
    names = [
        [*settings.CHECKS, *(trial.checks_of(one, given) if (trial := _trial_of(one)) else ())]
        for one in components
    ]
    skipped, valid = [skip] if isinstance(skip, str) else skip, {name: None for own in names for name in own}
    for name in skipped:
        if name not in valid:
            raise ValueError(f"There is no check {name!r} to skip here. {choices(name, valid)}")
    return [[Check(name, given) for name in own if name not in skipped] for own in names]
