"""A component's settings and declarations in words, for `list` and for the reference."""

from contextlib import suppress
from dataclasses import dataclass

from spanfuse.contracts.component import Component, Slot, descriptions_of, slots_of
from spanfuse.contracts.encoder import ViewReader
from spanfuse.contracts.head import Head
from spanfuse.data.forms import FORMS
from spanfuse.errors import SpecError, plural
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.specs.build import fill_slot
from spanfuse.specs.schema import Schema, default_of, names_for, value_schema
from spanfuse.specs.spec import Spec
from spanfuse.specs.writing import inline

_BOUNDS = {"exclusiveMinimum": ">", "minimum": ">=", "exclusiveMaximum": "<", "maximum": "<="}
_TYPES = {"boolean": "true | false", "string": "text", "object": "mapping"}
_MOST_NAMES = 8


@dataclass(frozen=True)
class Setting:
    name: str
    default: str
    takes: str
    description: str


def settings_of(cls: type[Component]) -> list[Setting]:
    """Return a component's settings. A slot is followed by those that its specs add to a plain spec's."""
    settings = []
    for name, field in cls.model_fields.items():
        slot = slots_of(cls).get(name)
        default = "required" if field.is_required() else inline(default_of(field))
        takes = _slot_in_words(cls, name) if slot else _in_words(value_schema(field))
        settings.append(Setting(name, default, takes, descriptions_of(cls)[name]))
        if slot and issubclass(slot.base, Spec) and slot.base not in (Spec, cls):
            start = name if slot.shape == "one" else f"{name}.NAME"
            settings += [
                Setting(f"{start}.{one.name}", one.default, one.takes, one.description)
                for one in settings_of(slot.base)
                if one.name.partition(".")[0] not in Spec.model_fields
            ]
    return settings


def facts_of(cls: type[Component]) -> dict[str, str]:
    """Return what a component accepts, and where it goes."""
    has_members = any(issubclass(slot.base, Spec) for slot in slots_of(cls).values())
    facts = {
        "accepts": ["what its members accept"] if has_members else _forms(cls),
        "only does": [] if cls.tasks == Component.tasks else sorted(cls.tasks),
        "solves": [problem.__name__ for problem in getattr(cls, "solves", ())],
        "only the losses": sorted(getattr(cls, "losses", None) or ()),
        "only the penalties": sorted(getattr(cls, "penalties", None) or ()),
        "reads": getattr(cls, "suffixes", ()),
        "goes in": [] if cls.kind in ("encoder", "codebook", "head") else _places(cls),
    }
    return {label: ", ".join(words) for label, words in facts.items() if words}


def _forms(cls: type[Component]) -> list[str]:
    """Return the forms that the component takes at its defaults, since its parts may have a say."""
    try:
        part = fill_slot(Slot(cls), cls.name, "")
    except SpecError:
        return [form for form in FORMS if form in getattr(cls, "accepts", ())]
    if not isinstance(part, Head):
        return [form for form in FORMS if isinstance(part, ViewReader) and part.takes(form)]
    forms = []
    for form in FORMS:
        with suppress(SpecError):
            part.check_views({"X": form})
            forms.append(form)
    return forms


def _places(cls: type[Component]) -> list[str]:
    owners = [entry.item for entry in installed().entries.values() if entry.kind != SPEC]
    places = (
        f"{owner.name}.{setting}"
        for owner in owners
        for setting, slot in slots_of(owner).items()
        if slot.base.kind == cls.kind and cls.name in names_for(owner, setting)
    )
    return list(dict.fromkeys(places))


def _slot_in_words(cls: type[Component], setting: str) -> str:
    slot, names = slots_of(cls)[setting], names_for(cls, setting)
    noun = SPEC if issubclass(slot.base, Spec) else slot.base.kind
    is_few = noun != SPEC and 0 < len(names) <= _MOST_NAMES
    if slot.shape == "one":
        return " | ".join([*(names if is_few else [f"any {noun}"]), *["null"] * slot.optional])
    several = f"list of {plural(noun)}" if slot.shape == "list" else f"{plural(noun)} by name"
    return f"{several}: {' | '.join(names)}" if is_few else several


def _in_words(schema: Schema) -> str:
    if options := schema.get("anyOf") or schema.get("oneOf"):
        words = [_in_words(option) for option in options]
        return " | ".join(one.replace(f"list of {words[0]}", "list of them") for one in words)
    if "enum" in schema or "const" in schema:
        return " | ".join(map(inline, schema.get("enum") or [schema["const"]]))
    kind: str = schema.get("type", "object" if "$ref" in schema else "any value")
    if kind == "array":
        return f"list of {_in_words(schema.get('items', {}))}"
    bounds = " and ".join(f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema)
    return f"{_TYPES.get(kind, kind)} {bounds}".strip()
