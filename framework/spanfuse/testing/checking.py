"""Find the checks that apply to a component, run them, and word their failures."""

import inspect
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import SkipTest

from spanfuse.api import Component, DataError, PluginError, Problem
from spanfuse.errors import choices, listed

# Defining a trial registers it.
from spanfuse.testing import backends, encoders, heads, networks, objectives, readers, solvers  # noqa: F401
from spanfuse.testing.assertions import Breach
from spanfuse.testing.cases import Given
from spanfuse.testing.settings import SETTINGS_CHECKS
from spanfuse.testing.trial import find_trial

if TYPE_CHECKING:
    import pytest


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
    for instance, check in _plan_checks([component], Given(x, y, problems, files, tolerance), skip):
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

    planned = _plan_checks(components, Given(x, y, problems, files, tolerance), skip)
    tests = [pytest.param(one, check, id=f"{type(one).__name__}-{check.name}") for one, check in planned]
    return pytest.mark.parametrize(("component", "check"), tests)


@dataclass(frozen=True)
class Check:
    """One check, which runs on every example of a component's kind when it is called."""

    name: str
    given: Given

    def __call__(self, component: Component) -> None:
        if self.name in SETTINGS_CHECKS:
            with self._word_failure(component):
                SETTINGS_CHECKS[self.name](component)
            return
        trial = find_trial(component)
        assert trial is not None
        # These two errors are about the data or the machine, and not about the component.
        with self._word_failure(component, "", DataError, SkipTest):
            examples = list(trial.examples(component, self.given))
        for label, example in examples:
            with self._word_failure(component, f" {label}"):
                getattr(trial(component, self.given, example), f"check_{self.name.replace('-', '_')}")()

    @contextmanager
    def _word_failure(self, part: Component, where: str = "", *spared: type[Exception]) -> Iterator[None]:
        """Turn any error but those that are `spared` into an `AssertionError` that names the check."""
        name = getattr(part, "name", type(part).__name__)
        failure = f"The {getattr(part, 'kind', 'component')} {name!r} fails the check {self.name!r}{where}"
        try:
            yield
        except spared:
            raise
        except (Breach, PluginError) as breach:
            raise AssertionError(f"{failure}: {breach}") from breach.__cause__
        except Exception as error:
            raise AssertionError(
                f"{failure}: it raised {type(error).__name__}: {str(error).rstrip('.')}. Mend that where the "
                "traceback above points or, if it needs other data, pass x= and y=, problems= or files=."
            ) from error


def _instantiate(component: object) -> Component:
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


def _plan_checks(parts: Iterable[object], given: Given, skip: Collection[str]) -> list[tuple[Any, Check]]:
    """Pair each component with each check that applies to it and is not skipped."""
    if given.x is None and given.y is not None:
        raise TypeError("y= needs the rows that it belongs to, as x=.")
    planned = []
    for one in map(_instantiate, parts):
        own = trial.checks_of(one, given) if (trial := find_trial(one)) else ()
        planned += [(one, Check(name, given)) for name in (*SETTINGS_CHECKS, *own)]
    skipped, valid = [skip] if isinstance(skip, str) else skip, {check.name: None for _, check in planned}
    for name in skipped:
        if name not in valid:
            raise ValueError(f"There is no check {name!r} to skip here. {choices(name, valid)}")
    return [(one, check) for one, check in planned if check.name not in skipped]
