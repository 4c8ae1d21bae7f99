"""docs/contracts.md gives the signatures that the source has."""

import ast
import inspect
import re
import textwrap

import pytest

from samples import ROOT
from spanfuse import api
from spanfuse_plugins import ahse, wbsnn

NAMES = {name: getattr(module, name) for module in (api, ahse, wbsnn) for name in module.__all__}
PAGE = (ROOT / "docs/contracts.md").read_text("utf-8").replace("\\|", "|")
SHOWN = re.findall(r"(?:`|^)([A-Z]\w+)\.(\w+)\(([^)]*)\)(?: -> ([^`\n]+))?", PAGE, re.M)


@pytest.mark.parametrize(("owner", "method", "parameters", "result"), SHOWN)
def test_a_signature_is_the_sources(owner, method, parameters, result):
    source = textwrap.dedent(inspect.getsource(getattr(NAMES[owner], method)))
    (function,) = ast.parse(source).body
    for argument in (*function.args.args, *function.args.kwonlyargs):
        argument.annotation = None
    assert parameters == ast.unparse(function.args).partition(", ")[2]
    assert result in ("", ast.unparse(function.returns).strip("'"))


def test_every_method_that_a_plugin_must_implement_is_shown():
    bases = (api.Component, api.Fitted, api.Problem, api.Trials)
    classes = [one for one in NAMES.values() if inspect.isabstract(one) and issubclass(one, bases)]
    shown = {(NAMES[owner], method) for owner, method, *_ in SHOWN}
    missing = [
        f"{cls.__name__}.{method}"
        for cls in classes
        for method in cls.__abstractmethods__
        if inspect.isfunction(getattr(cls, method))
        and shown.isdisjoint((base, method) for base in cls.__mro__)
    ]
    assert classes
    assert missing == []
