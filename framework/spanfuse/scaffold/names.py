"""What a new plugin may be called, and the Python names that follow from that."""

import keyword
import re
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from spanfuse.errors import SpanfuseError

_VALID = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
# The lines of the templates have room for this much.
_LONGEST = 40
_OWN_MODULES = ("conftest", "src", "test_conformance", "test_model", "tests")


class ScaffoldError(SpanfuseError, ValueError):
    """A plugin cannot be written under this name, of this kind, or in this place."""


def package_of(name: str) -> str:
    return name.lower().replace("-", "_")


def class_of(name: str, kind: str) -> str:
    """It ends in the kind, which keeps it apart from the names that the templates import."""
    stem, ending = _camel(name), _camel(kind)
    return f"My{ending}" if stem == ending else stem.removesuffix(ending) + ending


def check_spelling(name: str) -> None:
    if not _VALID.fullmatch(name) or len(name) > _LONGEST:
        raise ScaffoldError(
            f"{name!r} is not a valid name for a package. Start with a letter, and use up to {_LONGEST} "
            "ASCII letters and digits with single hyphens or underscores between them, as in 'my-kernel'."
        )


def check_free(name: str, home: Path) -> None:
    """`home` is the folder that the plugin will be written in."""
    if owner := _owner(name, home):
        raise ScaffoldError(f"The name {name!r} is taken by {owner}. Choose another, such as 'my-{name}'.")


def _owner(name: str, home: Path) -> str | None:
    from spanfuse.runtime.registry import installed

    package = package_of(name)
    if keyword.iskeyword(package):
        return "a keyword of Python"
    if package in sys.stdlib_module_names:
        return "a module of Python's standard library"
    if package in _OWN_MODULES:
        return "a part of the new package"
    for entry in installed().entries.values():
        if package_of(entry.name) == package:
            return f"the {entry.kind} {entry.name!r} of {entry.plugin.name}"
    if next(iter(distributions(name=name)), None):
        return "an installed package, which it would replace"
    return f"the importable module {package!r}" if _is_importable(package, home) else None


def _is_importable(package: str, home: Path) -> bool:
    found = find_spec(package)
    if found is None or found.origin:
        return found is not None
    # Python takes any folder for a package, the plugin's own empty one too.
    return any(Path(place).resolve() != home.resolve() for place in found.submodule_search_locations or ())


def _camel(words: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", words))
