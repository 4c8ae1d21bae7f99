"""Fill in the templates of a kind, and write them out."""

from importlib.metadata import version
from pathlib import Path
from string import Template

from spanfuse.errors import choices
from spanfuse.scaffold.names import ScaffoldError, check_free, check_spelling, class_of, package_of

_TEMPLATES = Path(__file__).parent / "templates"
_DESTINATIONS = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "hooks.py": "src/$package/__init__.py",
    "component.py": "src/$package/component.py",
    "py.typed": "src/$package/py.typed",
    "spec.yaml": "src/$package/specs/$name.yaml",
    "conftest.py": "tests/conftest.py",
    "test_conformance.py": "tests/test_conformance.py",
    "test_model.py": "tests/test_model.py",
    "sample.jsonl": "tests/sample.jsonl",
}
_YAML_CONSTANTS = ("true", "false", "null")


def write_plugin(name: str, kind: str, folder: Path) -> list[Path]:
    """Write a package with one component of this kind in `folder / name`, and return its files."""
    check_spelling(name)
    layers, blanks = _plan_templates(name, kind)
    home = folder / name
    try:
        if home.exists() and (not home.is_dir() or any(home.iterdir())):
            raise ScaffoldError(f"{home} is there already. Choose another name, or move it away.")
        check_free(name, home)
        texts = {
            home / Template(destination).substitute(blanks): text
            for template, destination in _DESTINATIONS.items()
            if (text := _fill(template, layers, blanks)) is not None
        }
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ScaffoldError(f"Cannot write {error.filename or home}: {error.strerror}.") from None
    return list(texts)


def next_steps(name: str) -> str:
    return (
        f'Next:\n  cd {name}\n  pip install -e ".[test]"\n  pytest\n  spanfuse list {name}\n'
        f"Then make src/{package_of(name)}/component.py your own."
    )


def _plan_templates(name: str, kind: str) -> tuple[list[Path], dict[str, str]]:
    """Return the folders of templates, each overruling those after it, and what goes in their blanks."""
    from spanfuse.scaffold import kinds

    parents, cls = kinds.find_parents(), class_of(name, kind)
    if kind not in parents:
        raise ScaffoldError(f"There is no kind {kind!r}. {choices(kind, sorted(parents))}")
    own = kinds.find_templates(parents[kind]) or _TEMPLATES / "subclass"
    in_spec = [_TEMPLATES / "in_a_spec"] if (own / "spec.yaml.tmpl").exists() else []
    layers = [own, *in_spec, _TEMPLATES / "every_kind"]
    blanks = {
        "name": name,
        "yaml_name": f'"{name}"' if name.lower() in _YAML_CONSTANTS else name,
        "package": package_of(name),
        "cls": f"My{cls}" if cls == parents[kind].__name__ else cls,
        "kind": kind,
        "version": version("spanfuse"),
        **kinds.describe_parent(parents[kind]),
    }
    return layers, blanks | {"usage": (_fill("usage.md", layers, blanks) or "").rstrip()}


def _fill(template: str, layers: list[Path], blanks: dict[str, str]) -> str | None:
    for layer in layers:
        if (path := layer / f"{template}.tmpl").exists():
            return Template(path.read_text(encoding="utf-8")).substitute(blanks)
    return None
