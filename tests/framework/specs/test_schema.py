"""The JSON Schema agrees with `check`, as far as one file can tell."""

import json

import pytest
from jsonschema import Draft7Validator

from spanfuse.api import SpecError
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.specs.build import load_spec
from spanfuse.specs.nodes import parse_yaml
from spanfuse.specs.schema import spec_schema


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(json.dumps(spec_schema(), allow_nan=False))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_every_shipped_spec_is_valid_as_written_and_as_resolved(validator):
    for name in installed().names(SPEC):
        validator.validate(parse_yaml(installed().find(SPEC, name).item.read_text("utf-8"), name))
        validator.validate(load_spec(name).settings())


@pytest.mark.parametrize(
    "text",
    [
        "{extends: askf, head: {C: 1, p: inf, solver: {gap: 1e-5}}, codebook: null}",
        "{extends: askf, encoders: [null, {use: kernel-spectrum, kernels: {use: rbf, scale: [1, 2]}}]}",
        "{head: svm, encoders: {use: pca, views: X, n_components: 0.5}}",
        "{head: {extends: svc, head: {C: 2}}}",
        "{head: {use: vote, members: {a: svc, b: {head: ridge}}}}",
        "{extends: ahse, head: {members: {path: {head: {prune: null}}}, circuit: null}}",
        "{extends: auto, head: {members: {trees: null, svm: {grid: {head.C: [1, 2]}, when: null}}}}",
        "{extends: svc, search: {defaults: true, head.C: {low: 1, high: 9}, head.bias: null}}",
    ],
)
def test_what_check_accepts_is_valid(validator, text):
    load_spec(spec := parse_yaml(text, "test"))
    validator.validate(spec)


@pytest.mark.parametrize(
    "text",
    [
        "{head: null}",
        "{extends: askff}",
        "{extends: askf, heads: svm}",
        "{extends: askf, head: null}",
        "{extends: askf, head: {c: 1}}",
        "{head: svn}",
        "{head: {use: svn}}",
        "{head: {use: svm, C: 0}}",
        "{head: {use: svm, C: true}}",
        "{head: {use: svm, gamma: 1}}",
        "{head: {use: svm, bias: best}}",
        "{head: {use: svm, solver: cholesky}}",
        "{head: {use: svm, kernel: {use: rbf, scale: []}}}",
        "{head: svm, encoders: [rbf]}",
        "{head: svm, encoders: [{n_components: 2}]}",
        "{head: svm, codebook: {use: dense, length: 1.5}}",
        "{head: {use: vote, members: {a: {head: svm, grid: {head.C: 1}}}}}",
        "{head: {use: vote, members: {a: {head: svm, search: {}}}}}",
        "{head: {use: select, members: {a: {head: svm, when: {most_rows: 1}}}}}",
        "{head: svm, search: {head.C: {low: 1}}}",
    ],
)
def test_what_check_refuses_is_invalid(validator, text):
    with pytest.raises(SpecError):
        load_spec(spec := parse_yaml(text, "test"))
    assert not validator.is_valid(spec)


PLUGIN = """
    from collections.abc import Callable
    from pydantic import BaseModel
    from spanfuse.api import Component, Head, hookimpl

    class Window(BaseModel):
        size: int

    class Taper(Component):
        kind = "taper"

    class Hann(Taper):
        name = "hann"
        inner: Taper | None = None

    class Tapered(Head):
        name = "tapered"
        taper: Taper
        window: Window = Window(size=3)
        after: Callable | None = None

        def fit(self, x, y, ctx): ...

    @hookimpl
    def spanfuse_components():
        return [Hann, Tapered]
"""


def test_it_covers_a_plugin_with_its_own_kind_and_types(install_plugin, run, tmp_path):
    install_plugin("tapers", PLUGIN)
    assert "yaml-language-server: $schema=s.json" in run("schema -o s.json").err
    schema = json.loads((tmp_path / "s.json").read_text())
    assert schema == json.loads(run("schema").out)
    head = {"use": "tapered", "taper": {"use": "hann", "inner": "hann"}, "window": {"size": 2}}
    validator = Draft7Validator(schema)
    validator.validate({"head": head})
    assert not validator.is_valid({"head": head | {"taper": "hamming"}})
    assert not validator.is_valid({"head": head | {"window": {"size": "wide"}}})
    assert "window: {size: 3}  (mapping)" in run("list tapered").out
    assert "goes in: hann.inner, tapered.taper" in run("list hann").out
