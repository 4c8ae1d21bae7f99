"""Resolve names and `extends` into one tree, in which every component is a mapping with its slots filled.

Mappings merge, lists replace, and another `use` starts afresh. Beside its settings, a resolved spec keeps
the spec that it was written over under `extends`, and its own `search` as it was written.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from spanfuse.contracts.component import Component, Slot, slots_of
from spanfuse.errors import choices
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.specs.nodes import ESTIMATOR_HEAD, MAX_DEPTH, Node, Origin, from_data, from_file, join
from spanfuse.specs.spec import Spec

Chain = tuple[Path, ...]
"""The files whose `extends` are being followed."""

# `use` is wrong in a spec, and has a message of its own.
_WHOLE_SPEC = {"extends", "head", "use"}
GIVEN_AS_DATA = Origin("spec")


def resolve_spec(source: object) -> Node:
    """`source` is the name of a shipped spec, the path of a YAML file, or a mapping."""
    node = from_data(source, GIVEN_AS_DATA)
    if isinstance(source, Component) and not isinstance(source, Spec):
        raise node.error(
            "", f"a {source.kind} is one part of a spec. Put it in a dict, as in {{'head': ...}}."
        )
    if not isinstance(node.value, str | dict):
        raise node.error("", f"expected a name, a YAML path or a dict, not {source!r}.")
    return resolve_slot(node, Slot(Spec), None, "")


def resolve_slot(node: Node, slot: Slot, inherited: Node | None, path: str, chain: Chain = ()) -> Node:
    """What a slot holds once `node` is written over what it `inherited`."""
    if node.value is None:
        return node
    if inherited is not None and inherited.value is None:
        inherited = None
    if slot.shape == "one":
        return _resolve_part(node, slot.base, inherited, path, chain)
    one = Slot(slot.base)
    if slot.shape == "list":
        items = node.value if isinstance(node.value, list) else [node]
        return Node(
            [resolve_slot(item, one, None, join(path, at), chain) for at, item in enumerate(items)],
            node.origin,
        )
    if not isinstance(node.value, dict):
        raise node.error(path, "expected a mapping from names to parts, as in {first: ..., second: ...}.")
    members = dict(inherited.value) if inherited else {}
    for name, member in node.value.items():
        if name not in members:
            check_new_entry(member, name, members, slot.base, join(path, name))
        members[name] = resolve_slot(member, one, members.get(name), join(path, name), chain)
    return Node(members, node.origin)


def check_new_entry(node: Node, name: str, known: Collection[str], base: type[Component], path: str) -> None:
    """An entry that could only change or drop an inherited one has a misspelt name."""
    if node.value is None:
        problem = f"null drops an entry, but there is none named {name!r}."
    elif issubclass(base, Spec) and isinstance(node.value, dict) and not node.value.keys() & _WHOLE_SPEC:
        problem = f"there is no entry {name!r} to change, and a new one needs `head` or `extends`."
    else:
        return
    raise node.error(path, f"{problem} {choices(name, known)}" if known else problem)


def class_of(node: Node, base: type[Component], path: str) -> type[Component]:
    """The class of a resolved part."""
    if "use" not in node.value:
        return base if issubclass(base, Spec) else Spec
    use = node.value["use"]
    registry = installed()
    entry = registry.find(base.kind, use.value) if isinstance(use.value, str) else None
    if entry is not None:
        cls: type[Component] = entry.item
        return cls
    others = [kind for kind, name in registry.entries if name == use.value]
    aside = f" (that is the name of a{'n' * (others[0][0] in 'aeiou')} {others[0]})" if others else ""
    if SPEC in others and issubclass(Spec, base):
        aside = f" (for the spec of that name, write {{extends: {use.value}}})"
    own = "" if others else " One of your own needs @register, --plugin or an installed package."
    broken = "".join(f" Plugin {name!r} failed to load: {why}." for name, why in registry.broken.items())
    valid = choices(use.plain(), registry.names(base.kind))
    raise use.error(path, f"there is no {base.kind} {use.plain()!r}{aside}. {valid}{broken or own}")


def unknown_setting(node: Node, cls: type[Component], setting: str, path: str) -> Exception:
    is_spec = issubclass(cls, Spec)
    owner, keyword = ("a spec", "extends") if is_spec else (f"the {cls.kind} {cls.name!r}", "use")
    if is_spec and setting == "use":
        return node.error(path, "a spec goes here, and builds on another with `extends`, not `use`.")
    if cls is Spec and setting == "search":
        return node.error(path, "the search space is written in the spec, and cannot be overridden.")
    valid = choices(setting, [*cls.model_fields, keyword, *(["search"] if cls is Spec else [])])
    for name, slot in slots_of(cls).items():
        usual = installed().entries.get((slot.base.kind, str(slot.default)))
        if usual is not None and setting in usual.item.model_fields:
            valid = f"Did you mean '{name}.{setting}'? {choices('', [*cls.model_fields, keyword])}"
    return node.error(path, f"{owner} has no setting {setting!r}. {valid}")


def files_of(tree: Node) -> set[Path]:
    """Every file that a resolved spec was read from."""
    seen, waiting = {}, [tree]
    while waiting:
        node = waiting.pop()
        seen[id(node)] = node.origin.file
        waiting += [child for _, child in node.children() if id(child) not in seen]
    return set(filter(None, seen.values()))


def merged(node: Node, inherited: Node | None) -> Node:
    """Merge a setting that holds no components."""
    if inherited is None or not (isinstance(node.value, dict) and isinstance(inherited.value, dict)):
        return node
    changed = {key: merged(child, inherited.value.get(key)) for key, child in node.value.items()}
    return Node(inherited.value | changed, node.origin)


def _resolve_part(node: Node, base: type[Component], inherited: Node | None, path: str, chain: Chain) -> Node:
    if isinstance(node.value, str):
        node = Node({"extends" if issubclass(base, Spec) else "use": node}, node.origin)
    if not isinstance(node.value, dict):
        hint = " To switch a part off, write null." if node.value is False else ""
        raise node.error(path, f"expected a name or a mapping of settings, not {node.plain()!r}.{hint}")
    written, origin = dict(node.value), node.origin
    if issubclass(base, Spec) and "use" in written and written["use"].value == ESTIMATOR_HEAD:
        written = {"head": node}  # an estimator in the place of a whole spec
    # A spec is itself a head, and is told from the others by having no `use`.
    if issubclass(base, Spec) or (
        issubclass(Spec, base) and "use" not in written and written.keys() & {"extends", "head"}
    ):
        cls: type[Component] = base if issubclass(base, Spec) else Spec
        if "extends" in written:
            inherited = _extended(written.pop("extends"), path, chain)
            origin = origin if origin.file else inherited.origin
        settings = {}
        if inherited is not None and "use" not in inherited.value:
            settings = inherited.value | {"extends": inherited}
            settings.pop("search", None)
        if "search" in written:
            settings["search"] = written.pop("search")
    else:
        cls, settings = _used(node, written.pop("use", None), base, inherited, path)
    slots = slots_of(cls)
    for setting, slot in slots.items():
        # A head that is written takes nothing from the one that stands for none.
        if setting not in settings and not (
            issubclass(cls, Spec) and setting == "head" and setting in written
        ):
            # A fault in a default, such as a slot left empty, is reported where its owner is written.
            is_own = cls.__module__.startswith("spanfuse_plugins.")
            default = from_data(_built_in(slot.default, slot.base.kind) if is_own else slot.default, origin)
            settings[setting] = resolve_slot(default, slot, None, join(path, setting))
    for setting, child in written.items():
        at = join(path, setting)
        if setting not in cls.model_fields:
            raise unknown_setting(child, cls, setting, at)
        before = settings.get(setting)
        settings[setting] = (
            resolve_slot(child, slots[setting], before, at, chain)
            if setting in slots
            else merged(child, before)
        )
    return Node(settings, origin)


def _used(
    node: Node, use: Node | None, base: type[Component], inherited: Node | None, path: str
) -> tuple[type[Component], dict[str, Node]]:
    """The class that a part uses, and the settings it starts from."""
    before: Mapping[str, Node] = inherited.value if inherited else {}
    use = use and _as_meant(use, base.kind)
    if inherited and (use is None or ("use" in before and before["use"].value == use.value)):
        return class_of(inherited, base, path), dict(before)
    if use is None:
        valid = choices("", installed().names(base.kind))
        raise node.error(path, f"say which {base.kind} with `use`. {valid}")
    return class_of(Node({"use": use}, node.origin), base, path), {"use": use}


def _as_meant(name: Node, kind: str) -> Node:
    """A built-in spec means the built-in of each name, even if a plugin has taken that name."""
    is_own = name.origin.file and name.origin.file.parent.name == "spanfuse_specs"
    return Node(_built_in(name.value, kind), name.origin) if is_own else name


def _built_in(written: object, kind: str) -> object:
    if isinstance(written, list):
        return [_built_in(one, kind) for one in written]
    if isinstance(written, dict) and "use" in written:
        return written | {"use": _built_in(written["use"], kind)}
    return installed().built_in_name(kind, written) if isinstance(written, str) else written


def _extended(parent: Node, path: str, chain: Chain) -> Node:
    at = join(path, "extends") if parent.origin.file else path
    if not isinstance(parent.value, str):
        raise parent.error(at, f"`extends` takes one name or path, not {parent.plain()!r}.")
    registry = installed()
    shipped = registry.find(SPEC, _as_meant(parent, SPEC).value)
    folder = Path(parent.origin.source).parent if parent.origin.file else Path()
    file: Path = shipped.item if shipped else folder / os.path.expanduser(parent.value)  # noqa: PTH111
    if not os.path.isfile(file):  # noqa: PTH113 (Path's methods raise on names that no file can have)
        if file.suffix in (".yaml", ".yml"):
            raise parent.error(at, f"there is no file {file}.")
        is_head = registry.find(Spec.kind, parent.value) is not None
        aside = f" For the head of that name, write {{head: {parent.value}}}." if is_head else ""
        valid = choices(parent.value, registry.names(SPEC))
        raise parent.error(at, f"there is no spec {parent.value!r}.{aside} {valid}")
    if file.resolve() in chain or len(chain) > MAX_DEPTH:
        steps = " -> ".join(step.name for step in (*chain, file))
        raise parent.error(at, f"`extends` goes in a circle, or more than {MAX_DEPTH} deep: {steps}.")
    node = from_file(file)
    if not isinstance(node.value, dict):
        raise node.error(path, "a spec is a mapping with keys such as extends, encoders, codebook and head.")
    return _resolve_part(node, Spec, None, path, (*chain, file.resolve()))
