"""Pydantic's complaints about YAML, as errors that name the file, the line and the path."""

import re
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from spanfuse.errors import choices
from spanfuse.specs.nodes import Node, join

Model = TypeVar("Model", bound=BaseModel)


def validate_node(model: type[Model], node: Node, path: str) -> Model:
    """Make a pydantic model of a node, or raise a `SpecError` at the first fault."""
    for key, child in node.children() if isinstance(node.value, dict) else ():
        if key not in model.model_fields:
            raise child.error(join(path, key), f"there is no such key. {choices(key, model.model_fields)}")
    try:
        return model.model_validate(node.plain())
    except ValidationError as error:
        raise explain_fault(error, node, path) from None


def explain_fault(error: ValidationError, node: Node, path: str) -> Exception:
    """Word the first fault, at the value that has it. A union has a complaint for each alternative."""
    faults = error.errors()
    first = faults[0]
    for step in first["loc"]:
        children = dict(node.children())
        if step in children:
            node, path = children[step], join(path, step)
    if first["type"] == "missing":
        return node.error(join(path, first["loc"][-1]), "this setting is required.")
    faults = [fault for fault in faults if fault["loc"][:1] == first["loc"][:1]]
    problem = " or ".join(dict.fromkeys(fault["msg"].removeprefix("Value error, ") for fault in faults))
    problem = problem.replace("Input should", "should").replace(" or should be ", " or ")
    problem = re.sub(r", unable to parse string as an? \w+", "", problem)
    if not first["loc"]:
        return node.error(path, problem)
    valid = [
        name
        for fault in faults
        if fault["type"] == "literal_error"
        for name in re.findall(r"'(.*?)'", fault["msg"])
    ]
    return node.error(
        path, f"{problem}; got {node.plain()!r}. {choices(node.plain(), valid) if valid else ''}".strip()
    )
