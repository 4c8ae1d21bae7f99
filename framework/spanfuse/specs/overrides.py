"""Change one setting of a resolved spec by its dotted path."""

from collections.abc import Mapping
from contextlib import suppress

from spanfuse.contracts.component import Slot, slots_of
from spanfuse.errors import SpecError, choices
from spanfuse.specs.nodes import Node, Origin, from_data, join
from spanfuse.specs.resolve import check_new_entry, class_of, merged, resolve_slot, unknown_setting
from spanfuse.specs.spec import Spec


def apply_overrides(tree: Node, overrides: object) -> Node:
    if overrides is None:
        return tree
    if not (isinstance(overrides, Mapping) and all(isinstance(path, str) for path in overrides)):
        raise SpecError(f"overrides must be a dict such as {{'head.C': 10}}, not {overrides!r}.")
    # A part is swapped before its settings are changed, whatever order they were given in.
    for path in sorted(overrides, key=lambda path: path.removesuffix(".use").count(".")):
        given = overrides[path]
        value = given if isinstance(given, Node) else from_data(given, Origin("overrides"))
        if "__" in path.partition(".")[0]:
            raise value.error(path, f"paths have dots here. Did you mean {path.replace('__', '.')!r}?")
        tree = _written(tree, Slot(Spec), path.split("."), value, "")
    return tree


def without_superseded(earlier: Mapping[str, object], later: Mapping[str, object]) -> dict[str, object]:
    """Longer paths apply last, so those that `later` sets anew must go for it to win."""
    kept = {path: value for path, value in earlier.items() if path not in later}
    for path, value in later.items():
        if isinstance(value, Mapping):
            kept = without_superseded(kept, {join(path, key): item for key, item in value.items()})
        elif not isinstance(value, str):
            kept = {old: item for old, item in kept.items() if not old.startswith(f"{path}.")}
    return kept


def followed(tree: Node, path: str) -> tuple[tuple[str, ...], Node | None]:
    """The steps to what a path sets, spelled one way only, and what is written there, if anything."""
    steps = []
    node: Node | None = tree
    for step in path.split("."):
        if node is not None and isinstance(node.value, list):
            with suppress(SpecError):
                step = str(_position(node.value, step, node, path))
        steps.append(step)
        node = node and {str(key): child for key, child in node.children()}.get(step)
    return tuple(steps[:-1] if steps[-1] in ("use", "extends") else steps), node


def _written(node: Node | None, slot: Slot | None, steps: list[str], value: Node, path: str) -> Node:
    """`node` with `value` at the end of `steps`. Without a `slot`, the node holds no components."""
    if not steps:
        return merged(value, node) if slot is None else resolve_slot(value, slot, node, path)
    # A key may itself be a path, as in a grid.
    is_key = slot is None and node is not None and ".".join(steps) in dict(node.children())
    step, *rest = [".".join(steps)] if is_key else steps
    at = join(path, step)
    is_part = slot is not None and slot.shape == "one"
    if is_part and step in ("use", "extends") and not rest:
        return _written(node, slot, [], Node({step: value}, value.origin), path)
    if node is None or not isinstance(node.value, dict | list):
        state = "is switched off" if node is not None and node.value is None else "is set as a whole"
        raise value.error(at, f"{path} {state}, so it has no {step!r}.")
    if slot is not None and is_part:
        cls = class_of(node, slot.base, path)
        if step not in cls.model_fields:
            raise unknown_setting(value, cls, step, at)
        inner = slots_of(cls).get(step)
    else:
        inner = slot and Slot(slot.base)
    if isinstance(node.value, list):
        items = list(node.value)
        position = _position(items, step, value, at)
        items[position] = _written(items[position], inner, rest, value, at)
        return Node(items, node.origin)
    if not is_part and rest and step not in node.value:
        raise value.error(at, f"{path} has no entry {step!r}. {choices(step, node.value)}")
    if slot is not None and not is_part and step not in node.value:
        check_new_entry(value, step, node.value, slot.base, at)
    return Node(node.value | {step: _written(node.value.get(step), inner, rest, value, at)}, node.origin)


def _position(items: list[Node], step: str, value: Node, path: str) -> int:
    """A list entry goes by position or, if that is unique, by name."""
    positions = [str(position) for position in range(len(items))]
    if step in positions:
        return int(step)
    names = [
        str(item.value["use"].value).rpartition(":")[2]
        if isinstance(item.value, dict) and "use" in item.value
        else ""
        for item in items
    ]
    # A keyword argument cannot hold a hyphen, so set_params may write it as an underscore.
    found = [
        position for position, name in enumerate(names) if name and name in (step, step.replace("_", "-"))
    ]
    if len(found) > 1:
        raise value.error(path, f"the entries {found} are all {step!r}; name one by its position.")
    if not found:
        raise value.error(
            path, f"the list has no entry {step!r}. {choices(step, [*filter(None, names), *positions])}"
        )
    return found[0]
