"""Files of arrays without column names: NumPy's, Matrix Market and MATLAB's."""

import io
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import DataError, File, Reader, require_memory


class Numpy(Reader):
    """npy and npz files. A key is an array's name. Pickled objects are never opened."""

    name: ClassVar[str] = "numpy"
    suffixes: ClassVar[tuple[str, ...]] = (".npy", ".npz")
    signature: ClassVar[bytes] = b"\x93NUMPY"

    def read(self, file: File) -> Mapping[str, Any]:
        from scipy.sparse import load_npz

        if file.content.startswith(b"\x93NUMPY") and b"'|O'" in file.content[:4000].partition(b"\n")[0]:
            raise DataError(
                "it is a pickled array, which can run any code. If you trust it, load it in Python by "
                "numpy.load(path, allow_pickle=True). Save an array of text with .astype(str)"
            )
        loaded = np.load(io.BytesIO(file.content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        if {"format", "shape", "data"} <= set(loaded):
            return {"": load_npz(io.BytesIO(file.content))}
        arrays = {}
        for key in loaded:
            try:
                arrays[key] = loaded[key]
            except ValueError as error:
                file.assume(f"{key!r} is left out: {error}. Save an array of text with .astype(str)")
        return arrays


class MatrixMarket(Reader):
    """Matrix Market files, dense or sparse, by SciPy."""

    name: ClassVar[str] = "matrix-market"
    suffixes: ClassVar[tuple[str, ...]] = (".mtx", ".mm")

    def recognises(self, file: File) -> bool:
        # Plain tables have these endings too.
        return b"%matrixmarket" in file.content[:20].lower()

    def read(self, file: File) -> Mapping[str, Any]:
        from scipy.io import mminfo, mmread

        content = re.sub(r"\r\n?", "\n", file.text().lstrip()).encode()
        n_entries = mminfo(io.BytesIO(content))[2]
        require_memory(3 * n_entries, f"A matrix of {n_entries:,} entries", "Use fewer rows.")
        return {"": mmread(io.BytesIO(content))}


class Matlab(Reader):
    """MATLAB files up to 7.3, by pymatreader. A key is a variable, `s.field`, or a cell such as `K{2}`."""

    name: ClassVar[str] = "matlab"
    suffixes: ClassVar[tuple[str, ...]] = (".mat",)

    def recognises(self, file: File) -> bool:
        # Text matrices often have this ending too. Version 4 has no mark, but begins with a small integer.
        is_version_4 = super().recognises(file) and b"\0\0" in file.content[:4]
        return file.content.startswith((b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")) or is_version_4

    def read(self, file: File) -> Mapping[str, Any]:
        import h5py
        from pymatreader import read_mat
        from scipy.io import whosmat

        # The library takes only a path, and the content may have been unpacked.
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "data.mat")).write_bytes(file.content)
            found = {name: one for name, one in read_mat(path).items() if not name.startswith(("__", "#"))}
            if h5py.is_hdf5(path):
                with h5py.File(path) as stored:
                    rows = [name for name in found if getattr(stored[name], "shape", ())[1:] == (1,)]
            else:
                rows = [name for name, shape, _ in whosmat(path) if shape[:-1] == (1,)]
        parts = dict(pair for name in sorted(found) for pair in _arrays(name, found[name]))
        # It flattens a row, which is right only beside another variable with that many rows.
        sizes = [part.shape[:1] for part in parts.values() if part.shape]
        return parts | {key: v[None] for key, v in parts.items() if key in rows and sizes.count(v.shape) == 1}


def _arrays(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = list(value.ravel(order="F")) if getattr(value, "dtype", None) == np.object_ else value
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
