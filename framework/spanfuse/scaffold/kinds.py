"""What the scaffold knows of each installed kind.

A kind keeps its templates in `templates/KIND`, beside the module that defines it. Where it has none, a new
component extends an installed one.
"""

import inspect
from importlib.metadata import packages_distributions
from pathlib import Path

from spanfuse.contracts.component import Component, slots_of
from spanfuse.runtime.registry import SPEC, UNPACKAGED, installed

_MISSING_METHOD = """
    def {method}(self, *arguments: Any, **named: Any) -> Any:
        raise NotImplementedError
"""
_FOLLOW_UNTYPED = '\n[[tool.mypy.overrides]]\nmodule = ["{package}.*"]\nfollow_untyped_imports = true\n'


def find_parents() -> dict[str, type[Component]]:
    """Return, for each kind, the installed class that needs least added: a component, or a slot's base."""
    entries = installed().entries.values()
    components = [one.item for one in entries if one.kind != SPEC and one.plugin.version != UNPACKAGED]
    components.sort(key=lambda cls: sum(field.is_required() for field in cls.model_fields.values()))
    bases = [slot.base for cls in components for slot in slots_of(cls).values() if hasattr(slot.base, "kind")]
    return {cls.kind: cls for cls in reversed([*components, *bases])}


def find_templates(parent: type[Component]) -> Path | None:
    folder = Path(inspect.getfile(_find_base(parent))).parent / "templates" / parent.kind
    return folder if folder.is_dir() else None


def describe_parent(parent: type[Component]) -> dict[str, str]:
    """Return the blanks of the templates that depend on the class that is extended, or on its kind."""
    base, missing = _find_base(parent), sorted(parent.__abstractmethods__)
    imported = base if find_templates(parent) else parent
    package = imported.__module__.partition(".")[0]
    # An editable install does not list its modules, but the registry knows whose its components are.
    entries = installed().entries.values()
    owners = {one.plugin.name for one in entries if one.item.__module__.partition(".")[0] == package}
    if not owners and package != "spanfuse":
        owners = {*packages_distributions().get(package, ())}
    owners -= {"spanfuse"}
    methods = [name for name, member in vars(base).items() if inspect.isfunction(member) and name[0] != "_"]
    return {
        "parent": parent.__name__,
        "parent_module": parent.__module__,
        "base": f"{base.__module__}.{base.__name__}",
        "contract": ", ".join(f"`{method}`" for method in methods) or "its methods",
        "typing_names": "Any, ClassVar" if missing else "ClassVar",
        "missing_methods": "".join(_MISSING_METHOD.format(method=method) for method in missing),
        "more_dependencies": "".join(f', "{owner}"' for owner in sorted(owners)),
        "more_mypy": _FOLLOW_UNTYPED.format(package=package) if owners else "",
    }


def _find_base(cls: type[Component]) -> type[Component]:
    """Return the class that defines the kind."""
    return next(base for base in cls.__mro__ if "kind" in vars(base))
