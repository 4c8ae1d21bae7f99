"""A function on its way to Dask workers, whose hardware and plugins need not be the sender's."""

import io
import pickle
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.runtime.registry import installed
from spanfuse.runtime.unpackaged import packed, receive

# The arrays go by their `id`, which is never this.
_DEVICE = -1


class Held:
    """Keeps Dask from looking into a function, and from copying it into every task.

    A device's arrays travel as NumPy's. A worker puts them on its own device, or keeps them if it has none.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        # Dask's own pickling would refer to an unpackaged component's module, which a worker lacks.
        self._parcel = packed()
        packer = _Packer(content := io.BytesIO())
        packer.dump(function)
        self._content, self._arrays = content.getvalue(), dict(packer.arrays)
        self._device, self._on_device = cloudpickle.dumps(device := packer.device), list[int]()
        if device is not None:
            kind = type(device.asarray(np.zeros(1)))
            self._on_device = [key for key, one in self._arrays.items() if isinstance(one, kind)]
            self._arrays |= {key: device.to_numpy(self._arrays[key]) for key in self._on_device}

    def opened(self) -> Callable[..., Any]:
        receive(self._parcel)
        return self._function

    @cached_property
    def _function(self) -> Callable[..., Any]:
        backend = cloudpickle.loads(self._device)
        if backend is not None and backend.absence():
            backend = installed().entries[Backend.kind, "numpy"].item()
        placed = {key: backend.asarray(self._arrays[key]) for key in self._on_device}
        apart = self._arrays | placed | {_DEVICE: backend}
        function: Callable[..., Any] = _Unpacker(self._content, apart).load()
        return function

    def __getstate__(self) -> dict[str, Any]:
        """Dask may copy this from a worker that has opened it."""
        return {name: value for name, value in dict(vars(self)).items() if name != "_function"}


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out the arrays, which Dask sends without copying them, and a device's backend."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.arrays: dict[int, Any] = {}
        self.device: Backend | None = None

    def persistent_id(self, value: object) -> int | None:
        if hasattr(type(value), "__dlpack__"):
            self.arrays[id(value)] = value
            return id(value)
        if isinstance(value, Backend) and not value.on_host:
            self.device = value
            return _DEVICE
        return None


class _Unpacker(pickle.Unpickler):
    def __init__(self, content: bytes, apart: dict[int, Any]) -> None:
        super().__init__(io.BytesIO(content))
        self._apart = apart

    def persistent_load(self, key: int) -> Any:
        return self._apart[key]
