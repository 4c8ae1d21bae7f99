"""MATLAB files."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import File, Reader


class Matlab(Reader):
    """MATLAB files up to 7.3, by pymatreader. A key is a variable, `s.field`, or a cell such as `K{2}`."""

    name: ClassVar[str] = "matlab"
    suffixes: ClassVar[tuple[str, ...]] = (".mat",)

    def recognises(self, file: File) -> bool:
        # Text matrices often have this ending too. Version 4 has no mark, but begins with a small integer.
        is_version_4 = super().recognises(file) and b"\0\0" in file.content[:4]
        return file.content.startswith((b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")) or is_version_4

    def read(self, file: File) -> Mapping[str, Any]:
        from pymatreader import read_mat

        # The library takes only a path, and the content may have been unpacked.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.mat")
            path.write_bytes(file.content)
            variables, shapes = read_mat(path), _shapes(path, file)
        names = sorted(name for name in variables if not name.startswith(("__", "#")))
        parts = dict(pair for name in names for pair in _arrays(name, variables[name]))
        # The library flattens a row. Beside a variable with as many rows, it is a value for each of those.
        lengths = [length for part in parts.values() for length in part.shape[:1]]
        rows = [
            key
            for key, part in parts.items()
            if shapes.get(key) == (1, *part.shape) and part.ndim == lengths.count(part.size) == 1
        ]
        return parts | {key: parts[key][None] for key in rows}


def _shapes(path: Path, file: File) -> dict[str, tuple[int, ...]]:
    import h5py
    from scipy.io import whosmat

    if not file.content.startswith(b"MATLAB 7.3"):
        return {name: shape for name, shape, _ in whosmat(path)}
    with h5py.File(path) as stored:
        return {name: getattr(one, "shape", ())[::-1] for name, one in stored.items()}


def _arrays(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel(order="F"))
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _arrays(f"{key}.{field}", inner)
    elif isinstance(value, list) and all(map(np.isscalar, value)):
        yield key, np.array(value)
    elif isinstance(value, list):
        for number, inner in enumerate(value, 1):
            yield from _arrays(f"{key}{{{number}}}", inner)
    elif hasattr(value, "shape"):
        yield key, value
