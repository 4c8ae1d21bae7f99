"""Specs and their values, written as YAML."""

import io
import json

from ruamel.yaml import YAML

from spanfuse.contracts.component import plain
from spanfuse.specs.spec import Spec


def as_yaml(spec: Spec) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(spec.settings(), text)
    return text.getvalue()


def inline(value: object) -> str:
    """On one line, as a spec or --set would take it."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 10_000
    yaml.representer.sort_base_mapping_type_on_output = False
    # Under a key, since a bare scalar gets an end-of-document mark.
    yaml.dump({"_": plain(value)}, text)
    return text.getvalue().strip().removeprefix("{_: ").removesuffix("}")


def written(value: object) -> str:
    """A setting's value, as --set would take it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
