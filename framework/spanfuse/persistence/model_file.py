"""One safetensors file: the arrays, and a JSON header with all the rest."""

import hashlib
import json
import operator
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from spanfuse.core.reuse import FIT_COPIES, reusing
from spanfuse.errors import ModelFileError
from spanfuse.persistence.atomic import write_atomically
from spanfuse.persistence.encodings import Encoding
from spanfuse.persistence.migration import migrate_spec
from spanfuse.persistence.state import Arrays, flatten, restore
from spanfuse.runtime.registry import OWN, UNPACKAGED, Entry, installed

FORMAT = 2
MAX_HEADER_BYTES = 100_000_000
# Columns may leave no trace in a file, as padding under a tree does not.
_UNDESCRIBED = 1_000_000


def write_model(
    path: Path,
    spec: Mapping[str, Any],
    used: list[Entry],
    state: object,
    encodings: Mapping[int, Encoding] | None = None,
) -> None:
    flat, arrays = flatten(state, encodings)
    plugins: dict[str, Any] = {}
    for entry in used:
        plugin = plugins.setdefault(entry.plugin.name, {"version": entry.plugin.version, "components": []})
        if [entry.kind, entry.name] not in plugin["components"]:
            plugin["components"].append([entry.kind, entry.name])
    header = {"format": FORMAT, "plugins": plugins, "spec": spec, "state": flat}
    text = json.dumps(header, allow_nan=False)
    # The header is JSON once more in the file, with room left for the arrays' own entries.
    if len(json.dumps(text)) + 200 * len(arrays) > MAX_HEADER_BYTES:
        raise ModelFileError(
            f"Cannot save {path}: its labels, names and report exceed the {MAX_HEADER_BYTES / 1e6:g} "
            "MB that a model file's header may have."
        )
    write_atomically(path, save(arrays, {"spanfuse": text, "sha256": _checksum(text, arrays)}))


def read_model(path: Path) -> tuple[dict[str, Any], Any]:
    """The resolved spec and the state."""
    with path.open("rb") as file:
        start = file.read(10)
    if start.endswith(b'{"') and MAX_HEADER_BYTES < int.from_bytes(start[:8], "little") < path.stat().st_size:
        raise ModelFileError(
            f"{path} has a header beyond the {MAX_HEADER_BYTES / 1e6:g} MB that a model file's may have."
        )
    try:
        with safe_open(path, framework="numpy") as file:  # type: ignore[no-untyped-call, unused-ignore]
            metadata = file.metadata() or {}
            header = _header(path, metadata)
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        if len(start) == 10 and not start.endswith(b'{"'):
            raise ModelFileError(f"{path} is not a spanfuse model file.") from None
        raise ModelFileError(f"{path} is truncated or damaged ({error}). Copy or save it again.") from None
    if metadata.get("sha256") != _checksum(metadata["spanfuse"], arrays):
        raise ModelFileError(f"{path} is damaged: its checksum does not match. Copy or save it again.")
    try:
        check_sizes(path, [length for array in arrays.values() for length in array.shape])
        spec = migrate_spec(header["spec"], header["format"])
        with reusing((1, sum(array.size for array in arrays.values())), FIT_COPIES):
            return spec, restore(header["state"], arrays, _moves(header["plugins"]), header["format"])
    except Exception as error:  # malformed state fails inside NumPy, skops and the parts in any way
        versions = ", ".join(f"{name} {plugin.get('version')}" for name, plugin in header["plugins"].items())
        raise ModelFileError(f"Cannot open {path}: {error}. It was saved with {versions}.") from None


def check_sizes(path: Path, sizes: Iterable[int]) -> None:
    """Refuse a count of rows or columns that the file is too small to describe, before memory goes to it."""
    for size in sizes:
        if not 0 <= size <= path.stat().st_size + _UNDESCRIBED:
            raise ModelFileError(f"it claims {size:,} rows or columns, and holds nothing of them")


def _moves(plugins: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Code from a notebook cell may since have gone into a file or a package."""
    return [
        (module.partition(".")[0], installed().entries[kind, name].item.__module__.partition(".")[0])
        for module, plugin in plugins.items()
        if plugin.get("version") == UNPACKAGED
        for kind, name in plugin["components"]
    ]


def _header(path: Path, metadata: Mapping[str, str]) -> Any:
    """The header, once it is known that this installation can read what it describes."""
    if "spanfuse" not in metadata:
        raise ModelFileError(f"{path} is a safetensors file, but not a spanfuse model file.")
    try:
        header = json.loads(metadata["spanfuse"])
        if operator.index(header["format"]) > FORMAT:
            raise ModelFileError(
                f"{path} has the newer format {header['format']}, and this spanfuse reads up to {FORMAT}. "
                "Upgrade spanfuse to open it."
            )
        for name, plugin in header["plugins"].items():
            _check_installed(path, name, plugin)
    except ModelFileError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise ModelFileError(
            f"{path} is damaged: its header cannot be read. Copy or save it again."
        ) from None
    return header


def _check_installed(path: Path, name: str, plugin: Mapping[str, Any]) -> None:
    registry = installed()
    for kind, component in plugin["components"]:
        entry = registry.find(kind, component)
        if entry and name == OWN != entry.plugin.name:
            raise ModelFileError(
                f"{path} needs the built-in {kind} {component!r}, whose name the plugin "
                f"{entry.plugin.name!r} has taken since. Open it without that plugin."
            )
        if entry is None or entry.plugin.name == OWN != name:
            if plugin["version"] == UNPACKAGED:
                source = "a notebook or script" if name == "__main__" else f"the module {name!r}"
                raise ModelFileError(
                    f"{path} needs the {kind} {component!r}, which was registered from {source}. A model "
                    "file holds no code, so register it again first, or give its file to --plugin."
                )
            state = f"failed to load ({registry.broken[name]})" if name in registry.broken else "is missing"
            raise ModelFileError(
                f"{path} needs the {kind} {component!r} from the plugin {name!r}, which {state}. "
                f"Install {name} {plugin['version']} to open it."
            )


def _checksum(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for key in sorted(arrays):
        digest.update(f"{arrays[key].dtype}{arrays[key].shape}".encode())
        digest.update(arrays[key].reshape(-1).data)
    return digest.hexdigest()
