"""The cuda backend's rules on a CPU: its arrays do not mix with the host's, and every transfer is counted."""

import os
from typing import ClassVar

import array_api_compat.torch
import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from spanfuse.api import hookimpl
from spanfuse_plugins.hardware.torch_backend import CudaBackend

DEVICE = torch.device("cpu", 7)
TRANSFERS = []
"""The number of values in each, up or down."""


class StrayTransferError(AssertionError):
    pass


class OnDevice(torch.Tensor):
    def __reduce_ex__(self, protocol):
        raise StrayTransferError("a device array is sent to another process")

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        if name in ("__array__", "numpy", "tolist", "cpu"):
            raise StrayTransferError(f"{name} on a device array")
        if function == torch.Tensor.device.__get__:
            return DEVICE
        # As on a GPU, indices may come from the host, and so may single numbers.
        operands = {"__getitem__": args[:1], "__setitem__": args[::2]}.get(name, (args, kwargs))
        for one in tree_leaves(operands):
            if isinstance(one, np.ndarray | torch.Tensor) and not isinstance(one, cls) and one.ndim:
                raise StrayTransferError(f"{name} mixes a device array with a host array")
        return super().__torch_function__(function, types, args, kwargs)


class Namespace:
    """Arrays that are made with `device=`, or copied from the device, end up there."""

    def __getattr__(self, name):
        found = getattr(array_api_compat.torch, name)
        if not callable(found) or isinstance(found, type):
            return found

        def call(*args, **kwargs):
            made = found(*args, **kwargs)
            is_copy = name == "asarray" and isinstance(args[0], OnDevice)
            return made.as_subclass(OnDevice) if is_copy or kwargs.get("device") == DEVICE else made

        return call


class PretendGpu(CudaBackend):
    """For tests."""

    name: ClassVar[str] = "pretend"

    most_values: int | None = None
    """A larger array does not fit."""
    only_in: int | None = None
    """The one process that has the device."""

    xp: ClassVar = Namespace()
    accelerator: ClassVar = "cpu"
    on_host: ClassVar = False

    def absence(self):
        return None if self.only_in in (None, os.getpid()) else "this process has no device"

    def free_bytes(self):
        return 10**10

    def asarray(self, values):
        if isinstance(values, OnDevice):
            return values
        assert not self.absence()
        TRANSFERS.append(np.size(values))
        if self.most_values and np.size(values) > self.most_values:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return torch.tensor(np.array(values, order="C")).as_subclass(OnDevice)

    def to_numpy(self, values):
        if not isinstance(values, OnDevice):
            return np.asarray(values)
        TRANSFERS.append(values.numel())
        return values.as_subclass(torch.Tensor).numpy().copy()


@hookimpl
def spanfuse_components():
    return [PretendGpu]
