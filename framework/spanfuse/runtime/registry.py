"""The components and specs that the installed plugins offer."""

import inspect
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import pluggy

from spanfuse.contracts.component import Component
from spanfuse.contracts.solver import Solver, can_solve
from spanfuse.core.notes import note, warn
from spanfuse.errors import PluginError, PluginWarning
from spanfuse.runtime import hooks

SPEC, EXPERIMENT = "spec", "experiment"
OWN = "spanfuse"
"""The plugin of the built-ins. One whose name another plugin has taken is known as `spanfuse:NAME`."""
UNPACKAGED = "unpackaged"
"""In place of a version, for what was registered from a cell, a script or a file."""


@dataclass(frozen=True)
class Plugin:
    """The distribution that an entry point belongs to, or the module of an unpackaged component."""

    name: str
    version: str


@dataclass(frozen=True)
class Entry:
    """A component class, or the path of a spec or of an experiment."""

    kind: str
    name: str
    item: Any
    plugin: Plugin


class Registry:
    """Everything on offer, by kind and name. Specs are the kind `spec`."""

    def __init__(self) -> None:
        self.entries: dict[tuple[str, str], Entry] = {}
        self.experiments: dict[str, Entry] = {}
        self.broken: dict[str, str] = {}
        self.received: dict[tuple[str, str], bytes | str] = {}
        """The entries that another process sent, as they came."""

    def names(self, kind: str) -> list[str]:
        return sorted(name for entry_kind, name in self.entries if entry_kind == kind)

    def solvers_of(self, problem: type) -> list[str]:
        names = self.names(Solver.kind)
        return [name for name in names if can_solve(self.entries[Solver.kind, name].item.solves, problem)]

    def find(self, kind: str, name: str) -> Entry | None:
        plain = self.entries.get((kind, name.removeprefix(f"{OWN}:")))
        return self.entries.get((kind, name), plain if plain and plain.plugin.name == OWN else None)

    def built_in_name(self, kind: str, name: str) -> str:
        """Return what the built-in of this name goes by, which differs if a plugin has taken the name."""
        return f"{OWN}:{name}" if (kind, f"{OWN}:{name}") in self.entries else name

    def name_of(self, cls: type[Component]) -> str:
        """Return what a spec writes for this class."""
        displaced = self.entries.get((getattr(cls, "kind", ""), f"{OWN}:{cls.name}"))
        return displaced.name if displaced and displaced.item is cls else cls.name

    def load(self, point: EntryPoint) -> None:
        """Add all that one entry point offers or, if it is broken, none of it."""
        plugin = Plugin(point.dist.name, point.dist.version) if point.dist else Plugin(point.name, "unknown")
        try:
            entries = offered(point.load(), plugin)
            if not entries:
                raise PluginError("it offers nothing through a function marked with @hookimpl")
        except (Exception, SystemExit) as error:
            reason = f"{point.value}: {type(error).__name__}: {error}"
            self.broken[plugin.name] = reason
            warn(f"Plugin {plugin.name!r} is broken and skipped ({reason})", PluginWarning)
            return
        for entry in entries:
            if entry.kind == EXPERIMENT:
                self.experiments[entry.name] = entry
                continue
            first = self.entries.setdefault((entry.kind, entry.name), entry)
            if first.item != entry.item and first.plugin.name == OWN != plugin.name:
                # The plugin may be the older of the two, and its users' specs and models name it.
                moved = replace(first, name=f"{OWN}:{first.name}")
                self.entries |= {(entry.kind, entry.name): entry, (moved.kind, moved.name): moved}
                note(f"the {entry.kind} {entry.name!r} is {plugin.name}'s, and the built-in {moved.name!r}")
            elif first.item != entry.item:
                raise PluginError(
                    f"Plugins {first.plugin.name!r} and {plugin.name!r} both offer the {entry.kind} "
                    f"{entry.name!r}. Uninstall one, or rename its {entry.kind}."
                )


def offered(module: object, plugin: Plugin) -> list[Entry]:
    """Return the components, specs and experiments that a module offers through the hooks."""
    # One manager each: a shared one would let a plugin's exception cut off those after it.
    manager = pluggy.PluginManager("spanfuse")
    manager.add_hookspecs(hooks)
    manager.register(module, plugin.name)
    manager.check_pending()
    entries = [component_entry(one, plugin) for items in manager.hook.spanfuse_components() for one in items]
    for kind, hook in ((SPEC, manager.hook.spanfuse_specs), (EXPERIMENT, manager.hook.spanfuse_experiments)):
        entries += [Entry(kind, Path(path).stem, Path(path), plugin) for paths in hook() for path in paths]
    return entries


def component_entry(item: object, plugin: Plugin) -> Entry:
    """Return the entry of a component class, and refuse anything else."""
    if not (isinstance(item, type) and issubclass(item, Component)):
        raise PluginError(f"{item!r} is not a subclass of Component")
    if not (hasattr(item, "kind") and hasattr(item, "name")):
        raise PluginError(f"{item.__name__} must have a `name`, and subclass a kind such as Encoder")
    if inspect.isabstract(item):
        raise PluginError(f"{item.__name__} lacks {', '.join(sorted(item.__abstractmethods__))}")
    return Entry(item.kind, item.name, item, plugin)


@cache
def installed() -> Registry:
    """The registry of this environment, read once."""
    registry = Registry()
    for point in sorted(entry_points(group="spanfuse"), key=lambda one: not one.dist or one.dist.name != OWN):
        registry.load(point)
    return registry
