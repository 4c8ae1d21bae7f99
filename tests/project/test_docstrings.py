"""Every public name is described, with its parameters or fields and its result."""

import doctest
import inspect
import re
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module

import pytest
from sphinx.pycode import ModuleAnalyzer

from spanfuse import api
from spanfuse.estimators.model import Explanation
from spanfuse.evaluation.result import Evaluation
from spanfuse.experiments.table import Experiment
from spanfuse.inputs.dataset import Dataset
from spanfuse.reporting.report import Report
from spanfuse.tuning.result import Tuning

MODULES = ["", ".api", ".problems", ".plots", ".robustness", ".testing", ".datasets"]
EXPORTED = {
    getattr(module, name)
    for module in (import_module(f"spanfuse{suffix}") for suffix in MODULES)
    for name in module.__all__
    if inspect.isroutine(one := getattr(module, name)) or inspect.isclass(one)
    if one.__module__.startswith("spanfuse.")
}
PUBLIC = sorted(
    {*EXPORTED, Dataset, Evaluation, Experiment, Explanation, Report, Tuning}, key=lambda one: one.__name__
)


def names_in(text):
    return set(re.findall(r"\w+", text or ""))


@pytest.mark.parametrize("function", [*filter(inspect.isroutine, PUBLIC)], ids=lambda one: one.__name__)
def test_a_function_describes_its_parameters_and_result(function):
    signature, text = inspect.signature(function), inspect.getdoc(function)
    section = "".join(re.findall(r"^Parameters\n-+\n((?:.+\n?)+)", text, re.M))
    listed = names_in(" ".join(re.findall(r"^[*\w][*\w, ]*", section, re.M)))
    assert listed - signature.parameters.keys() == set(), "No longer parameters"
    quoted = names_in(" ".join(re.findall(r"`(.+?)`", text)))
    assert signature.parameters.keys() - listed - quoted == set(), "Neither listed nor named in backticks"
    # A sentence will do. A section that holds only the type says no more than the annotation.
    assert signature.return_annotation is None or re.search(r"\b([Rr]eturn|[Yy]ield)s?\b", text)


@pytest.mark.parametrize("one", PUBLIC, ids=lambda one: one.__name__)
def test_a_summary_has_a_subject(one):
    assert not re.match(r"(Of|With|Those|That|From|By|In|As|It|They)\b", one.__doc__)


@pytest.mark.parametrize("cls", [*filter(inspect.isclass, PUBLIC)], ids=lambda one: one.__name__)
def test_a_class_describes_its_fields_and_methods(cls):
    assert cls.__doc__
    assert not cls.__doc__.startswith(f"{cls.__name__}("), "Only the docstring that `dataclass` makes"
    own = [base for base in cls.__mro__ if base.__module__.startswith("spanfuse.")]
    described = {
        name
        for base in own
        for owner, name in ModuleAnalyzer.for_module(base.__module__).find_attr_docs()
        if owner == base.__name__
    }
    described |= names_in(" ".join(base.__doc__ or "" for base in own))
    if is_dataclass(cls):
        given = {field.name for field in fields(cls)}
    elif issubclass(cls, api.Component):
        given = set(cls.model_fields)
    else:
        given = set(inspect.signature(cls.__init__).parameters) - {"self", "args", "kwargs"}
    missing = {name for name in given - described if not name.startswith("_")}
    for name in {name for base in own for name in vars(base) if not name.startswith(("_", "model_"))}:
        member = inspect.getattr_static(cls, name, None)
        is_code = inspect.isroutine(member) or isinstance(member, property)
        if is_code and not any(getattr(base, name).__doc__ for base in cls.__mro__ if name in vars(base)):
            missing.add(f"{name}()")
    assert sorted(missing) == []


@pytest.mark.parametrize("one", [one for one in PUBLIC if ">>>" in one.__doc__], ids=lambda one: one.__name__)
def test_the_examples_run(one, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = {"__name__": __name__, "dataclass": dataclass} | {
        name: getattr(api, name) for name in api.__all__
    }
    example = doctest.DocTestParser().get_doctest(one.__doc__, known, one.__name__, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0
