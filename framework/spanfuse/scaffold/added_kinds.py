"""The kinds that plugins add. There is no template for them, so a new component extends an installed one."""

import inspect
from importlib.metadata import packages_distributions

from spanfuse.contracts.component import Component, slots_of
from spanfuse.runtime.registry import SPEC, UNPACKAGED, installed

_MISSING_METHOD = """
    def {method}(self, *arguments: Any, **named: Any) -> Any:
        raise NotImplementedError
"""


def starting_points() -> dict[str, type[Component]]:
    """For each kind, the installed class that needs least added: a component, or else the base of a slot."""
    components: list[type[Component]] = [
        entry.item
        for entry in installed().entries.values()
        if entry.kind != SPEC and entry.plugin.version != UNPACKAGED
    ]
    components.sort(key=lambda cls: sum(field.is_required() for field in cls.model_fields.values()))
    bases = [slot.base for cls in components for slot in slots_of(cls).values() if hasattr(slot.base, "kind")]
    return {cls.kind: cls for cls in reversed([*components, *bases])}


def blanks_for(parent: type[Component]) -> dict[str, str]:
    """What the templates need to know of the class that is extended."""
    base = next(cls for cls in parent.__mro__ if "kind" in vars(cls))
    package = parent.__module__.partition(".")[0]
    missing = sorted(parent.__abstractmethods__)
    owners = sorted(set(packages_distributions().get(package, ())) | _plugins_with(parent))
    return {
        "parent": parent.__name__,
        "parent_module": parent.__module__,
        "base": f"{base.__module__}.{base.__name__}",
        "contract": ", ".join(f"`{method}`" for method in _contract(base)) or "its methods",
        "typing_names": "Any, ClassVar" if missing else "ClassVar",
        "missing_methods": "".join(_MISSING_METHOD.format(method=method) for method in missing),
        "more_dependencies": "".join(f', "{owner}"' for owner in owners),
        "more_mypy": f'\n[[tool.mypy.overrides]]\nmodule = ["{package}.*"]\nfollow_untyped_imports = true\n',
    }


def _plugins_with(cls: type[Component]) -> set[str]:
    """An editable install does not list its modules."""
    return {entry.plugin.name for entry in installed().entries.values() if entry.item is cls}


def _contract(base: type) -> list[str]:
    return [name for name, member in vars(base).items() if inspect.isfunction(member) and name[0] != "_"]
