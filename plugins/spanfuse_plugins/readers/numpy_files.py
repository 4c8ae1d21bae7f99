"""NumPy's own files."""

import io
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import DataError, File, Reader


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
