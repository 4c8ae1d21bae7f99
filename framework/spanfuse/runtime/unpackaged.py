"""Components that no installed package offers: from a notebook cell, a script or a `--plugin` file.

Another process cannot find them by an entry point, so they travel with the work, pickled by value.
"""

import importlib.util
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import cloudpickle

from spanfuse.contracts.component import Component
from spanfuse.errors import PluginError
from spanfuse.runtime.registry import (
    EXPERIMENT,
    SPEC,
    UNPACKAGED,
    Entry,
    Plugin,
    component_entry,
    installed,
    offered,
)

AnyComponent = TypeVar("AnyComponent", bound=type[Component])
Parcel = Mapping[tuple[str, str], bytes | str]
"""By kind and name, the pickled entry, or why there is none."""

_RECEIVING = threading.Lock()


def register(component: AnyComponent) -> AnyComponent:
    """Let specs name a component class that no package offers. Use it as a decorator.

    Registering a name again replaces it. The class reaches joblib and Dask workers by itself.

    Parameters
    ----------
    component : type
        A subclass of one of the kinds.

    Returns
    -------
    type
        The same class.
    """
    module = getattr(component, "__module__", "")
    try:
        entry = component_entry(component, Plugin(module, UNPACKAGED))
    except PluginError as error:
        raise PluginError(f"Cannot register it: {error}.") from None
    _add(entry)
    return component


def load_plugin_file(path: Path) -> None:
    """Run a Python file that uses `register` or the hooks."""
    if not path.is_file() or path.suffix != ".py":
        raise PluginError(f"--plugin takes a Python file, and {path} is none.")
    name = _module_name(path)
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    before = dict(installed().entries)
    try:
        with _importing_from(path.resolve().parent):
            spec.loader.exec_module(module)
        entries = [one for one in offered(module, Plugin(name, UNPACKAGED)) if one.kind != EXPERIMENT]
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == spec.origin]
        raise PluginError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
    if not entries and installed().entries == before:
        raise PluginError(f"{path} offers nothing. Put @register, from spanfuse.api, above its components.")
    for entry in entries:
        _add(entry)
    for key, first in before.items():
        if installed().entries[key].plugin != first.plugin:
            raise PluginError(f"{path} and {first.plugin.name!r} both offer the {first.kind} {first.name!r}.")


def packed() -> Parcel:
    parcel: dict[tuple[str, str], bytes | str] = {}
    for key, entry in list(installed().entries.items()):
        if entry.plugin.version == UNPACKAGED:
            try:
                parcel[key] = cloudpickle.dumps(entry)
            except Exception as error:  # it matters only to a worker that needs this one
                parcel[key] = f"it cannot be pickled: {error}"
    return parcel


def receive(parcel: Parcel) -> None:
    """What this process has of its own stays. A worker is reused, so what it was sent before gives way."""
    with _RECEIVING:
        for key, content in parcel.items():
            registry = installed()
            is_own = key in registry.entries and key not in registry.received
            if is_own or registry.received.get(key) == content:
                continue
            registry.entries.pop(key, None)
            registry.broken.pop(key[1], None)
            try:
                if isinstance(content, str):
                    raise PluginError(content)
                registry.entries[key] = cloudpickle.loads(content)
            except Exception as error:
                registry.broken[key[1]] = f"sent from another process, {type(error).__name__}: {error}"
            registry.received[key] = content


def _add(entry: Entry) -> None:
    registry, key = installed(), (entry.kind, entry.name)
    first = registry.entries.get(key)
    if first is not None and first.plugin.version != UNPACKAGED:
        if first.item == entry.item:
            return
        raise PluginError(
            f"The installed plugin {first.plugin.name!r} has the {entry.kind} {entry.name!r} already. "
            "Give yours another `name`."
        )
    if entry.kind != SPEC:
        # A class that is pickled before pydantic has built it is ruined when it comes back.
        entry.item.model_rebuild(raise_errors=False)
    registry.entries[key] = entry
    registry.received.pop(key, None)
    if entry.plugin.name in sys.modules:
        cloudpickle.register_pickle_by_value(sys.modules[entry.plugin.name])


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """A file may import those beside it, as a script can. Workers lack them too, so they go by value."""
    before = set(sys.modules)
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
    for name in sys.modules.keys() - before:
        if getattr(sys.modules[name], "__file__", None) == str(folder / f"{name}.py"):
            cloudpickle.register_pickle_by_value(sys.modules[name])


def _module_name(path: Path) -> str:
    """The one that `import` would give it, which model files record, unless that would hide a module."""
    name = path.stem.replace(".", "_")
    taken = sys.modules[name].__spec__ if name in sys.modules else importlib.util.find_spec(name)
    is_free = taken is None and name not in sys.modules
    return name if is_free or (taken and taken.origin == str(path.resolve())) else f"{name}_plugin"
