"""NumPy's own files."""

import io
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import File, Reader


class Numpy(Reader):
    """npy and npz files. A key is an array's name. Pickled objects are never opened."""

    name: ClassVar[str] = "numpy"
    suffixes: ClassVar[tuple[str, ...]] = (".npy", ".npz")

    def recognises(self, file: File) -> bool:
        return file.content.startswith(b"\x93NUMPY") or super().recognises(file)

    def read(self, file: File) -> Mapping[str, Any]:
        from scipy.sparse import load_npz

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
