"""The JSON Schema of a spec, from the installed components' own declarations.

It sees one file and not what that extends, so it never refuses what something inherited could make valid.
"""

import json
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import ConfigDict, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from spanfuse.contracts.component import Component, Slot, as_list, descriptions_of, plain, slots_of
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.specs.search import Range
from spanfuse.specs.spec import Spec

Schema = dict[str, Any]

_NULL = {"type": "null"}
_SEARCH = {
    "description": "What `tune` searches: for each path, a list of choices or a range.",
    "type": ["object", "null"],
    "properties": {
        "defaults": {"type": ["boolean", "null"], "description": "Whether to add the components' own ranges."}
    },
    "additionalProperties": {"anyOf": [{"type": "array", "minItems": 1}, Range.model_json_schema(), _NULL]},
}


def spec_schema() -> Schema:
    writer = _Writer()
    whole = writer.settings(Spec)
    whole["properties"]["search"] = _SEARCH
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "spanfuse spec",
        **whole,
        "anyOf": [{"required": ["head"]}, {"required": ["extends"]}, {"required": ["encoders"]}],
        "definitions": writer.definitions,
    }


def value_schema(field: FieldInfo, definitions: Schema | None = None) -> Schema:
    """Of a setting that holds no components. What it refers to is added to `definitions`."""
    annotated: Any = Annotated[field.annotation, None, *field.metadata]
    # In a tuple, since a config cannot be given for a bare model or dataclass.
    adapter: Any = TypeAdapter(tuple[annotated], config=ConfigDict(arbitrary_types_allowed=True))
    found = adapter.json_schema(ref_template="#/definitions/{model}", schema_generator=_Values)
    if definitions is not None:
        definitions |= found.get("$defs", {})
    schema: Schema = found["prefixItems"][0]
    return schema


def names_for(cls: type[Component], setting: str) -> list[str]:
    """What may fill a slot: of solvers, those that solve its problem."""
    registry, base = installed(), slots_of(cls)[setting].base
    if issubclass(base, Spec):
        return registry.names(SPEC)
    problem = cls.model_construct().problems().get(setting)
    return registry.solvers_of(problem) if problem else registry.names(base.kind)


def default_of(field: FieldInfo) -> object:
    return json.loads(json.dumps(plain(field.get_default(call_default_factory=True)), default=repr))


class _Values(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> Schema:
        found = super().function_before_schema(schema)
        is_one_or_more = schema["function"]["function"] is as_list
        return {"anyOf": [found["items"], {**found, "minItems": 1}]} if is_one_or_more else found

    def float_schema(self, schema: Any) -> Schema:
        found = super().float_schema(schema)
        return {"anyOf": [found, {"const": "inf"}]} if schema.get("allow_inf_nan") else found

    def field_is_required(self, field: Any, total: bool) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}


class _Writer:
    def __init__(self) -> None:
        self.definitions: Schema = {}

    def settings(self, cls: type[Component]) -> Schema:
        properties: Schema
        properties = (
            {"extends": _spec_name()}
            if issubclass(cls, Spec)
            else {"use": {"const": installed().name_of(cls)}}
        )
        for setting, field in cls.model_fields.items():
            slot = slots_of(cls).get(setting)
            own = self._slot(slot, names_for(cls, setting)) if slot else value_schema(field, self.definitions)
            # Draft 7 ignores whatever stands beside a reference.
            properties[setting] = {"allOf": [own]} if "$ref" in own else own
            properties[setting] |= {"description": text} if (text := descriptions_of(cls)[setting]) else {}
            properties[setting] |= {} if field.is_required() else {"default": default_of(field)}
        return {
            "type": "object",
            "description": cls.summary(),
            "properties": properties,
            "additionalProperties": False,
        }

    def _defined(self, key: str, write: Callable[[], Schema]) -> Schema:
        if key not in self.definitions:
            # Taken first, since a component may hold others of its own class.
            self.definitions[key] = {}
            self.definitions[key] = write()
        return {"$ref": f"#/definitions/{key}"}

    def _reference(self, cls: type[Component]) -> Schema:
        key = f"{SPEC}.{cls.__name__}" if issubclass(cls, Spec) else f"{cls.kind}.{cls.name}"
        return self._defined(key, lambda: self.settings(cls))

    def _slot(self, slot: Slot, names: list[str]) -> Schema:
        part = self._part(slot.base, names, may_inherit=slot.shape != "list")
        if slot.shape == "one":
            return {"anyOf": [part, _NULL]} if slot.optional else part
        item = {"anyOf": [part, _NULL]}
        if slot.shape == "list":
            return {"anyOf": [{"type": "array", "items": item}, part, _NULL]}
        return {"type": ["object", "null"], "additionalProperties": item}

    def _part(self, base: type[Component], names: list[str], may_inherit: bool) -> Schema:
        if issubclass(base, Spec):
            return {"anyOf": [_spec_name(), self._reference(base)]}
        is_any = names == installed().names(base.kind)
        key = f"{base.kind}s" + ("" if is_any else f".{'.'.join(names)}") + ("" if may_inherit else ".named")
        return self._defined(key, lambda: self._choice(base, names, may_inherit))

    def _choice(self, base: type[Component], names: list[str], may_inherit: bool) -> Schema:
        classes = [installed().entries[base.kind, name].item for name in names]
        named = {"enum": names, "enumDescriptions": [cls.summary() for cls in classes]}
        unnamed = [*(classes if may_inherit else ()), *([Spec] if issubclass(Spec, base) else ())]
        by_use = [
            {
                "if": {"required": ["use"], "properties": {"use": {"const": installed().name_of(cls)}}},
                "then": self._reference(cls),
            }
            for cls in classes
        ]
        # Without `use`, the settings must all be those of one component, which may be the inherited one.
        without_use = {
            "if": {"not": {"required": ["use"]}},
            "then": {"anyOf": [*map(self._reference, unnamed)]} if unnamed else {"required": ["use"]},
        }
        mapping = {"type": "object", "properties": {"use": named}, "allOf": [*by_use, without_use]}
        return {"anyOf": [named, mapping]}


def _spec_name() -> Schema:
    return {
        "description": "An installed spec, or the path of a YAML file relative to this one.",
        "anyOf": [{"enum": installed().names(SPEC)}, {"type": "string", "pattern": r"[./\\]"}],
    }
